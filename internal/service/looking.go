package service

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"deputy/internal/api"
	"deputy/tasks"
)

const (
	defaultRows = 200
	// minRest is the least time between two readings for one watcher.
	minRest = 100 * time.Millisecond
)

func (s *Service) serveViews(server *api.Server) {
	api.GetBoard.Handle(server, topLevelOnly(s.board))
	api.GetDetail.Handle(server, topLevelOnly(s.detail))
	api.GetTranscript.Handle(server, topLevelOnly(s.transcript))
	api.GetSpending.Handle(server, topLevelOnly(s.spending))
}

func topLevelOnly[In, Out any](handler func(context.Context, api.Caller, In) (Out, error)) func(context.Context, api.Caller, In) (Out, error) {
	return func(ctx context.Context, caller api.Caller, in In) (out Out, err error) {
		if caller.TaskID != "" {
			return out, api.Errorf(api.PermissionDenied, "this shows all of the user's work, so a task may not use it; list your own tasks instead")
		}
		return handler(ctx, caller, in)
	}
}

func checkRows(limit int) error {
	if limit < 0 || limit > api.MaxRows {
		return invalid("limit is %d; give 1 to %d", limit, api.MaxRows)
	}
	return nil
}

// onEachCommit reads now and after each write, until done. It rests between
// readings, so that a busy database costs a watcher at most a fifth of a core.
func (s *Service) onEachCommit(ctx context.Context, read func() (done bool, err error)) error {
	for {
		committed, began := s.DB.NextCommit(), time.Now()
		if done, err := read(); done || err != nil {
			return err
		}
		select {
		case <-time.After(max(minRest, 4*time.Since(began))):
		case <-ctx.Done():
		}
		select {
		case <-committed:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (s *Service) detail(ctx context.Context, caller api.Caller, in api.StatusRequest) (out api.Detail, err error) {
	task, err := s.visible(caller, in.TaskID)
	if err != nil {
		return out, err
	}
	if out.View, err = s.view(caller, task, chunkBytes); err != nil {
		return out, err
	}
	outline, err := s.outline(ctx, caller, in)
	if err != nil {
		return out, err
	}
	out.Objective, out.CreatedAt, out.Usage = outline.Objective, createdAt(task), usageOf(task.Usage)
	attempts, err := s.DB.Attempts(task.ID)
	for _, a := range attempts {
		shown := api.Attempt{Cause: a.Cause, AgentKind: a.AgentKind, Status: a.Status, StartedAt: a.StartedAt.UTC(), Usage: usageOf(a.Usage)}
		if a.Status != tasks.Running {
			shown.EndedAt = a.EndedAt.UTC()
		}
		out.Attempts = append(out.Attempts, shown)
	}
	return out, err
}

func (s *Service) transcript(ctx context.Context, caller api.Caller, in api.TranscriptRequest) (out api.Transcript, err error) {
	if in.After != nil && in.Before != 0 {
		return out, invalid("give after or before, not both")
	}
	if err := checkRows(in.Limit); err != nil {
		return out, err
	}
	err = s.onEachCommit(ctx, func() (done bool, err error) {
		if _, err = s.visible(caller, in.TaskID); err == nil {
			out, err = s.readTranscript(in)
		}
		return len(out.Events) > 0 || !in.Wait, err
	})
	return out, err
}

func (s *Service) readTranscript(in api.TranscriptRequest) (out api.Transcript, err error) {
	out.Events = []tasks.Event{}
	size := 0
	take := func(event tasks.Event) bool {
		if event.Tells() {
			if out.More = len(out.Events) == cmp.Or(in.Limit, defaultRows) || size > chunkBytes; !out.More {
				out.Events, size = append(out.Events, event), size+len(event.Text)
			}
		}
		return !out.More
	}
	if in.After != nil {
		err = s.DB.EachEvent(in.TaskID, *in.After, take)
		return out, err
	}
	err = s.DB.EachEventBefore(in.TaskID, cmp.Or(in.Before, math.MaxInt64), take)
	slices.Reverse(out.Events)
	return out, err
}
