package runner

import (
	"fmt"
	"time"

	"deputy/runner/proc"
)

// Class says why a runtime failed, and so what may help.
type Class string

// The classes of failure.
const (
	// NotInstalled: the program is missing or too old.
	NotInstalled Class = "not_installed"
	// Auth: signed out, or the key was refused.
	Auth Class = "auth"
	// RateLimit: too many requests, or a subscription's window is used up. It passes with time.
	RateLimit Class = "rate_limit"
	// Quota: the account has no credit left. It does not pass with time.
	Quota Class = "quota"
	// Outage: the model's service is failing or overloaded.
	Outage Class = "outage"
	// Connection: the model's service could not be reached.
	Connection Class = "connection"
	// Crashed: the process ended before its turn did.
	Crashed Class = "crashed"
	// NoConversation: the conversation to resume was not found.
	NoConversation Class = "no_conversation"
	// OverBudget: the budget is used up.
	OverBudget Class = "budget_exceeded"
	// LimitReached: the agent used up its steps or its errors in a row, or outgrew the model's window.
	LimitReached Class = "limit_reached"
	// Failed: the runtime reported any other failure.
	Failed Class = "agent_failed"
)

// Error is a runtime's failure. Message names the cause and, where there is one, the fix.
type Error struct {
	Class   Class
	Message string
	// RetryAt is when a rate limit resets, if the runtime said.
	RetryAt time.Time
	// Dropped says that the turn's messages were too long for the model and were
	// taken out of the conversation again, so that they must not be given once more.
	Dropped bool
}

func (e *Error) Error() string { return e.Message }

// Exited describes a program that ended when it should not have, with the end
// of its stderr. One that a signal ended has [Crashed]; one that chose to exit
// has [Failed], since it would do so again. Exited ends the process if it still runs.
func Exited(program string, p *proc.Process) *Error {
	p.End()
	exit := p.Exit()
	failure := &Error{Class: Failed, Message: fmt.Sprintf("%s ended with %s", program, exit)}
	if exit.Signalled() {
		failure.Class = Crashed
	}
	if tail := p.Stderr(); tail != "" {
		failure.Message += ": " + tail
	}
	return failure
}
