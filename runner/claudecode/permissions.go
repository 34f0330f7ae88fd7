package claudecode

import (
	"cmp"
	"encoding/json"

	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/duplex"
)

// permissionFlags always name a mode, since the user's settings may name a wider one.
// Full access is no mode: bypassPermissions is refused to root, so [agent.permit] says yes instead.
func permissionFlags(spec runner.Spec) []string {
	mode := "manual"
	if spec.Access == profiles.Workspace || spec.Access == profiles.Full {
		mode = "acceptEdits"
	}
	return []string{"--permission-mode=" + mode, "--permission-prompt-tool=stdio"}
}

// rules are added to the user's own, and a denial outranks any allowance.
type rules struct {
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny"`
}

func permissionRules(spec runner.Spec) rules {
	// These would change the mode or the workspace.
	r := rules{Deny: []string{"EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree"}}
	if spec.Access != profiles.Workspace && spec.Access != profiles.Full {
		r.Deny = append(r.Deny, "Edit", "Write", "NotebookEdit")
	}
	for _, server := range spec.Servers {
		r.Allow = append(r.Allow, "mcp__"+server.Name)
	}
	return r
}

// incoming is a control request from Claude Code.
type incoming struct {
	Subtype  string
	ToolName string `json:"tool_name"`
	Input    json.RawMessage
}

// verdict answers can_use_tool.
type verdict struct {
	Behavior     string                     `json:"behavior"`
	UpdatedInput map[string]json.RawMessage `json:"updatedInput,omitzero"`
	Message      string                     `json:"message,omitempty"`
}

func (a *agent) serve(id string, r incoming) {
	if r.Subtype != "can_use_tool" {
		a.respond(response[any]{Subtype: "error", RequestID: id, Error: r.Subtype + " is not supported"})
		return
	}
	a.permit(id, r.action(), func(decision runner.Decision) {
		a.respond(response[any]{Subtype: "success", RequestID: id, Response: r.verdict(decision)})
	})
}

func (a *agent) permit(id string, action runner.Action, answer func(runner.Decision)) {
	if a.spec.Access == profiles.Full && action.Kind != runner.ActionQuestion {
		answer(runner.Decision{Allow: true})
		return
	}
	a.conn.Ask(id, action, answer)
}

func (r incoming) action() runner.Action {
	switch in := duplex.Decode[toolInput](r.Input); r.ToolName {
	case "Edit", "Write", "NotebookEdit":
		return runner.Action{Kind: runner.ActionWrite, Tool: r.ToolName, Paths: []string{in.path()}}
	case "Bash":
		return runner.Action{Kind: runner.ActionCommand, Tool: r.ToolName, Text: in.Command, Reason: in.Description}
	case "WebFetch", "WebSearch":
		return runner.Action{Kind: runner.ActionNetwork, Tool: r.ToolName, Text: cmp.Or(in.URL, in.Query)}
	case "AskUserQuestion":
		return duplex.Questions(r.ToolName, in.Questions)
	}
	return runner.Action{Kind: runner.ActionOther, Tool: r.ToolName, Text: string(r.Input)}
}

func (r incoming) verdict(decision runner.Decision) verdict {
	if !decision.Allow {
		return verdict{Behavior: "deny", Message: cmp.Or(decision.Message, "This was not allowed.")}
	}
	input := duplex.Decode[map[string]json.RawMessage](r.Input)
	if r.ToolName == "AskUserQuestion" && input != nil {
		answers := map[string]string{}
		for _, q := range duplex.Decode[toolInput](r.Input).Questions {
			answers[q.Question] = decision.Message
		}
		input["answers"], _ = json.Marshal(answers) // strings always encode
	}
	return verdict{Behavior: "allow", UpdatedInput: input}
}
