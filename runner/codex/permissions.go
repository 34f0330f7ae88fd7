package codex

import (
	"cmp"
	"encoding/json"

	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/duplex"
)

const methodNotFound = -32601

// threadAccess is the part of [threadParams] that sets what the agent may do.
type threadAccess struct {
	Sandbox        string `json:"sandbox"`
	ApprovalPolicy string `json:"approvalPolicy"`
	// Reviewer is named because the user's config may leave approvals to a model.
	Reviewer string `json:"approvalsReviewer"`
}

// accessConfig is the part of [threadConfig] that keeps other config from widening the sandbox.
type accessConfig struct {
	WritableRoots []string `json:"sandbox_workspace_write.writable_roots"`
	Network       bool     `json:"sandbox_workspace_write.network_access"`
}

func access(spec runner.Spec) (threadAccess, accessConfig) {
	sandbox := "read-only"
	switch spec.Access {
	case profiles.Workspace:
		sandbox = "workspace-write"
	case profiles.Full:
		sandbox = "danger-full-access"
	}
	return threadAccess{Sandbox: sandbox, ApprovalPolicy: "on-request", Reviewer: "user"}, accessConfig{WritableRoots: []string{}}
}

// approval holds the parameters of any request from Codex. Each method uses a few of the fields.
type approval struct {
	ItemID, Reason, Command string
	NetworkApprovalContext  struct{ Host string }
	Permissions             json.RawMessage
	Questions               []duplex.Question
}

func (a *agent) serve(id json.RawMessage, method string, params json.RawMessage) {
	switch r := duplex.Decode[approval](params); method {
	case "item/commandExecution/requestApproval":
		action := runner.Action{Kind: runner.ActionCommand, Tool: shellTool, Text: r.Command, Reason: r.Reason}
		if host := r.NetworkApprovalContext.Host; host != "" {
			action.Kind, action.Text = runner.ActionNetwork, host
		}
		a.permit(id, action, verdict{"accept"}, verdict{"decline"})
	case "item/fileChange/requestApproval":
		action := runner.Action{Kind: runner.ActionWrite, Tool: patchTool, Paths: a.turn.changes[r.ItemID], Reason: r.Reason}
		if len(action.Paths) == 0 {
			action.Kind, action.Text = runner.ActionOther, string(params) // no paths must not pass for no harm
		}
		a.permit(id, action, verdict{"accept"}, verdict{"decline"})
	case "item/permissions/requestApproval":
		action := runner.Action{Kind: runner.ActionOther, Tool: "request_permissions", Text: string(r.Permissions), Reason: r.Reason}
		a.permit(id, action, grant{r.Permissions}, grant{json.RawMessage("{}")})
	case "item/tool/requestUserInput":
		a.conn.Ask(string(id), duplex.Questions("request_user_input", r.Questions), func(decision runner.Decision) {
			a.conn.Send(outgoing{ID: id, Result: answersTo(r.Questions, decision)})
		})
	default:
		a.conn.Send(outgoing{ID: id, Error: &rpcError{Code: methodNotFound, Message: method + " is not supported"}})
	}
}

type verdict struct {
	Decision string `json:"decision"`
}

type grant struct {
	Permissions json.RawMessage `json:"permissions"`
}

// permit answers a request with yes or no.
func (a *agent) permit(id json.RawMessage, action runner.Action, yes, no any) {
	if a.spec.Access == profiles.Full {
		a.conn.Send(outgoing{ID: id, Result: yes})
		return
	}
	a.conn.Ask(string(id), action, func(decision runner.Decision) {
		switch {
		case decision.Allow:
			a.conn.Send(outgoing{ID: id, Result: yes})
		case decision.Message == "":
			a.conn.Send(outgoing{ID: id, Result: no})
		default:
			// A refusal has no place for a reason, so that joins the turn first.
			reason := &addition{text: "Your last request was refused: " + decision.Message}
			a.steer(reason, func(json.RawMessage, error) { a.conn.Send(outgoing{ID: id, Result: no}) })
		}
	})
}

// answered is the shape of both the whole reply to questions and the reply to each.
type answered[T any] struct {
	Answers T `json:"answers"`
}

func answersTo(questions []duplex.Question, decision runner.Decision) answered[map[string]answered[[]string]] {
	answers := map[string]answered[[]string]{}
	for _, q := range questions {
		answers[q.ID] = answered[[]string]{[]string{cmp.Or(decision.Message, "No answer was given.")}}
	}
	return answered[map[string]answered[[]string]]{answers}
}
