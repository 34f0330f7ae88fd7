package runner

import (
	"context"
	"sync"
)

// Inbox keeps the promise of [Session.Steer] for an adapter. The zero value is shut.
type Inbox struct {
	mu sync.Mutex
	// turn is the context of the turn that takes messages, or nil.
	turn     context.Context
	messages []string
}

// Open takes messages for as long as turn lasts.
func (in *Inbox) Open(turn context.Context) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.turn = turn
}

// Shut takes no more messages, and drops those that are left.
func (in *Inbox) Shut() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.turn, in.messages = nil, nil
}

// Add keeps a message for the running turn, or returns [ErrNoTurn].
func (in *Inbox) Add(message string) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.turn == nil || in.turn.Err() != nil {
		return ErrNoTurn
	}
	in.messages = append(in.messages, message)
	return nil
}

// Collect empties the inbox. If that was empty and the turn is over, it shuts
// in the same step, so that no message can slip in between.
func (in *Inbox) Collect(over bool) (messages []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	messages, in.messages = in.messages, nil
	if over && len(messages) == 0 {
		in.turn = nil
	}
	return messages
}
