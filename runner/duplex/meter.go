package duplex

import "deputy/runner"

// roundingUSD is below any real price, and above the error in a sum of prices.
const roundingUSD = 1e-9

// Meter turns a runtime's running totals into usage events.
type Meter struct {
	Host runner.Host
	// Counted is the total up to which events have been emitted.
	Counted runner.Usage
}

// Resume starts from the total that a runtime restored with a conversation.
// That is less than was spent if the runtime was killed before it saved, and
// more if its last calls were never heard of; those are emitted now.
func (m *Meter) Resume(restored, spent runner.Usage) {
	restored = restored.Plausible()
	m.Counted = runner.Usage{
		InputTokens:  min(restored.InputTokens, spent.InputTokens),
		CachedTokens: min(restored.CachedTokens, spent.CachedTokens),
		OutputTokens: min(restored.OutputTokens, spent.OutputTokens),
		CostUSD:      new(min(restored.Cost(), spent.Cost())),
	}
	m.Reach(restored)
}

// Reach emits whatever part of total has not been counted, so totals may come twice or late.
func (m *Meter) Reach(total runner.Usage) {
	total = total.Plausible()
	more := runner.Usage{
		InputTokens:  max(total.InputTokens-m.Counted.InputTokens, 0),
		CachedTokens: max(total.CachedTokens-m.Counted.CachedTokens, 0),
		OutputTokens: max(total.OutputTokens-m.Counted.OutputTokens, 0),
	}
	if cost := total.Cost() - m.Counted.Cost(); cost > roundingUSD {
		more.CostUSD = &cost
	}
	if more != (runner.Usage{}) {
		m.Counted = m.Counted.Plus(more)
		m.Host.Emit(runner.Event{Kind: runner.EventUsage, Usage: &more})
	}
}
