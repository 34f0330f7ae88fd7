package codex

import (
	"deputy/runner"
	"deputy/runner/duplex"
)

// usage follows a thread's running total, which Codex tells after a call's
// tools have run. A new thread also tells each call's tokens as the call ends.
type usage struct {
	meter duplex.Meter
	// live is set from the first turn on. A total before that is the one restored with the thread.
	live bool
	last tokens
}

type tokens struct{ InputTokens, CachedInputTokens, OutputTokens int64 }

func (t tokens) usage() runner.Usage {
	return runner.Usage{InputTokens: t.InputTokens, CachedTokens: t.CachedInputTokens, OutputTokens: t.OutputTokens}
}

func (u *usage) called(call tokens) { u.meter.Reach(u.meter.Counted.Plus(call.usage())) }

func (u *usage) totalled(total tokens, spent runner.Usage) {
	switch {
	case !u.live:
		u.meter.Resume(total.usage(), spent)
	case total.InputTokens < u.last.InputTokens:
		// Codex starts its count again when the context window overflows.
		u.meter.Counted = total.usage().Plausible()
	default:
		u.meter.Reach(total.usage())
	}
	u.last = total
}
