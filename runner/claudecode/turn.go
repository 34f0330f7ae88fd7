package claudecode

import (
	"encoding/json"
	"strings"

	"github.com/google/uuid"

	"deputy/runner"
)

// turn is one turn of ours. That is several of Claude Code's when a message
// comes too late to join the one that is running.
type turn struct {
	// open holds the ids of the messages that Claude Code has not done with,
	// and unread those of the added messages that it has not yet started on.
	open, unread map[string]bool
	succeeded    bool
	failure      *runner.Error
	answer       answer
	// errorKind names a failed model call, and is told before the result that it explains.
	errorKind string
}

// Begin implements [duplex.Dialect].
func (a *agent) Begin(prompt string) {
	a.turn = turn{open: map[string]bool{}, unread: map[string]bool{}}
	a.say(prompt)
}

// Add implements [duplex.Dialect].
func (a *agent) Add(message string) {
	a.turn.succeeded = false
	a.turn.unread[a.say(message)] = true
}

func (a *agent) say(text string) (id string) {
	type body struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	id = uuid.NewString()
	a.turn.open[id] = true
	a.conn.Send(struct {
		Type    string `json:"type"`
		UUID    string `json:"uuid"`
		Message body   `json:"message"`
		// ClientComposed keeps a leading /command from running and an @path from being read.
		ClientComposed bool `json:"client_composed"`
	}{"user", id, body{"user", text}, true})
	return id
}

// Outcome implements [duplex.Dialect].
func (a *agent) Outcome() (bool, error) {
	if a.turn.failure != nil {
		return true, a.turn.failure
	}
	return a.turn.succeeded, nil
}

// Halt implements [duplex.Dialect].
func (a *agent) Halt() func() bool {
	heard := false
	a.call(request{Subtype: "interrupt", CancelQueued: true}, func(json.RawMessage, error) { heard = true })
	return func() bool { return heard && len(a.turn.open) == 0 }
}

// Answer implements [duplex.Dialect].
func (a *agent) Answer() string { return a.turn.answer.text }

// track follows a message through Claude Code's queue.
func (t *turn) track(id, state string) {
	switch state {
	case "started":
		delete(t.unread, id)
	case "completed":
		delete(t.open, id)
	case "cancelled", "discarded", "refused":
		if t.open[id] {
			t.fail(&runner.Error{Class: runner.Failed, Message: "Claude Code " + state + " a message"})
		}
		delete(t.open, id)
	}
}

// result ends one of Claude Code's turns.
type result struct {
	Result string
	// IsError is what counts: after a failed model call the subtype is still success.
	IsError        bool `json:"is_error"`
	Errors         []string
	TerminalReason string                `json:"terminal_reason"`
	APIErrorStatus int                   `json:"api_error_status"`
	TotalCostUSD   float64               `json:"total_cost_usd"`
	ModelUsage     map[string]modelUsage `json:"modelUsage"`
}

// stoppedShort reports a turn that a hook or an interrupt ended before the model had answered, which is no error to Claude Code.
func (r result) stoppedShort() bool {
	return r.TerminalReason == "hook_stopped" || r.TerminalReason == "tool_deferred" || strings.HasPrefix(r.TerminalReason, "aborted_")
}

func (a *agent) conclude(r result, subtype string) {
	t := &a.turn
	if r.IsError || subtype != "success" || r.stoppedShort() {
		t.fail(a.failureOf(r, subtype))
		return
	}
	t.answer.conclude(r.Result)
	t.succeeded, t.errorKind = len(t.unread) == 0, ""
}

// fail keeps the first failure, since later ones follow from it.
func (t *turn) fail(failure *runner.Error) {
	if t.failure == nil {
		t.failure = failure
	}
}
