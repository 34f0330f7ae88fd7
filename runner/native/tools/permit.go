package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"deputy/profiles"
	"deputy/runner"
)

// permit applies the definition's access, then its approval, then the host's policy.
func (b *Box) permit(ctx context.Context, t *tool, j job) (_ runner.Decision, denial Result) {
	agent, action := b.spec.Agent, j.action
	for _, capability := range t.capabilities {
		if agent.DeniesByLabel && capability != profiles.WorkspaceRead && capability != profiles.AgentRun {
			why := fmt.Sprintf("this agent is readOnly, and the tool needs %s. Do without it", capability)
			return runner.Decision{}, Result{Text: why, Failed: true, DeniedBy: runner.ByPolicy}
		}
	}
	action.Tool = t.Name
	action.MustAsk = agent.Approval != profiles.ApproveNever && !only(t.capabilities, profiles.WorkspaceRead)
	if j.declared && !action.MustAsk {
		return runner.Decision{Allow: true}, Result{}
	}
	decision := b.host.Permit(ctx, action)
	return decision, Result{Text: cmp.Or(decision.Message, "leave was refused. Do without it"), Failed: true, DeniedBy: runner.ByCaller}
}

// only reports whether there is no capability but those allowed.
func only(capabilities []profiles.Capability, allowed ...profiles.Capability) bool {
	return !slices.ContainsFunc(capabilities, func(c profiles.Capability) bool { return !slices.Contains(allowed, c) })
}

// labelledEffect trusts a definition's own word on its command or http tool.
func labelledEffect(defined profiles.Tool) Effect {
	return Effect{OnlyReads: only(defined.Capabilities, profiles.WorkspaceRead, profiles.NetworkRead)}
}
