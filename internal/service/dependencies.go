package service

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"deputy/tasks"
)

// ended is a task with its spec and its last attempt, which is empty if it never ran.
type ended struct {
	task tasks.Task
	spec spec
	last tasks.Attempt
}

// reachable returns the tasks and those that next leads to, dependencies first. Those that were cleaned up are left out.
func (s *Service) reachable(ids []string, next func(ended) []string) ([]ended, error) {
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
		all, pending = append(all, e), append(pending, next(e)...)
	}
	slices.SortFunc(all, func(a, b ended) int { return cmp.Compare(a.task.Seq, b.task.Seq) })
	return all, nil
}

// withDependencies returns the tasks and all that they depend on.
func (s *Service) withDependencies(ids []string) ([]ended, error) {
	return s.reachable(ids, func(e ended) []string { return e.spec.DependsOn })
}

// withUnapplied returns the tasks and at least those of their dependencies whose changes are pending.
// What the tasks stood on tells which those can be, unless some task has run again since.
func (s *Service) withUnapplied(ids []string) ([]ended, error) {
	var rerun bool
	var rerunErr error
	near, err := s.reachable(ids, func(e ended) []string {
		if !slices.Contains(ids, e.task.ID) || rerun || rerunErr != nil {
			return nil
		}
		rerun, rerunErr = s.DB.RerunSince(e.last.StartedAt)
		return slices.Collect(maps.Keys(e.last.Commits.On))
	})
	if rerun {
		return s.withDependencies(ids)
	}
	return near, errors.Join(err, rerunErr)
}

// among returns those of all, which has dependencies first, that are in ids or that those depend on.
func among(all []ended, ids []string) (found []ended) {
	wanted := map[string]bool{}
	want := func(ids []string) {
		for _, id := range ids {
			wanted[id] = true
		}
	}
	want(ids)
	for _, e := range slices.Backward(all) {
		if wanted[e.task.ID] {
			found = append(found, e)
			want(e.spec.DependsOn)
		}
	}
	return found
}

// changedSince returns those of the dependencies in a project that have changes which the attempts in on lacked.
func (s *Service) changedSince(on map[string]int, project string, dependencies []ended) (ids []string, err error) {
	for _, d := range dependencies {
		seen, recorded := on[d.task.ID]
		if d.task.Project != project || d.last.Number == seen || !recorded && !d.task.Merge.Pending() {
			continue
		}
		attempts, err := s.DB.Attempts(d.task.ID)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(attempts, func(a tasks.Attempt) bool {
			return a.Number > seen && a.Status != tasks.Running && a.Commits.Result != a.Commits.Start
		}) {
			ids = append(ids, d.task.ID)
		}
	}
	return ids, nil
}
