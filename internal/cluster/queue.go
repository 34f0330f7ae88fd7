package cluster

import (
	"context"
	"sync"
	"time"
)

// Queue hands values to one taker in order, and never makes the giver wait.
type Queue[T any] struct {
	mu     sync.Mutex
	values []T
	filled chan struct{}
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{filled: make(chan struct{}, 1)} }

// Put adds a value.
func (q *Queue[T]) Put(value T) {
	q.mu.Lock()
	q.values = append(q.values, value)
	q.mu.Unlock()
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// Take waits for the next value. It reports false once ctx has ended.
func (q *Queue[T]) Take(ctx context.Context) (value T, ok bool) {
	for ctx.Err() == nil {
		q.mu.Lock()
		if ok = len(q.values) > 0; ok {
			value, q.values[0], q.values = q.values[0], value, q.values[1:]
		}
		q.mu.Unlock()
		if ok {
			return value, true
		}
		select {
		case <-q.filled:
		case <-ctx.Done():
		}
	}
	return value, false
}

// Insist calls try, with growing pauses, until it reports that it is done. It reports false if ctx ends first.
func Insist(ctx context.Context, try func() (done bool)) bool {
	const first, longest = 50 * time.Millisecond, 10 * time.Second
	for pause := first; ctx.Err() == nil; pause = min(2*pause, longest) {
		began := time.Now()
		if try() {
			return true
		}
		if time.Since(began) > 6*longest { // it had been working
			pause = first
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return false
}
