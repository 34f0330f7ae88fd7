package service

import (
	"context"
	"slices"
	"strings"

	"deputy/internal/api"
	"deputy/internal/text"
	"deputy/internal/worktree"
	"deputy/tasks"
)

func changeOf(a tasks.Attempt) worktree.Change {
	return worktree.Change{Base: a.Commits.Base, Result: a.Commits.Result}
}

// changesFor returns what a task gives to a merge, or the zero Change.
func (s *Service) changesFor(ctx context.Context, env []string, e ended, in api.ApplyRequest) (none worktree.Change, err error) {
	if in.Branch == "" {
		if e.task.Merge == tasks.NoChanges {
			return none, nil
		}
		return changeOf(e.last), nil
	}
	if e.spec.writesInPlace() {
		shadow, err := s.machine.Pool.ShadowOf(ctx, env, e.task.ID)
		if outside := shadow != nil || untracked(e.spec, e.last); err != nil || outside {
			if err == nil && slices.Contains(in.TaskIDs, e.task.ID) {
				err = invalid("%s worked in %s without a git repository, so it has nothing for a branch; its changes are already in that folder", e.task.ID, e.spec.Dir)
			}
			return none, err
		}
	}
	attempts, err := s.DB.Attempts(e.task.ID)
	rounds := landedRounds(attempts)
	if e.task.Merge != tasks.NoChanges {
		rounds = append(rounds, changeOf(e.last))
	}
	switch {
	case err != nil || len(rounds) == 0 || !e.spec.writes():
		return none, err
	case len(rounds) == 1:
		return rounds[0], nil
	}
	repo, err := s.repoOf(ctx, env, e.task)
	if err != nil {
		return none, err
	}
	whole, conflicts, err := repo.Combine(ctx, rounds[0].Base, rounds)
	if err == nil && len(conflicts) > 0 {
		err = api.Errorf(api.InvalidState, "the follow-up of %s builds on other work in %s; apply it without branch", e.task.ID, text.Excerpt(strings.Join(conflicts, ", "), 500))
	}
	return worktree.Change{Base: rounds[0].Base, Result: whole}, err
}

// landedRounds returns the changes that were in the user's files before a follow-up, which therefore lacks them.
func landedRounds(attempts []tasks.Attempt) (rounds []worktree.Change) {
	for i := 1; i < len(attempts); i++ {
		before, next := attempts[i-1], attempts[i]
		afresh := next.Cause == tasks.FollowUp && next.Commits.Start == next.Commits.Base && next.Commits != before.Commits
		if afresh && before.Commits.Result != before.Commits.Base {
			rounds = append(rounds, changeOf(before))
		}
	}
	return rounds
}

// untracked reports an attempt that may have changed files without a record of it.
func untracked(sp spec, a tasks.Attempt) bool {
	return sp.writesInPlace() && a.Commits.Base == "" && a.Product.Note != ""
}
