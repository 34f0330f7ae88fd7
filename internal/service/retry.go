package service

import (
	"fmt"
	"time"

	"deputy/runner"
	"deputy/tasks"
)

const (
	// maxRetryDelay bounds the growing wait between retries. A reset time that the vendor gave is kept to in full.
	maxRetryDelay = 10 * time.Minute
	// A rate limit always passes, but often with no word of when, so it is waited out by time and not by count.
	maxRateLimitWait = 24 * time.Hour
)

// next decides what follows an attempt: the task's end, or another attempt, perhaps on its next fallback.
// A rate limit also pauses the vendor.
func (j *job) next(failure *runner.Error) (move tasks.Move, fallsBack bool) {
	move = moveFor(failure)
	if failure == nil {
		return move, false
	}
	limits, l := j.spec.Config.Limits, j.live
	retries, firstTried := 0, time.Now()
	for _, a := range j.round {
		if a.AgentKind == l.AgentKind && a.ErrorCode == move.ErrorCode {
			if retries++; retries == 1 {
				firstTried = a.StartedAt
			}
		}
	}
	delay := milliseconds(limits.RetryDelayMS)
	for range retries {
		delay = min(max(2*delay, time.Millisecond), maxRetryDelay)
	}
	again := move
	again.To, again.NotBefore = tasks.Queued, time.Now().Add(delay).Round(0)

	switch class := failure.Class; class {
	case interrupted, runner.Crashed:
		task, _ := j.DB.Task(l.ID) // if that fails, it counts as not at rest
		return afterCut(j.spec, restsAsIfResumable(task, j.plan.Adapter.Traits()), j.round, failure, time.Now()), false
	case runner.NoConversation:
		return moveFor(&runner.Error{Class: interrupted, Message: "it was cut off, and its saved conversation is gone; its work is kept, and a message reopens it"}), false
	case runner.RateLimit, runner.Quota, runner.Outage, runner.Connection:
		mayRetry := class != runner.Quota && retries < limits.Retries
		if class == runner.RateLimit {
			mayRetry = limits.Retries > 0 && time.Since(firstTried) < maxRateLimitWait
			if failure.RetryAt.After(time.Now()) {
				again.NotBefore = failure.RetryAt
			}
			if l.Pool == "" { // a worker has accounts of its own
				j.pause(l.AgentKind, again.NotBefore)
			}
		}
		// A lost connection is more often this machine's than the vendor's, so it is retried first.
		if len(l.fallback) > 0 && (class != runner.Connection || !mayRetry) {
			again.NotBefore = time.Now()
			again.ErrorMessage += fmt.Sprintf(" (going on with %s)", l.fallback[0])
			return again, true
		}
		if mayRetry {
			return again, false
		}
	}
	return move, false
}

// afterCut decides about a task whose process, or daemon, died at the given time.
func afterCut(sp spec, traits runner.Traits, round []tasks.Attempt, failure *runner.Error, at time.Time) tasks.Move {
	move := moveFor(failure)
	same := 0
	for _, a := range round {
		if a.ErrorCode == move.ErrorCode {
			same++
		}
	}
	allowed := sp.Config.Limits.Retries
	if failure.Class == runner.Crashed {
		allowed = min(allowed, 1) // a second crash is likely the task's own doing
	}
	switch {
	case !traits.Resumes && sp.writesInPlace():
		move.ErrorMessage += "; it writes in place and cannot resume, so it was not run again. Its work is kept, and a message reopens it"
	case same >= allowed:
		move.ErrorMessage += fmt.Sprintf("; after %d tries it was not run again. Its work is kept, and a message reopens it", same+1)
	default:
		move.To, move.NotBefore = tasks.Queued, at
	}
	return move
}
