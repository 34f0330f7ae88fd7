package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"deputy/internal/api"
	"deputy/internal/attempt"
	"deputy/internal/outcome"
	"deputy/internal/worktree"
	"deputy/runner"
	"deputy/tasks"
)

const reviewMissing runner.Class = "review_missing"

// gather merges into a coordinator's worktree the members' changes that missed it, as when it was between attempts.
func (j *job) gather() error {
	if !j.spec.Gathers {
		return nil
	}
	members, err := j.DB.List(tasks.Filter{ParentID: j.record.TaskID, Status: tasks.Completed})
	for i := len(members) - 1; i >= 0 && err == nil; i-- {
		if members[i].Merge != tasks.Waiting {
			continue
		}
		var sp spec
		if sp, err = j.specOf(members[i].ID); sp.Gathered {
			j.applyOwn(j.plan.Agent.Env, members[i].ID, j.workingDir(j.record.TaskID))
		}
	}
	return err
}

// landsNow reports whether a task that has completed merges its own changes. Below a
// task that is out of its worktree it does not, or they would reach the user's files.
func (j *job) landsNow() bool {
	parent := j.open[j.live.ParentID]
	inWorktree := parent != nil && parent.run != nil && parent.run.inWorktree
	if j.spec.Gathered {
		return inWorktree
	}
	return j.spec.appliesItself() && (parent == nil || !parent.isolated || inWorktree)
}

// missingReview says why a coordinator's team is not reviewed as its strategy requires, if it is not.
func (s *Service) missingReview(leadID string, lead spec) (*runner.Error, error) {
	if lead.Strategy == nil || !lead.Strategy.RequiresReview() {
		return nil, nil
	}
	members, err := s.DB.List(tasks.Filter{ParentID: leadID})
	if err != nil {
		return nil, err
	}
	var reviewed, changed time.Time
	var changer string
	for _, member := range members {
		attempts, err := s.DB.Attempts(member.ID)
		if err != nil {
			return nil, err
		}
		if len(attempts) == 0 {
			continue
		}
		last := attempts[len(attempts)-1]
		if reviews(member) && member.Status == tasks.Completed && last.StartedAt.After(reviewed) {
			reviewed = last.StartedAt
		}
		if !works(member) {
			continue
		}
		for _, a := range attempts {
			// A follow-up comes after changes that had landed, whatever became of its own.
			landed := member.Merge == tasks.Applied || member.Merge == tasks.InPlace || a.Number < last.Number && a.Status == tasks.Completed
			if landed && a.Commits.Result != a.Commits.Base && a.EndedAt.After(changed) {
				changed, changer = a.EndedAt, member.ID
			}
		}
	}
	missing := &runner.Error{Class: reviewMissing, Message: fmt.Sprintf("strategy %s requires a review (require_reviewer), and no reviewer has completed", lead.Strategy.Name)}
	switch {
	case reviewed.IsZero():
	case reviewed.Before(changed):
		missing.Message += " since the changes of " + changer
	default:
		missing = nil
	}
	return missing, nil
}

// Locate implements [attempt.Supervisor]. A finisher starts from a branch of HEAD and the team's changes, so that
// it cannot publish the user's uncommitted work, and only if those changes meet the strategy's rules.
func (j *job) Locate(ctx context.Context, place *attempt.Place) (note string, err error) {
	if !j.spec.Finishes {
		return "", nil
	}
	leadID, name := j.live.ParentID, "deputy/"+j.record.TaskID
	lead, err := j.specOf(leadID)
	if err != nil {
		return "", err
	}
	if missing, err := j.missingReview(leadID, lead); err != nil {
		return "", err
	} else if missing != nil {
		return "", missing
	}
	// Either would bring in the files of the coordinator, which hold uncommitted work.
	place.FollowUp, place.Redo = false, false
	repo, err := j.repoFor(ctx, j.plan.Agent.Env, destination{dir: lead.Dir}, name, leadID)
	if err != nil {
		return "", err
	}
	tip, err := repo.Tip(ctx, name)
	if err == nil && tip == "" {
		tip, err = j.branchTeam(ctx, repo, name, leadID, lead)
	}
	if err != nil {
		return "", err
	}
	if place.Commits.Base == "" {
		place.Commits, place.Gates = outcome.Commits{Base: tip, Result: tip}, lead.Strategy.RequiredChecks()
	}
	place.Branch = name
	return fmt.Sprintf("You are on the branch %s, where the team's changes are committed on top of the user's HEAD. Publish that branch and nothing else.", name), nil
}

// branchTeam commits what a coordinator's worktree has gathered on a new branch, and returns its tip.
func (j *job) branchTeam(ctx context.Context, repo *worktree.Repo, name, leadID string, lead spec) (string, error) {
	task, taskErr := j.DB.Task(leadID)
	last, lastErr := j.DB.LastAttempt(leadID)
	if err := errors.Join(taskErr, lastErr); err != nil {
		return "", err
	}
	change := worktree.Change{Base: last.Commits.Base, Result: last.Commits.Result}
	if dir := j.workingDir(leadID); dir != "" && lead.Gathers {
		gathered, err := j.repoFor(ctx, j.plan.Agent.Env, destination{dir, []string{leadID}}, "", leadID)
		if err == nil {
			change.Result, err = gathered.Snapshot(ctx)
		}
		if err != nil {
			return "", err
		}
	}
	if lead.Gathers && change.Result != change.Base {
		outcomes, err := repo.Branch(ctx, name, []worktree.Step{{Change: change, Message: task.Excerpt}}, false)
		if err != nil {
			return "", err
		}
		if !outcomes[0].Applied {
			return "", fmt.Errorf("the team's changes build on uncommitted work, or clash with HEAD, in %s, so they cannot be published alone; the user must commit that work first",
				strings.Join(outcomes[0].Conflicts[:min(len(outcomes[0].Conflicts), maxConflictFiles)], ", "))
		}
	}
	tip, err := repo.Tip(ctx, name)
	if err == nil && tip == "" {
		err = api.Errorf(api.InvalidState, "the team has no changes to publish; for the user's own work, the caller must submit a pr-finisher outside a team")
	}
	return tip, err
}

// holderOf returns the coordinator among whose changes those of a member now are, or "".
func (s *Service) holderOf(task tasks.Task) string {
	if task.Merge != tasks.Applied || task.ParentID == "" || task.Owner != task.ParentID {
		return ""
	}
	sp, err := s.specOf(task.ID)
	return when(err == nil && sp.Gathered, task.ParentID)
}
