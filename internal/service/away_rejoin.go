package service

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"deputy/internal/api"
	"deputy/internal/attempt"
	"deputy/internal/cluster"
	"deputy/internal/cluster/parcel"
	"deputy/runner"
	"deputy/tasks"
)

// pools is what the attempts in pools share. Nothing of it runs until there is one.
type pools struct {
	links cluster.Links
	// unswept holds by key the ended attempts that wait for an environment with which to clear up. The service's lock guards it.
	unswept map[string]handoff
	// turns holds a semaphore for the hand-overs from each checkout, and for all other calls on each remote.
	turns sync.Map
}

// takeTurn waits until few others run git at a place, so that of many tasks the first start soon. leave can be repeated.
func (p *pools) takeTurn(ctx context.Context, place string) (leave func(), err error) {
	const atOnce = 4
	shared, _ := p.turns.LoadOrStore(place, make(chan struct{}, atOnce))
	turn := shared.(chan struct{})
	select {
	case turn <- struct{}{}:
		return sync.OnceFunc(func() { <-turn }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *pools) inTurn(ctx context.Context, place string, step func() error) error {
	leave, err := p.takeTurn(ctx, place)
	if err != nil {
		return err
	}
	defer leave()
	return step()
}

func (s *Service) poolScratch() string { return filepath.Join(s.Home.Run(), "parcels") }

func (s *Service) routeOf(key, url string, sha256 bool, env []string) parcel.Route {
	return parcel.Route{URL: url, SHA256: sha256, Key: key, Env: env, Scratch: s.poolScratch()}
}

// findAway takes up the attempts that run on in pools, and returns the other open tasks.
func (s *Service) findAway(open []tasks.Task) (others []tasks.Task, err error) {
	s.pools.links.Deputy, s.pools.unswept = s.Program, map[string]handoff{}
	stored, err := s.DB.Handoffs()
	if len(stored) == 0 {
		return open, err
	}
	_ = os.RemoveAll(s.poolScratch()) // what a crash left
	latest := map[string]tasks.Handoff{}
	for _, row := range stored {
		var state handoff
		if err := json.Unmarshal([]byte(row.State), &state); err != nil {
			return nil, err
		}
		s.pools.unswept[row.Key], latest[row.TaskID] = state, row
	}
	for _, task := range open {
		row, rejoined := latest[task.ID], false
		if state := s.pools.unswept[row.Key]; state.Ticket.Order != "" {
			if rejoined, err = s.rejoin(task, row, state); err != nil {
				return nil, err
			}
		}
		if rejoined {
			delete(s.pools.unswept, row.Key)
		} else {
			others = append(others, task)
		}
	}
	for _, row := range stored {
		if _, ended := s.pools.unswept[row.Key]; ended && row.CreatedAt.Before(time.Now().AddDate(0, 0, -s.limits.RetentionDays)) {
			slog.Warn("giving up on an old attempt's refs", "attempt", row.Key, "remote", parcel.Name(s.pools.unswept[row.Key].URL))
			delete(s.pools.unswept, row.Key)
			s.note(func(tx tasks.Tx) error { return tx.DeleteHandoff(row.Key) })
		}
	}
	return others, nil
}

// rejoin follows a task's last attempt again, if that is the handoff's and has not ended.
func (s *Service) rejoin(task tasks.Task, row tasks.Handoff, state handoff) (bool, error) {
	attempts, attemptsErr := s.DB.Attempts(task.ID)
	sp, specErr := s.specOf(task.ID)
	messages, messagesErr := s.DB.Messages(task.ID)
	lineage, lineageErr := s.DB.Lineage(task.ID)
	if err := cmp.Or(attemptsErr, specErr, messagesErr, lineageErr); err != nil || len(attempts) != row.Number {
		return false, err
	}
	// A task that was cleaned up may have had the same id.
	round, last := lastRound(attempts), attempts[row.Number-1]
	if last.Status != tasks.Running || row.CreatedAt.Before(last.StartedAt) {
		return false, nil
	}
	if task.Status != tasks.Running { // its requests are put again
		if err := s.DB.Write(func(tx tasks.Tx) error { return tx.Move(task.ID, tasks.Move{To: tasks.Running}) }); err != nil {
			return false, err
		}
		task.Status = tasks.Running
	}
	l := s.track(task, sp, nil, nil)
	l.began, l.expires, s.orphans[l] = round[0].StartedAt, time.Now().AddDate(1, 0, 0), struct{}{}
	j := &job{Service: s, live: l, spec: sp, record: last, round: round[:len(round)-1], model: task.Model}
	j.plan = attempt.Plan{Adapter: elsewhere{}, Agent: runner.Spec{MaxCostUSD: costLeft(lineage)}}
	a := j.newAway(row.Key, state)
	if a.heard, a.rejoined = row.Heard, true; state.Began != nil {
		a.adopt(*state.Began)
	}
	for _, message := range messages {
		if message.ReadIn == 0 {
			a.outbox.Put(cluster.Command{Message: &attempt.Message{ID: message.ID, Text: message.Text}})
		}
	}
	s.launch(l, func(ctx context.Context) {
		s.mu.Lock()
		defer s.mu.Unlock()
		defer s.vacate(l)
		a.see(ctx)
	})
	if l.run.away = a; task.StopCode != "" {
		l.run.stopped = &runner.Error{Class: runner.Class(task.StopCode), Message: task.StopMessage}
		l.run.stop(l.run.stopped)
	}
	return true, nil
}

// lendToStop gives the attempts in pools, of some tasks and those below them, the credentials with which to stop their workers. It takes the lock itself.
func (s *Service) lendToStop(caller api.Caller, ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.orphans {
		if l.env == nil && len(caller.Env) > 0 && l.run != nil && l.run.away != nil && slices.ContainsFunc(ids, l.isAtOrBelow) {
			s.lendTo(l, caller)
		}
	}
}

// sweepWith clears up after the attempts that waited for an environment. It is called with the lock.
func (s *Service) sweepWith(env []string) {
	for key, state := range s.pools.unswept {
		delete(s.pools.unswept, key)
		s.sweep(key, state, env)
	}
}

// sweep ends an attempt's workflow and removes its refs, after which its worker can deliver nothing. What
// fails for some minutes waits for the next client, of this daemon or a later one. It is called with the lock.
func (s *Service) sweep(key string, state handoff, env []string) {
	const tryFor, exitWaits = 10 * time.Minute, 5 * time.Second
	if env == nil {
		s.pools.unswept[key] = state
		return
	}
	s.workers.Go(func() {
		trying, cancel := context.WithTimeout(s.life, tryFor)
		defer cancel()
		// A daemon that stops lets a first try finish, if that is quick.
		ctx, abort := context.WithCancel(context.WithoutCancel(trying))
		defer abort()
		defer context.AfterFunc(trying, func() { time.AfterFunc(exitWaits, abort) })()
		released, removed := state.Ticket.Order == "", false
		if released { // a push that was cut off may yet land
			time.Sleep(time.Second)
		}
		var releaseErr, removeErr error
		try := func() bool {
			if !removed {
				removeErr = s.pools.inTurn(ctx, state.URL, func() error { return s.routeOf(key, state.URL, state.SHA256, env).Remove(ctx) })
				removed = removeErr == nil
			}
			if !released {
				releaseErr = s.pools.links.Call(ctx, state.Cluster, env, cluster.Request{Op: cluster.Release, Ticket: state.Ticket}, nil)
				released = releaseErr == nil
			}
			return removed && released
		}
		if try() || cluster.Insist(trying, try) {
			s.note(func(tx tasks.Tx) error { return tx.DeleteHandoff(key) })
			return
		}
		slog.Warn("an attempt's refs or workflow remain, to be removed later", "attempt", key, "error", cmp.Or(removeErr, releaseErr))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pools.unswept[key] = state
	})
}
