package attempt

import (
	"context"
	"fmt"
	"sync"
	"time"

	"deputy/runner"
	"deputy/runner/proc"
)

// watchdog stops an attempt that has given no sign of life for too long.
type watchdog struct {
	mu      sync.Mutex
	timer   *time.Timer
	last    time.Time
	holds   int
	process *proc.Process
}

func (w *watchdog) start(limit time.Duration, stop context.CancelCauseFunc) (end func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last = time.Now()
	w.timer = time.AfterFunc(limit, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		switch quiet := w.quiet(); {
		case w.timer == nil:
		case quiet < limit:
			w.timer.Reset(limit - quiet)
		default:
			stop(&runner.Error{Class: IdleTimeout, Message: fmt.Sprintf("no output for %s (limits.idle_timeout_ms); steer the task to resume it", limit)})
		}
	})
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.timer.Stop()
		w.timer = nil
	}
}

func (w *watchdog) quiet() time.Duration {
	switch {
	case w.holds > 0:
		return 0
	case w.process != nil:
		return min(time.Since(w.last), w.process.Quiet())
	}
	return time.Since(w.last)
}

func (w *watchdog) touch() { w.change(func() {}) }

// watch counts a process's output as signs of life.
func (w *watchdog) watch(p *proc.Process) { w.change(func() { w.process = p }) }

func (w *watchdog) hold() (release func()) {
	w.change(func() { w.holds++ })
	return func() { w.change(func() { w.holds-- }) }
}

func (w *watchdog) change(apply func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	apply()
	w.last = time.Now()
}
