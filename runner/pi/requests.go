package pi

import (
	"encoding/json"

	"deputy/runner"
	"deputy/runner/duplex"
)

// request comes from the extension, in the placeholder of a text dialog.
type request struct {
	Call, Tool string
	// Kind is an action's, or hint.
	Kind    runner.ActionKind
	Text    string
	Options []struct{ Label, Description string }
}

// hint asks what to add to the output of a failed command.
const hint runner.ActionKind = "hint"

// verdict answers a request. Path is the real one of an allowed file.
type verdict struct {
	Allow   bool   `json:"allow"`
	Message string `json:"message"`
	Path    string `json:"path,omitempty"`
}

// dialogAnswer ends a dialog, for which pi waits without limit.
type dialogAnswer struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	Value     string `json:"value,omitempty"`
	Cancelled bool   `json:"cancelled,omitempty"`
}

func (a *agent) serve(e event) {
	answer := dialogAnswer{Type: "extension_ui_response", ID: e.ID}
	switch {
	case e.Method == "setStatus" && e.StatusKey == "deputy":
		a.version = e.StatusText
	case e.Method == "input" && e.Title == "deputy":
		a.decide(e.ID, duplex.Decode[request]([]byte(e.Placeholder)), func(v verdict) {
			value, _ := json.Marshal(v) // strings always encode
			answer.Value = string(value)
			a.conn.Send(answer)
		})
	case e.Method == "input", e.Method == "select", e.Method == "confirm", e.Method == "editor":
		answer.Cancelled = true
		a.conn.Send(answer)
	}
}

func (a *agent) decide(id string, r request, answer func(verdict)) {
	action := runner.Action{Kind: r.Kind, Tool: r.Tool}
	switch r.Kind {
	case hint:
		answer(verdict{Allow: true, Message: a.commands.Hint(r.Text)})
		return
	case runner.ActionRead, runner.ActionWrite:
		action.Paths = []string{r.Text}
	case runner.ActionCommand:
		action.Text = r.Text
	case runner.ActionQuestion:
		action = duplex.Questions(r.Tool, []duplex.Question{{Question: r.Text, Options: r.Options}})
	default:
		answer(verdict{Message: "The request was too long to read."})
		return
	}
	a.conn.Ask(id, action, func(decision runner.Decision) {
		if r.Kind == runner.ActionCommand {
			decision = a.commands.Begin(r.Call, r.Text, decision)
		}
		v := verdict{Allow: decision.Allow, Message: decision.Message}
		if len(decision.Paths) > 0 {
			v.Path = decision.Paths[0]
		}
		answer(v)
	})
}
