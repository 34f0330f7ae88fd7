package suggest

import "testing"

func TestUnknown(t *testing.T) {
	known := []string{"model", "agent_kind", "cwd"}
	for name, want := range map[string]string{
		"mdoel":     `unknown key "mdoel"; did you mean "model"?`,
		"AgentKind": `unknown key "AgentKind"; did you mean "agent_kind"?`,
		"agent":     `unknown key "agent"; did you mean "agent_kind"?`,
		"id":        `unknown key "id"; use one of model, agent_kind, cwd`,
	} {
		if got := Unknown("key", name, known); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
