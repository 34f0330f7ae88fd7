package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"deputy/internal/api"
	"deputy/internal/text"
	"deputy/internal/worktree"
	"deputy/tasks"
)

// maxConflictFiles is how many of a conflict's files are named.
const maxConflictFiles = 50

// ended is a task with its spec and its last attempt, which is empty if it never ran.
type ended struct {
	task tasks.Task
	spec spec
	last tasks.Attempt
}

// withDependencies returns the tasks and all that they depend on, dependencies first. Those that were cleaned up are left out.
func (s *Service) withDependencies(ids []string) ([]ended, error) {
	var all []ended
	seen := map[string]bool{}
	for pending := slices.Clone(ids); len(pending) > 0; pending = pending[1:] {
		id := pending[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		var e ended
		var err error
		if e.task, err = s.DB.Task(id); err == nil {
			e.spec, err = s.specOf(id)
		}
		if errors.Is(err, tasks.ErrNotFound) {
			continue
		}
		if err == nil {
			e.last, err = s.DB.LastAttempt(id)
		}
		if err != nil && !errors.Is(err, tasks.ErrNotFound) {
			return nil, err
		}
		all, pending = append(all, e), append(pending, e.spec.DependsOn...)
	}
	slices.SortFunc(all, func(a, b ended) int { return cmp.Compare(a.task.Seq, b.task.Seq) })
	return all, nil
}

// repoOf returns the repository that holds a task's changes, even if they removed the folder that it ran in.
func (s *Service) repoOf(ctx context.Context, env []string, task tasks.Task) (*worktree.Repo, error) {
	repo, err := s.machine.RepoOf(ctx, env, task.ID, task.Project)
	return usable(ctx, task.Project, repo, err)
}

func usable(ctx context.Context, dir string, repo *worktree.Repo, err error) (*worktree.Repo, error) {
	if err == nil && repo == nil {
		err = errors.New("it is not in a git repository")
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), api.Errorf(api.InvalidState, "the changes are kept in the repository of %s, which cannot be used now: %v", dir, err))
	}
	return repo, nil
}

// A destination is a folder for changes. If that is a task's worktree, it must be that of one of the holders, since paths are reused.
type destination struct {
	dir     string
	holders []string
}

func (s *Service) repoFor(ctx context.Context, env []string, to destination, branch string) (*worktree.Repo, error) {
	repo, err := s.machine.Pool.Find(ctx, env, to.dir)
	if repo != nil && repo.Holder != "" && branch == "" && !slices.Contains(to.holders, repo.Holder) {
		err = fmt.Errorf("it is the worktree of %s", repo.Holder)
	}
	return usable(ctx, to.dir, repo, err)
}

func (s *Service) apply(ctx context.Context, caller api.Caller, in api.ApplyRequest) (api.Applied, error) {
	if len(in.TaskIDs) == 0 {
		return api.Applied{}, invalid("task_ids is empty; name the tasks whose changes you want")
	}
	named, err := s.selected(caller, in.TaskIDs, "")
	if err != nil {
		return api.Applied{}, err
	}
	for _, task := range named {
		if !task.Status.Ended() {
			return api.Applied{}, api.Errorf(api.InvalidState, "%s is still %s; wait for it first", task.ID, task.Status)
		}
		if task.Project != named[0].Project {
			return api.Applied{}, invalid("%s and %s are in different checkouts; apply them in separate calls", named[0].ID, task.ID)
		}
	}
	target := destination{dir: named[0].Project}
	if caller.TaskID != "" {
		own, err := s.specOf(caller.TaskID)
		if err != nil {
			return api.Applied{}, err
		}
		if in.Branch != "" && !slices.Contains(own.Settings.Allow, "git") {
			return api.Applied{}, api.Errorf(api.PermissionDenied, "a branch needs `allow: [git]`, which this task lacks; leave branch out")
		}
		if own.isolated() {
			target = destination{s.workingDir(caller.TaskID), []string{caller.TaskID}}
		}
	}
	// A merge that has begun is finished even if the caller leaves.
	return s.merge(context.WithoutCancel(ctx), caller.Env, target, named[0].Project, in)
}

// merge lands in target the changes of tasks of one project, after those of their dependencies.
func (s *Service) merge(ctx context.Context, env []string, target destination, project string, in api.ApplyRequest) (out api.Applied, err error) {
	all, err := s.withDependencies(in.TaskIDs)
	if err != nil {
		return out, err
	}
	out = api.Applied{Applied: []string{}, Conflicts: []api.Conflict{}, DryRun: in.DryRun}
	var steps []worktree.Step
	var owners []ended
	// needs holds for each task the steps that it stands on, its own included.
	needs := map[string][]int{}
	for _, e := range all {
		var after []int
		for _, id := range e.spec.DependsOn {
			after = append(after, needs[id]...)
		}
		after = slices.Compact(slices.Sorted(slices.Values(after)))
		named := slices.Contains(in.TaskIDs, e.task.ID)
		changes, err := s.changesFor(ctx, env, e, in)
		switch needs[e.task.ID] = after; {
		case err != nil:
			return out, err
		case changes == (worktree.Change{}) || e.task.Project != project:
		case e.last.Status == tasks.Running || !named && e.task.Status != tasks.Completed:
			return out, api.Errorf(api.InvalidState, "the changes build on %s, which is now %s; once that has completed, apply them again", e.task.ID, e.task.Status)
		case in.Branch == "" && !e.task.Merge.Pending():
			if named {
				out.Applied = append(out.Applied, e.task.ID)
			}
		default:
			needs[e.task.ID] = []int{len(steps)}
			steps, owners = append(steps, worktree.Step{Change: changes, After: after, Message: e.task.Excerpt}), append(owners, e)
		}
	}
	if len(steps) == 0 {
		return out, nil
	}
	repo, err := s.repoFor(ctx, env, target, in.Branch)
	if err != nil {
		return out, err
	}
	var outcomes []worktree.Outcome
	if in.Branch == "" {
		outcomes, err = repo.Apply(ctx, steps, in.DryRun)
	} else if outcomes, err = repo.Branch(ctx, in.Branch, steps, in.DryRun); errors.Is(err, worktree.ErrBranchName) {
		err = invalid("%v", err)
	}
	if err != nil {
		return out, err
	}
	return s.recordMerge(out, in, owners, outcomes)
}

func (s *Service) recordMerge(out api.Applied, in api.ApplyRequest, owners []ended, outcomes []worktree.Outcome) (api.Applied, error) {
	for i, result := range outcomes {
		task := &owners[i].task
		files := result.Conflicts[:min(len(result.Conflicts), maxConflictFiles)]
		conflict := api.Conflict{TaskID: task.ID, Files: files}
		switch {
		case result.Applied && in.Branch == "":
			task.Merge, task.MergeNote = tasks.Applied, ""
		case result.Applied:
			if out.Branch = in.Branch; task.Merge.Pending() {
				task.Merge, task.MergeNote = tasks.Branched, in.Branch
			}
		case len(files) == 0:
			conflict.Message = "it builds on a task that conflicts"
		case in.Branch != "":
			conflict.Message = "it clashes with HEAD or an earlier task, or builds on uncommitted work; commit that work, or apply without branch"
		default:
			conflict.Message = "steer the task to redo its work on the current files"
			task.Merge, task.MergeNote = tasks.Conflict, fmt.Sprintf("conflict in %s; %s", text.Excerpt(strings.Join(files, ", "), 500), conflict.Message)
		}
		if result.Applied {
			out.Applied = append(out.Applied, task.ID)
		} else {
			out.Conflicts = append(out.Conflicts, conflict)
		}
	}
	if in.DryRun {
		return out, nil
	}
	return out, s.DB.Write(func(tx tasks.Tx) error {
		for _, e := range owners {
			// A follow-up that ran meanwhile has changes that this merge never saw.
			last, err := tx.LastAttempt(e.task.ID)
			if err == nil && changeOf(last) == changeOf(e.last) {
				err = tx.SetMerge(e.task.ID, e.task.Merge, e.task.MergeNote)
			}
			if err != nil && !errors.Is(err, tasks.ErrNotFound) {
				return err
			}
		}
		return nil
	})
}

// applyOwn carries out a task's `apply: true`. If that fails the changes go on waiting, and the result says why.
func (s *Service) applyOwn(env []string, id, target string) {
	task, err := s.DB.Task(id)
	var sp spec
	if err == nil {
		sp, err = s.specOf(id)
	}
	if err == nil {
		_, err = s.merge(context.Background(), env, destination{target, sp.Ancestors}, task.Project, api.ApplyRequest{TaskIDs: []string{id}})
	}
	if err != nil {
		s.note(func(tx tasks.Tx) error { return tx.SetMerge(id, tasks.Waiting, s.Explain(err).Message) })
	}
}
