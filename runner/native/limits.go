package native

import (
	"fmt"
	"hash/fnv"
	"math"
	"time"

	"deputy/runner/native/model"
	"deputy/runner/native/tools"
)

// tally counts a run: the work from a caller's message to an answer or a limit,
// across interrupts and restarts.
type tally struct {
	// Step is the number of the conversation's last step. It alone outlasts a run.
	Step  int `json:"step,omitempty"`
	Steps int `json:"steps,omitempty"`
	// ToolCalls counts only those that succeeded.
	ToolCalls   int  `json:"tool_calls,omitempty"`
	ModelErrors int  `json:"model_errors,omitempty"`
	ToolErrors  int  `json:"tool_errors,omitempty"`
	Denials     int  `json:"denials,omitempty"`
	Streak      int  `json:"streak,omitempty"`
	Ended       bool `json:"ended,omitempty"`
}

func (t *tally) count(result tools.Result) {
	switch {
	case result.DeniedBy != "":
		t.Denials++
	case result.Failed:
		t.ToolErrors, t.Streak = t.ToolErrors+1, t.Streak+1
	default:
		t.ToolCalls, t.Streak = t.ToolCalls+1, 0
	}
}

// limitReached says why no further step may be taken, or returns "".
func (s *session) limitReached() string {
	limits, t := s.spec.Agent.Limits, s.talk.tally
	switch {
	case s.answerOnly:
	case limits.MaxSteps > 0 && t.Steps >= limits.MaxSteps:
		return fmt.Sprintf("the agent took its %d steps (maxSteps) without an answer", limits.MaxSteps)
	case limits.MaxConsecutiveErrors > 0 && t.Streak >= limits.MaxConsecutiveErrors:
		return fmt.Sprintf("the agent made %d errors in a row (maxConsecutiveErrors)", t.Streak)
	case limits.MaxSteps == 0 && s.rut.repeats >= maxRepeats:
		return fmt.Sprintf("the agent made the same calls with the same results %d times in a row", maxRepeats)
	}
	return ""
}

func (s *session) toolCallsLeft() int {
	if limit := s.spec.Agent.Limits.MaxToolCalls; limit > 0 {
		return limit - s.talk.tally.ToolCalls
	}
	return math.MaxInt
}

const (
	maxRepeats = 12
	// shortestWait is how long a step's tools must take for its repeats to count as waiting for something.
	shortestWait = 5 * time.Second
)

// rut counts how often in a row a step has been the same. It stops an agent that has no limit on steps.
type rut struct {
	last    uint64
	repeats int
}

func (r *rut) note(calls []model.Call, results []tools.Result, took time.Duration) {
	hash := fnv.New64a()
	for i, call := range calls {
		fmt.Fprint(hash, call.Function.Name, call.Function.Arguments, results[i].Text)
	}
	if hash.Sum64() != r.last || took >= shortestWait {
		*r = rut{last: hash.Sum64()}
	}
	r.repeats++
}
