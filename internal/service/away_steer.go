package service

import (
	"context"
	"time"

	"deputy/internal/attempt"
	"deputy/internal/cluster"
	"deputy/internal/cluster/parcel"
	"deputy/runner"
)

const (
	// takenWithin is how long a steer waits to hear that its message went into the running turn.
	takenWithin = 5 * time.Second
	// A stopped task ends without its worker's word if the stop cannot be sent within the first, or nothing comes back within the second.
	stopSentWithin, stopAnsweredWithin = 20 * time.Second, time.Minute
)

// Post is [attempt.Attempt.Post] at a distance. It is called with the lock.
func (a *away) Post(message attempt.Message, interrupt bool) (deliver func() bool) {
	a.outbox.Put(cluster.Command{Message: &message, Interrupt: interrupt})
	if a.state.Began == nil || a.waiting != "" {
		return nil
	}
	taken := make(chan bool, 1)
	a.taken[message.ID] = taken
	return func() bool {
		select {
		case delivered := <-taken:
			return delivered
		case <-time.After(takenWithin):
			return false
		}
	}
}

// ask puts a worker's request to the caller, and sends the decision back. It is called with the lock.
func (a *away) ask(ctx context.Context, n int64, action runner.Action) {
	asking, withdraw := context.WithCancel(ctx)
	a.withdraw[n] = withdraw
	a.workers.Go(func() {
		defer withdraw()
		if decision := a.Ask(asking, action); asking.Err() == nil {
			a.outbox.Put(cluster.Command{Request: n, Decision: &decision})
		}
	})
}

// sendCommands sends the outbox in order until ctx ends.
func (a *away) sendCommands(ctx context.Context) {
	select {
	case <-a.handed:
	case <-ctx.Done():
	}
	for command, ok := a.outbox.Take(ctx); ok; command, ok = a.outbox.Take(ctx) {
		short := command
		if sizeOf(command) > cluster.MaxCommandBytes && a.byGit(ctx, func(route parcel.Route) error {
			commit, err := route.Pack(ctx, parcel.Content{Name: cluster.CommandFile, Value: command})
			if short = (cluster.Command{Parcel: commit}); err != nil {
				return err
			}
			return route.Push(ctx, commit, commit, "")
		}) != nil || a.tell(ctx, short) != nil {
			return
		}
		if command.Decision != nil {
			a.closeRequest(command.Request)
		}
	}
}

func (a *away) tell(ctx context.Context, command cluster.Command) error {
	return a.insist(ctx, a.theServer(), func() error { return a.call(ctx, cluster.Request{Op: cluster.Tell, Command: command}, nil) })
}

// closeRequest withdraws a request if it is open, and keeps a later daemon from asking it again.
func (a *away) closeRequest(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if withdraw := a.withdraw[n]; withdraw != nil {
		withdraw()
	}
	delete(a.withdraw, n)
	delete(a.state.Asking, n)
	a.note(a.save)
}

// passOnStop tells the worker once stopped ends, and returns when the attempt must be given up, or ctx ends.
func (a *away) passOnStop(ctx, stopped context.Context) {
	select {
	case <-stopped.Done():
	case <-ctx.Done():
		return
	}
	if a.life.Err() != nil { // it is the daemon that stops
		return
	}
	select {
	case <-a.handed:
	default:
		if !a.rejoined {
			return
		}
	}
	sending, cancel := context.WithTimeout(ctx, stopSentWithin)
	defer cancel()
	select {
	case <-a.handed:
	case <-sending.Done():
	}
	if a.tell(sending, cluster.Command{Stop: true}) == nil {
		select {
		case <-ctx.Done():
		case <-time.After(stopAnsweredWithin):
		}
	}
}
