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

func (a *agent) serve(e event) {
	switch {
	case e.Method == "setStatus" && e.StatusKey == "deputy":
		a.version = e.StatusText
	case e.Method == "input":
		a.decide(e.ID, duplex.Decode[request]([]byte(e.Placeholder)), func(v verdict) {
			value, _ := json.Marshal(v) // strings always encode
			a.conn.Send(struct {
				Type  string `json:"type"`
				ID    string `json:"id"`
				Value string `json:"value"`
			}{"extension_ui_response", e.ID, string(value)})
		})
	}
}

func (a *agent) decide(id string, r request, answer func(verdict)) {
	action := runner.Action{Kind: r.Kind, Tool: r.Tool}
	switch r.Kind {
	case hint:
		v := verdict{Allow: true}
		if a.shell != nil {
			v.Message = a.shell.Hint(r.Text)
		}
		answer(v)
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
		v := verdict{Allow: decision.Allow, Message: decision.Message}
		if len(decision.Paths) > 0 {
			v.Path = decision.Paths[0]
		}
		if v.Allow && r.Kind == runner.ActionCommand && a.shell != nil {
			if done, err := a.shell.Expect(r.Text, decision.Opened); err != nil {
				v = verdict{Message: "The command could not start: " + err.Error()}
			} else {
				a.commands[r.Call] = append(a.commands[r.Call], done)
			}
		}
		answer(v)
	})
}

func (a *agent) endCall(id string) {
	for _, done := range a.commands[id] {
		done()
	}
	delete(a.commands, id)
}
