package pi

import (
	"encoding/json"
	"time"

	"deputy/runner"
	"deputy/runner/duplex"
)

// How often, and after how long a sleep at most, pi may repeat a failed model call.
const (
	maxRetries  = 2
	longestWait = 5 * time.Second
)

// turn is one turn of ours. That is several of pi's runs when a message comes
// too late to join the one that is running.
type turn struct {
	// unread counts the messages that are not yet in the conversation.
	unread  int
	halting bool
	said    string
	// lastCall is how the newest model call failed, which a retry may still mend.
	lastCall, failure *runner.Error
}

// Begin implements [duplex.Dialect].
func (a *agent) Begin(prompt string) {
	a.turn = turn{}
	a.Add(prompt)
}

// Add implements [duplex.Dialect].
func (a *agent) Add(message string) {
	a.turn.unread++
	a.say(message)
}

// say starts a run, or joins the one in progress. The extension takes the space off again.
func (a *agent) say(message string) {
	a.send(command{Type: "prompt", Message: " " + message, StreamingBehavior: "steer"}, func(result json.RawMessage, err error) {
		if err != nil {
			a.turn.fail(explain(err.Error()))
			return
		}
		switch duplex.Decode[struct{ Disposition string }](result).Disposition {
		case "started":
			a.busy = true
		case "handled": // no run follows
			a.turn.fail(&runner.Error{Class: runner.Failed, Message: "pi took the message for a command of its own"})
		}
		if a.turn.halting {
			a.abort() // the first one came before there was anything to stop
		}
	})
}

// Outcome implements [duplex.Dialect].
func (a *agent) Outcome() (bool, error) {
	if a.turn.failure != nil {
		return true, a.turn.failure
	}
	return a.idle() && a.turn.unread <= 0, nil
}

func (a *agent) idle() bool { return a.pending == 0 && !a.busy }

// Halt implements [duplex.Dialect].
func (a *agent) Halt() func() bool {
	a.turn.halting = true
	a.abort()
	return a.idle
}

func (a *agent) abort() {
	a.send(command{Type: "clear_queue"}, nil)
	a.send(command{Type: "abort"}, nil)
}

// Answer implements [duplex.Dialect].
func (a *agent) Answer() string { return a.turn.said }

// settled ends one of pi's runs.
func (a *agent) settled(aborted bool) {
	a.busy = false
	switch t := &a.turn; {
	case t.halting:
	case aborted:
		t.fail(&runner.Error{Class: runner.Failed, Message: "pi stopped before the end of its turn"})
	case t.lastCall != nil:
		t.fail(t.lastCall)
	case t.unread > 0:
		// A message that was queued as the run ended would wait for the next.
		a.send(command{Type: "clear_queue"}, func(result json.RawMessage, _ error) {
			for _, message := range duplex.Decode[struct{ Steering []string }](result).Steering {
				a.say(message)
			}
		})
	}
}

// retrying lets a quick retry go ahead if it may help, and otherwise fails the turn.
func (a *agent) retrying(attempt int, delay time.Duration, cause string) {
	failure := explain(cause)
	if failure.Class == runner.RateLimit || failure.Class == runner.Quota || attempt > maxRetries || delay > longestWait {
		a.turn.fail(failure)
		return
	}
	a.conn.Notice("%s; trying again", failure.Message)
}

func explain(cause string) *runner.Error {
	failure := &runner.Error{Class: runner.ClassOfFailure(0, cause), Message: "pi: " + cause}
	if failure.Class == runner.Auth {
		failure.Message += "; run `pi` and type /login, or correct the provider's API key"
	}
	return failure
}

// fail keeps the first failure, since later ones follow from it.
func (t *turn) fail(failure *runner.Error) {
	if t.failure == nil {
		t.failure = failure
	}
}
