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
	if !named && caller.Began.Before(s.started) {
		// The last daemon may have died between marking results as read and sending them.
		s.note(func(tx tasks.Tx) error { return tx.MarkUnread(caller.Owner, caller.Nonce) })
	}
	var awaited []tasks.Task
	switch {
	case named:
		awaited, err = s.selected(caller, in.TaskIDs, in.TeamID)
	case in.TeamID == "":
		awaited, out.Others, err = s.workOf(caller)
	}
	if err != nil {
		return out, err
	}
	w := waiter{Service: s, caller: caller, any: in.Mode == api.WaitAny, named: named, tasks: awaited, teamID: in.TeamID}
	if w.led, err = s.teamLedBy(caller.TaskID); err != nil {
		return out, err
	}
	if out.Done, out.TimedOut, err = w.await(ctx, deadline); err != nil {
		return out, err
	}
	if out, err = w.reply(out); err == nil && (len(w.given) > 0 || len(out.Notes) > 0) {
		s.note(w.markGiven)
	}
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
		switch {
		case l.Idle(): // it counts only while its answer is unread
		case l.Owner == caller.Owner:
			own = append(own, l.Task)
		case caller.TaskID == "" && l.ParentID == "" && l.Project == project:
			nearby = append(nearby, l.Task)
		}
	}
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

func bySeq(a, b tasks.Task) int { return cmp.Compare(a.Seq, b.Seq) }

type waiter struct {
	*Service
	caller     api.Caller
	any, named bool
	tasks      []tasks.Task
	// teamID is set when the wait follows a team's members, and led when the caller is a team's coordinator.
	teamID string
	led    tasks.Team
	// index holds the ids among tasks, in a wait on a team.
	index map[string]bool
	// given are the results that the reply holds and that the caller had not had.
	given []tasks.Task
}

// followTeam adds the members that have joined.
func (w *waiter) followTeam(sub *subscription) (joined []tasks.Task, err error) {
	members, err := w.selected(w.caller, nil, w.teamID)
	if w.index == nil {
		w.index, w.tasks = map[string]bool{}, nil
	}
	for _, member := range members {
		if !w.index[member.ID] {
			w.index[member.ID], w.tasks, joined = true, append(w.tasks, member), append(joined, member)
		}
	}
	sub.add(idsOf(joined)...)
	return joined, err
}

// isDelegated reports a member that answers to another member. Its questions and failures are for that one.
func (w *waiter) isDelegated(task tasks.Task) bool { return w.index[task.ParentID] }

// holdsUp reports whether the wait must go on for a task. A parent session holds up only a wait that names it, until it is idle.
func (w *waiter) holdsUp(task tasks.Task) bool {
	if task.Status.Ended() || task.Idle() {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.open[task.ID]
	return w.named || l == nil || !l.longLived
}

// await returns when the wait is done, has timed out, or a task needs the caller's input or attention.
func (w *waiter) await(ctx context.Context, deadline <-chan time.Time) (done, timedOut bool, err error) {
	sub := w.changed.subscribeAs(w.caller.Owner, idsOf(w.tasks))
	defer sub.close()
	sub.add(w.teamID)
	// Its own id tells a coordinator of new notes. It does not wait for its own result.
	own := w.changed.subscribe(w.led.LeadID)
	defer own.close()
	news := map[string]struct{}{}
	for blocked := false; ; blocked, news = true, sub.take() {
		if _, grew := news[w.teamID]; w.teamID != "" && (grew || !blocked) {
			joined, err := w.followTeam(sub)
			if err != nil {
				return false, false, err
			}
			for _, member := range joined {
				if w.mayHaveChanged(member) {
					news[member.ID] = struct{}{}
				}
			}
		}
		open, fresh := 0, 0
		asks, err := w.hasBlocker()
		if err != nil {
			return false, false, err
		}
		for i := range w.tasks {
			task := &w.tasks[i]
			if _, changed := news[task.ID]; changed || !blocked && w.mayHaveChanged(*task) {
				if asking, err := w.refresh(task); err != nil {
					return false, false, err
				} else if asking && !w.isDelegated(*task) {
					asks = true
				}
			}
			if w.holdsUp(*task) {
				open++
			} else if (w.named || task.Unread) && !w.isDelegated(*task) {
				fresh++
			}
			asks = asks || w.led.ID != "" && wentWrong(*task) && task.Unread && task.Owner == w.caller.Owner
		}
		if done = open == 0 || w.any && fresh > 0; done || asks || timedOut {
			return done, timedOut && !done && !asks, nil
		}
		if !blocked && w.caller.TaskID != "" {
			defer w.standAside(w.caller.TaskID)()
		}
		select {
		case <-sub.wake:
		case <-own.wake:
		case <-deadline:
			timedOut = true
		case <-ctx.Done():
			return false, false, ctx.Err()
		}
	}
}

// mayHaveChanged reports a task that was read before the subscription and must be read again, since it is or was at work.
// One that is still queued has nothing to tell, which spares a wait on thousands as many queries.
func (w *waiter) mayHaveChanged(task tasks.Task) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if l := w.open[task.ID]; l != nil {
		return l.run != nil || l.Status != tasks.Queued || task.Status != tasks.Queued || l.hasChildren
	}
	return !task.Status.Ended()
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
