package service

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"
)

// waker starts a turn in a caller's idle conversation.
type waker = func(ctx context.Context, notice string) error

const wakeTimeout = 30 * time.Second

// notifyOwner wakes the owner of a task that asked for it and is not waiting
// for it, once until that owner calls again. It must come before the change is
// announced, which ends any wait. The host takes the notice as its user's words, so it holds no child's text.
func (s *Service) notifyOwner(l *live, what string) {
	if !l.notify || l.wake == nil || s.notified[l.Owner] || s.closed || slices.Contains(s.changed.waiters(l.ID), l.Owner) {
		return
	}
	s.notified[l.Owner] = true
	id, owner, wake := l.ID, l.Owner, l.wake
	s.workers.Go(func() {
		// The notice is still owed when the daemon has begun to exit.
		ctx, cancel := context.WithTimeout(context.Background(), wakeTimeout)
		defer cancel()
		if err := wake(ctx, fmt.Sprintf("deputy: task %s %s. Call deputy's wait tool with no ids and timeout_ms 0 to see your tasks.", id, what)); err != nil {
			slog.Warn("a caller could not be woken", "task", id, "error", err)
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.notified, owner)
		}
	})
}
