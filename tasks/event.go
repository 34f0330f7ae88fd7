package tasks

import (
	"time"

	"deputy/runner"
)

// The kinds of event that deputy adds to those of the adapters.
const (
	// EventStatus has the new status in Text.
	EventStatus runner.EventKind = "status"
	// EventMessage has a caller's message in Text.
	EventMessage runner.EventKind = "message"
	// EventRequest describes a request, and EventDecision its answer; both have its id in CallID.
	EventRequest  runner.EventKind = "request"
	EventDecision runner.EventKind = "decision"
	// EventCheck has a check's command in Tool and its output in Text.
	EventCheck runner.EventKind = "check"
)

// Event is one entry of a task's log.
type Event struct {
	// Sequence orders all events of all tasks.
	Sequence int64     `json:"sequence"`
	At       time.Time `json:"at"`
	runner.Event
}

// Check is the outcome of one of a task's check commands.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	// FailedBefore is set on a failed check when it is known whether it also fails without the child's changes.
	FailedBefore *bool `json:"failed_before,omitempty"`
}
