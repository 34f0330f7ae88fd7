package attempt

import (
	"context"

	"deputy/runner"
)

// Delegate implements [runner.Delegator] for a supervisor that does.
func (a *Attempt) Delegate(ctx context.Context, call runner.Delegation) (runner.Child, error) {
	delegator, ok := a.supervisor.(runner.Delegator)
	if !ok {
		return runner.Child{}, &runner.Error{Class: runner.Failed, Message: "no child task can be started here"}
	}
	call.Objective = a.redact.Replace(call.Objective)
	return delegator.Delegate(ctx, call)
}
