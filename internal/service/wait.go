package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"deputy/internal/api"
	"deputy/tasks"
)

const (
	maxOthers = 10
	// minShare is the least room that one result gets in a reply of many.
	minShare = 1200
)

func (s *Service) wait(ctx context.Context, caller api.Caller, in api.WaitRequest) (out api.Waited, err error) {
	if err := oneOf("mode", in.Mode, api.WaitAll, api.WaitAny); err != nil {
		return out, err
	}
	var deadline <-chan time.Time
	if in.TimeoutMS != nil {
		if *in.TimeoutMS < 0 {
			return out, invalid("timeout_ms is %d; give 0 or more milliseconds", *in.TimeoutMS)
		}
		deadline = time.After(milliseconds(*in.TimeoutMS) - time.Since(caller.Began))
	}
	named := len(in.TaskIDs) > 0
	awaited, err := s.selected(caller, in.TaskIDs, in.TeamID)
	if !named && in.TeamID == "" {
		awaited, out.Others, err = s.workOf(caller)
	}
	if err != nil {
		return out, err
	}
	w := waiter{Service: s, caller: caller, any: in.Mode == api.WaitAny, named: named, tasks: awaited}
	if out.Done, out.TimedOut, err = w.await(ctx, deadline); err != nil {
		return out, err
	}
	for _, task := range w.tasks {
		if task.Status.Ended() && task.Status != tasks.Completed && task.ErrorCode != string(lostRace) {
			out.Failed++
		}
	}
	out.Tasks, out.More, err = w.views(api.MaxReply - envelopeBytes - sizeOf(out))
	return out, err
}

// workOf returns the caller's open tasks and unread results, and some of its project's other open work and unseen results.
func (s *Service) workOf(caller api.Caller) (own []tasks.Task, others []api.View, err error) {
	project := projectOf(caller.Dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	if own, err = s.DB.List(tasks.Filter{UnreadBy: caller.Owner}); err != nil {
		return nil, nil, err
	}
	var nearby []tasks.Task
	for _, l := range s.open {
		if l.Owner == caller.Owner {
			own = append(own, l.Task)
		} else if caller.TaskID == "" && l.ParentID == "" && l.Project == project {
			nearby = append(nearby, l.Task)
		}
	}
	bySeq := func(a, b tasks.Task) int { return cmp.Compare(a.Seq, b.Seq) }
	slices.SortFunc(own, bySeq)
	slices.SortFunc(nearby, bySeq)
	// A result whose caller is gone, as when a host was restarted, is found here.
	if caller.TaskID == "" {
		unseen, err := s.DB.List(tasks.Filter{UnseenIn: project, Limit: len(own) + maxOthers})
		if err != nil {
			return nil, nil, err
		}
		nearby = append(nearby, slices.DeleteFunc(unseen, func(task tasks.Task) bool {
			return task.Owner == caller.Owner || task.ParentID != "" || task.Status == tasks.Cancelled
		})...)
	}
	for _, task := range nearby[:min(len(nearby), maxOthers)] {
		others = append(others, api.View{TaskID: task.ID, Status: task.Status, Role: task.Role, Objective: task.Excerpt})
	}
	return own, others, nil
}

type waiter struct {
	*Service
	caller     api.Caller
	any, named bool
	tasks      []tasks.Task
}

// await returns when the wait is done, has timed out, or a task needs the caller's input.
func (w *waiter) await(ctx context.Context, deadline <-chan time.Time) (done, timedOut bool, err error) {
	sub := w.changed.subscribeAs(w.caller.Owner, idsOf(w.tasks))
	defer sub.close()
	var news map[string]struct{}
	for blocked := false; ; blocked, news = true, sub.take() {
		open, fresh, asks := 0, 0, false
		for i := range w.tasks {
			task := &w.tasks[i]
			if _, changed := news[task.ID]; changed || !blocked {
				if asking, err := w.refresh(task); err != nil {
					return false, false, err
				} else if asking {
					asks = true
				}
			}
			if !task.Status.Ended() {
				open++
			} else if w.named || task.Unread {
				fresh++
			}
		}
		if done = open == 0 || w.any && fresh > 0; done || asks || timedOut {
			return done, timedOut && !done && !asks, nil
		}
		if !blocked && w.caller.TaskID != "" {
			defer w.standAside(w.caller.TaskID)()
		}
		select {
		case <-sub.wake:
		case <-deadline:
			timedOut = true
		case <-ctx.Done():
			return false, false, ctx.Err()
		}
	}
}

// refresh reads a task again, and reports whether it has a request for the caller.
func (w *waiter) refresh(task *tasks.Task) (asks bool, err error) {
	if *task, err = w.visible(w.caller, task.ID); err != nil || task.Status.Ended() {
		return false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if l := w.open[task.ID]; l != nil && l.run != nil {
		err = l.run.trouble
	}
	return len(w.requestsOf(w.caller, task.ID)) > 0, err
}

// views fits the tasks into one reply. What the caller has yet to see gets the room first.
func (w *waiter) views(room int) (views []api.View, more int, err error) {
	urgency := func(task tasks.Task) int {
		return slices.Index([]bool{task.Status == tasks.InputRequired, task.Unread, !task.Status.Ended(), true}, true)
	}
	order := make([]int, len(w.tasks))
	ended := 0
	for i, task := range w.tasks {
		if order[i] = i; task.Status.Ended() {
			ended++
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(urgency(w.tasks[a]), urgency(w.tasks[b])) })

	views = make([]api.View, len(w.tasks))
	var given []tasks.Task
	for n, i := range order {
		task := w.tasks[i]
		view, err := w.view(w.caller, task, max(room/max(ended, 1), minShare))
		if err != nil {
			return nil, 0, err
		}
		view.Objective = when(!w.named, task.Excerpt)
		if room -= sizeOf(view) + 1; room < 0 && n > 0 {
			more = len(order) - n
			break
		}
		if views[i] = view; task.Status.Ended() {
			given, ended = append(given, task), ended-1
		}
	}
	w.markRead(w.caller, given...)
	return slices.DeleteFunc(views, func(view api.View) bool { return view.TaskID == "" }), more, nil
}

// markRead records that the caller has these results. That takes nothing from their owners.
func (s *Service) markRead(caller api.Caller, given ...tasks.Task) {
	given = slices.DeleteFunc(given, func(task tasks.Task) bool { return !task.Unseen && (!task.Unread || task.Owner != caller.Owner) })
	if len(given) == 0 {
		return
	}
	s.note(func(tx tasks.Tx) error {
		for _, task := range given {
			if err := tx.MarkRead(task.ID, caller.Owner); err != nil {
				return err
			}
		}
		return nil
	})
}
