package service

import (
	"fmt"
	"slices"
	"strings"

	"deputy/tasks"
)

// carryChanges has a follow-up go on from the task's changes, unless they are in the user's files.
func (j *job) carryChanges(last tasks.Attempt, merge tasks.Merge) {
	if place := &j.plan.Place; j.spec.writes() && merge.Pending() {
		place.Commits, place.FollowUp, place.Redo = last.Commits, true, merge == tasks.Conflict
	}
}

// addDependencies gives the task its dependencies' results and unapplied changes,
// and moves a follow-up onto what they have done since.
func (j *job) addDependencies() error {
	// All results together stay well within the smallest runtime's prompt.
	const resultsBytes = 400 << 10
	if len(j.spec.DependsOn) == 0 {
		return nil
	}
	dependencies, err := j.withUnapplied(j.spec.DependsOn)
	if err != nil {
		return err
	}
	place := &j.plan.Place
	place.On = map[string]int{}
	for _, d := range dependencies {
		direct, unapplied := slices.Contains(j.spec.DependsOn, d.task.ID), d.task.Merge.Pending() && d.task.Project == j.live.Project
		if direct {
			j.plan.Brief += fmt.Sprintf("\n\n# Result of %s (%s)\n%s%s", d.task.ID, d.task.Excerpt,
				j.answerExcerpt(d.last, resultsBytes/len(j.spec.DependsOn)), filesLine(d.last.Product))
		}
		if unapplied {
			place.Isolated, place.Inputs = !j.spec.writesInPlace(), append(place.Inputs, changeOf(d.last))
		}
		if direct || unapplied {
			if place.On[d.task.ID] = d.last.Number; d.last.Status == tasks.Running {
				place.On[d.task.ID]-- // so far it has only what it took over
			}
		}
	}
	if !place.FollowUp {
		return nil
	}
	// What it stood on then may have been applied since, and so be missing above.
	if dependencies, err = j.withDependencies(j.spec.DependsOn); err != nil {
		return err
	}
	changed, err := j.changedSince(place.Commits.On, j.live.Project, dependencies)
	if len(changed) > 0 {
		place.Redo = true
		j.plan.Note = strings.TrimSpace(j.plan.Note + " The work of " + someOf(changed) + ", on which yours builds, has changed. Your files now have the newer work; see that yours still fits it.")
	}
	return err
}
