package service

import (
	"fmt"
	"slices"

	"deputy/internal/worktree"
	"deputy/runner"
	"deputy/tasks"
)

// carryChanges has a follow-up go on from the task's changes, unless they are in the user's files.
func (j *job) carryChanges(last tasks.Attempt, merge tasks.Merge) {
	if j.spec.writes() && merge.Pending() {
		j.plan.Place.Commits, j.plan.Place.Redo = last.Commits, merge == tasks.Conflict
	}
}

// addDependencies gives the task its dependencies' results, and those of their changes that its folder lacks.
func (j *job) addDependencies() error {
	// All results together stay well within the smallest runtime's prompt.
	const resultsBytes = 400 << 10
	changers, err := j.withDependencies(j.spec.DependsOn)
	if err != nil {
		return err
	}
	for _, c := range changers {
		if slices.Contains(j.spec.DependsOn, c.task.ID) {
			j.plan.Brief += fmt.Sprintf("\n\n# Result of %s (%s)\n%s%s", c.task.ID, c.task.Excerpt,
				j.answerExcerpt(c.last, resultsBytes/len(j.spec.DependsOn)), filesLine(c.last.Product))
		}
		if !c.task.Merge.Pending() || c.task.Project != j.live.Project {
			continue
		}
		if j.spec.writesInPlace() {
			return &runner.Error{Class: dependencyFailed, Message: fmt.Sprintf("it works in place, but the changes of %s are not applied; apply them, then steer this task to start it", c.task.ID)}
		}
		j.plan.Place.Isolated = true
		j.plan.Place.Inputs = append(j.plan.Place.Inputs, worktree.Change{Base: c.last.Commits.Base, Result: c.last.Commits.Result})
	}
	return nil
}
