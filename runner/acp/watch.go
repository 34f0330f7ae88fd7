package acp

import (
	"context"
	"fmt"
	"time"

	"deputy/runner"
)

const (
	tick = time.Second
	// idleTicks is how long an agent that runs no tool may say nothing, as some do while they retry for ever.
	idleTicks = 900
)

// watch looks at a turn every tick, until stopped, for what no message announces.
func (a *agent) watch() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(tick):
			}
			var waiting *retry
			if a.silentRetry != nil {
				waiting = a.silentRetry(ctx, string(a.conversation))
			}
			a.conn.Post(func() {
				if ctx.Err() == nil {
					a.retrying(waiting)
					a.noteQuiet()
				}
			})
		}
	}()
	return stop
}

func (a *agent) noteQuiet() {
	t := &a.turn
	// A message that has paused is shown, and what was saved after the last update is counted.
	if t.quietTicks++; t.quietTicks == 2 {
		a.emitText()
		a.count()
	}
	if t.quietTicks > idleTicks && !a.runsTool() {
		a.fail(a.explain(runner.Outage, fmt.Sprintf("it was silent for %v, so its model's service may be failing", idleTicks*tick)))
	}
}
