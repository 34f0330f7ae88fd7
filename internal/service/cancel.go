package service

import (
	"context"
	"slices"

	"deputy/internal/api"
	"deputy/runner"
	"deputy/tasks"
)

// cancel ends tasks and their descendants, and returns once their processes are gone.
func (s *Service) cancel(ctx context.Context, caller api.Caller, in api.CancelRequest) (out api.Cancelled, err error) {
	ids := in.TaskIDs
	if in.TeamID != "" {
		members, err := s.selected(caller, in.TaskIDs, in.TeamID)
		if err != nil {
			return out, err
		}
		ids = idsOf(members)
	} else if len(ids) == 0 {
		return out, invalid("give task_ids or team_id")
	}
	out.Tasks = make([]api.TaskOutcome, len(ids))
	var found []string
	for i, id := range ids {
		out.Tasks[i].TaskID = id
		if _, err := s.visible(caller, id); err != nil {
			if len(ids) == 1 {
				return out, err
			}
			out.Tasks[i].Error = s.Explain(err)
		} else {
			found = append(found, id)
		}
	}
	if err := s.stopAndWait(ctx, &runner.Error{Class: cancelled, Message: "it was cancelled; a message reopens it"}, found); err != nil {
		return out, err
	}
	var known []tasks.Task
	for i, outcome := range out.Tasks {
		if outcome.Error != nil {
			continue
		}
		task, err := s.visible(caller, outcome.TaskID)
		if err != nil {
			return out, err
		}
		if out.Tasks[i].Status = task.Status; task.Status == tasks.Cancelled {
			known = append(known, task)
		}
	}
	// Whoever cancels a task needs no later wait to tell them of it.
	s.markRead(caller, known...)
	return out, nil
}

// stopAndWait ends the tasks and all below them. It takes the lock itself.
func (s *Service) stopAndWait(ctx context.Context, why *runner.Error, ids []string) error {
	named := map[string]bool{}
	for _, id := range ids {
		named[id] = true
	}
	var stopping []*live
	var stoppingIDs []string
	s.mu.Lock()
	err := s.stop(why, func(l *live) bool {
		selected := named[l.ID] || slices.ContainsFunc(l.ancestors, func(id string) bool { return named[id] })
		if selected && l.run != nil {
			stopping, stoppingIDs = append(stopping, l), append(stoppingIDs, l.ID)
		}
		return selected
	})
	sub := s.changed.subscribe(stoppingIDs...)
	defer sub.close()
	s.dispatch()
	for err == nil && len(stopping) > 0 {
		s.mu.Unlock()
		select {
		case <-sub.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		s.mu.Lock()
		stopping = slices.DeleteFunc(stopping, func(l *live) bool {
			if l.run != nil && l.run.trouble != nil {
				err = l.run.trouble
			}
			return l.Status.Ended()
		})
	}
	s.mu.Unlock()
	return err
}
