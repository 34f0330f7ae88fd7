package runnertest

import "testing"

// InProcess runs the checks of [Suite] that hold for an adapter with no program of its own.
func InProcess(t *testing.T, v Vendor) {
	checks := map[string]func(*Rig){
		"a prompt is not interpreted":          literalPrompts,
		"a long prompt arrives whole":          longPrompt,
		"resume after Close":                   v.resumeAfterClose,
		"resume in another folder":             resumeElsewhere,
		"an unknown conversation":              unknownConversation,
		"Close ends a background command":      backgroundCommand,
		"steer during a tool call":             steerDuringTool,
		"steer during the last model call":     steerDuringLastCall,
		"steer as turns end":                   steerAsTurnsEnd,
		"interrupt a command":                  interruptCommand,
		"interrupt a model call":               interruptModelCall,
		"interrupt a turn as it begins":        interruptAtOnce,
		"a budget stops a new conversation":    budget(false),
		"a budget stops a resumed one":         budget(true),
		"workspace access writes unasked":      workspaceAccess,
		"read-only access does not write":      readOnlyAccess,
		"full access asks nothing":             fullAccess,
		"a write outside is asked about":       writeOutside,
		"a command is allowed, then refused":   commandRequests,
		"a question is answered":               v.question,
		"an interrupt withdraws the request":   withdrawnRequest,
		"MCP servers are there, resumed or no": servers,
		"the model cannot be reached":          unreachable,
	}
	for name, failure := range v.failures() {
		checks["the model answers "+name] = failure.check
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(NewRig(t, v.Adapter))
		})
	}
}
