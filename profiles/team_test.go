package profiles_test

import (
	"reflect"
	"strings"
	"testing"

	"deputy/profiles"
)

// crew has five lines.
const crew = "apiVersion: jeju/v1alpha1\nkind: AgentTeam\nmetadata: {name: crew}\nlead: {agent: m.yaml}\nworkers:\n"

func TestTeamDefaultsAndMembers(t *testing.T) {
	d, _ := compile(t, crew+"  a: {agent: m.yaml, maxTasks: 2}\n  b: {agent: scout, agentKind: codex}\n  c: {agent: r.md}\nruntime: {maxRounds: 0, maxRetriesPerTask: 0}\n",
		"agents/m.yaml", manifest("m", ""), "agents/r.md", "---\nid: r\ndescription: Reads.\n---\nRead.\n")
	if d.Problems != nil || d.Warnings != nil {
		t.Fatal(shown(d.Problems), shown(d.Warnings))
	}
	if want := (profiles.TeamRules{MaxRounds: 3, MaxTasks: 10, MaxParallel: 3, MaxEmptyRounds: 1}); !reflect.DeepEqual(d.Team.Rules, want) {
		t.Errorf("rules: %+v", d.Team.Rules)
	}
	a, b, c := d.Team.Workers["a"], d.Team.Workers["b"], d.Team.Workers["c"]
	if a.MaxTasks != 2 || a.Profile.Agent == nil || b.MaxTasks != 10 || b.Profile != nil || b.Role != "scout" || b.AgentKind != "codex" || c.Profile.Instructions != "Read." {
		t.Errorf("workers: %+v", d.Team.Workers)
	}
}

func TestTeamProblems(t *testing.T) {
	const sound = crew + "  a: {agent: m.yaml}\n"
	for text, want := range map[string]string{
		strings.Replace(sound, "lead: {", "lead: {synthesisAgent: m.yaml, ", 1): "a.yaml:4: lead.synthesisAgent: this is no longer supported; declare that agent as a worker",
		strings.Replace(sound, "v1alpha1", "v2", 1):                             "a.yaml:1: a team starts with",
		strings.Replace(sound, "crew", "9", 1):                                  "a.yaml:3: metadata.name:",
		strings.Replace(sound, "{agent: m.yaml}", "{}", 1):                      "a.yaml:4: lead.agent: this is required",
		crew:                                               "a.yaml:5: workers: this is required",
		crew + "  a b: {agent: m.yaml}\n":                  `a.yaml:6: workers: "a b" cannot be`,
		crew + "  a: {agent: gone.yaml}\n":                 "a.yaml:6: workers.a.agent:",
		crew + "  a: {agent: a.yaml}\n":                    "a.yaml:2: kind: expected Agent",
		crew + "  a: {agent: bad.yaml}\n":                  "bad.yaml:7:",
		crew + "  a: {agent: m.yaml, maxTask: 1}\n":        "maxTasks",
		sound + "runtime: {topology: mesh}\n":              "lead_worker",
		sound + "runtime: {maxParallel: -1}\n":             "a.yaml:7: runtime.maxParallel",
		sound + "requireVerifier: true\n":                  "a.yaml:7: requireVerifier: this belongs under verification",
		sound + "output: {dir: m.yaml/runs}\n":             "a.yaml:7: output.dir:",
		sound + "verification:\n  requireVerifier: true\n": "a.yaml:8: verification.requireVerifier: this needs a worker named verifier",
	} {
		d, _ := compile(t, text, "agents/m.yaml", manifest("m", ""), "agents/bad.yaml", manifest("bad", "permissions: {access: all}\n"))
		if got := shown(d.Problems); d.Team != nil || !strings.Contains(got, want) {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}
