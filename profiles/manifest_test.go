package profiles_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"deputy/profiles"
)

const manifestHead = `apiVersion: jeju/v1alpha1
kind: Agent
metadata: {name: %s}
instructions: {system: ../prompt.md}
workspace: {path: ../work}
`

const mockModels = "models: {providers: {main: {type: mock, model: m}}}\n"

// manifest has six lines before more.
func manifest(name, more string) string { return fmt.Sprintf(manifestHead, name) + mockModels + more }

// compile reads b/agents/a.yaml among files. Paths in the definition start with the folder that it returns.
func compile(t testing.TB, text string, files ...string) (profiles.Definition, string) {
	all := map[string]string{"b/agents/a.yaml": text, "b/prompt.md": "Be {{brief}}.\r\n"}
	for i := 0; i < len(files); i += 2 {
		all["b/"+files[i]] = files[i+1]
	}
	dir := profiles.RealPath(newScopes(t, all).path("b"))
	return profiles.NewReader("", "").ReadFile(filepath.Join(dir, "agents/a.yaml")), dir
}

func shown(remarks []profiles.Problem) string {
	var lines []string
	for _, p := range remarks {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", filepath.Base(p.File), p.Line, p.Message))
	}
	return strings.Join(lines, "\n")
}

func same(t *testing.T, got any, dir, want string) {
	t.Helper()
	if got := strings.ReplaceAll(asJSON(t, got), dir, "B"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestManifestDefaults(t *testing.T) {
	d, dir := compile(t, manifest("a", "runtime: {limits: {maxSteps: 0, maxToolCalls: 0}}"))
	same(t, d.Agent, dir, `{"name":"a","dir":"B/agents","providers":{"main":{"type":"mock","model":"m","context_window":128000,"timeout_ms":120000}},"provider":"main",`+
		`"limits":{"max_steps":20,"max_tool_calls":50,"max_consecutive_errors":3},"compression_threshold":0.8,"recent_token_budget":20000,"workspace":"B/work","approval":"onRequest"}`)
	same(t, []any{d.Settings, d.AgentKind, d.Instructions, d.Format}, dir, `[{"timeout_ms":900000,"access":"workspace"},"native","Be {{brief}}.\n","jeju"]`)

	d, dir = compile(t, manifest("a", "runtime: {limits: {maxSteps: -1, maxDurationSec: -1, maxToolCalls: -1, maxConsecutiveErrors: -1}}\npermissions: {access: full}"))
	same(t, []any{d.Agent.Limits, d.Settings}, dir, `[{},{"timeout_ms":0,"access":"workspace"}]`)
}

func TestManifestInFull(t *testing.T) {
	d, dir := compile(t, fmt.Sprintf(manifestHead, "a")+`models:
  providers:
    main: {preset: deepseek, model: "${MODEL}", temperature: 0, thinking: {effort: high}, timeoutSec: 5}
runtime: {limits: {maxDurationSec: 7}}
permissions: {access: readOnly, approval: never}
output: {name: out, schema: {type: object}}
tools:
  - read
  - {name: sh, uses: "builtin:shell", command: {timeoutSec: 2}}
  - name: log
    uses: command
    capabilities: [workspaceRead]
    input: {schema: ../in.json}
    command: {run: git, args: [origin/main, "src/{{f}}", ./..., ../prompt.md, lib/x.py]}
  - {name: post, uses: http, http: {method: post, url: "https://example.com/q", body: {json: {q: "{{q}}", n: 1}}}}
  - {name: ask, uses: agent, capabilities: [command], agent: {manifest: child.yaml}}
skills: {dirs: [../skills, ../more], active: [one]}
evaluate:
  enabled: true
  evaluators: [{name: judge, uses: llm, prompt: ../prompt.md}, {name: zero, uses: llm, prompt: ../prompt.md, threshold: 0}]
`, "in.json", `{"type":"object"}`, "agents/lib/x.py", "", "agents/child.yaml", manifest("child", ""),
		"skills/one/SKILL.md", "---\nname: one\ndescription: old\n---\nOld", "skills/two/SKILL.md", "---\nname: two\ndescription: d\n---\nUnused",
		"more/one/SKILL.md", "\ufeff---\r\nname: one\r\ndescription: Use when: new\r\nallowed-tools: read log\r\nmetadata: {version: 1}\r\n---\r\nNew\r\n")
	if d.Problems != nil || d.Warnings != nil {
		t.Fatal(shown(d.Problems), shown(d.Warnings))
	}
	same(t, d.Settings, dir, `{"timeout_ms":7000,"access":"read-only","output_schema":{"type":"object"}}`)
	same(t, d.Agent.Providers["main"], dir, `{"type":"openai_compatible","preset":"deepseek","base_url":"https://api.deepseek.com","model":"${MODEL}",`+
		`"key_env":"DEEPSEEK_API_KEY","temperature":0,"thinking":"disabled","effort":"high","context_window":128000,"timeout_ms":5000}`)
	same(t, d.Agent.Tools[:4], dir, `[{"name":"read","uses":"builtin:read","capabilities":["workspaceRead"]},`+
		`{"name":"shell","uses":"builtin:shell","capabilities":["command"],"timeout_ms":2000},`+
		`{"name":"log","uses":"command","schema":{"type":"object"},"capabilities":["workspaceRead"],"timeout_ms":60000,`+
		`"command":{"run":"git","args":["origin/main","src/{{f}}","./...","B/prompt.md","B/agents/lib/x.py"]}},`+
		`{"name":"post","uses":"http","capabilities":["networkWrite"],"timeout_ms":30000,"http":{"method":"POST","url":"https://example.com/q","json":{"q":"{{q}}","n":1}}}]`)
	ask := d.Agent.Tools[4]
	same(t, []any{ask.Capabilities, ask.Child.ID, ask.Child.Access, ask.Child.Agent.Workspace}, dir, `[["agentRun"],"child","workspace",""]`)
	same(t, d.Agent.Skills, dir, `[{"name":"one","description":"Use when: new","allowed_tools":"read log","path":"B/more/one/SKILL.md","active":true,"body":"New"},`+
		`{"name":"two","description":"d","path":"B/skills/two/SKILL.md"}]`)
	same(t, []any{d.Agent.Evaluators[0].Provider, d.Agent.Evaluators[0].Threshold, d.Agent.Evaluators[1].Threshold}, dir, `["main",0.7,0]`)
}

func TestALargeOutputLimitLeavesThePromptRoom(t *testing.T) {
	const models = "models: {providers: {main: {preset: mimo, model: m, maxOutputTokens: 128000%s}}}"
	d, dir := compile(t, fmt.Sprintf(manifestHead+models, "a", ""))
	same(t, d.Agent.Providers["main"].ContextWindow, dir, "256000")
	if d, _ = compile(t, fmt.Sprintf(manifestHead+models, "a", ", contextWindow: 128000")); !strings.Contains(shown(d.Problems), "contextWindow: this leaves the prompt no room") {
		t.Error(shown(d.Problems))
	}
}

func TestManifestProblems(t *testing.T) {
	const ask = "tools: [{name: ask, uses: agent, agent: {manifest: %s}%s}]"
	files := []string{
		"agents/nested.yaml", manifest("nested", fmt.Sprintf(ask, "fine.yaml", "")), "agents/fine.yaml", manifest("fine", ""),
		"agents/team.yaml", "apiVersion: jeju/v1alpha1\nkind: AgentTeam\n", "bad/x/SKILL.md", "---\ndescription: d\nname: y\n---\n", "bare/x/notes.txt", "",
		"big.md", strings.Repeat("x", 1<<20),
	}
	for _, c := range []struct{ more, want string }{
		{"permissionz: {access: readOnly}", `a.yaml:7: unknown key "permissionz"; did you mean "permissions"?`},
		{"permissions:\naccess: readOnly", "a.yaml:8: access belongs under permissions"},
		{"runtime:\n  maxSteps: 3", "a.yaml:8: maxSteps belongs under runtime.limits"},
		{"permissions: {access: read-only}", `a.yaml:7: permissions.access: unknown value "read-only"; did you mean "readOnly"?`},
		{"runtime: {model: other}", `a.yaml:7: runtime.model: unknown provider "other"`},
		{"output: {name: x}", "a.yaml:7: output: give both"},
		{"output:\n  name: x\n  schema: {type: thing}", "a.yaml:9: output.schema: not a valid JSON Schema"},
		{"output: {name: x, schema: {$ref: 'file:///etc/hostname'}}", "a.yaml:7: output.schema: not a valid JSON Schema"},
		{"tools:\n- read\n- read", "a.yaml:9: tools.read.name: the tool on line 8"},
		{"tools: [raed]", `did you mean "builtin:read"?`},
		{"tools: [{name: x, uses: command}]", "tools.x.command.run: this is required"},
		{"tools: [{name: x, uses: http, http: {method: GET, url: 'https://a.example/{{p}}'}}]", "a model may not choose the address"},
		{fmt.Sprintf(ask, "nested.yaml", ""), "nested.yaml:7: tools.ask.uses: this manifest is itself used as an agent tool"},
		{fmt.Sprintf(ask, "a.yaml", ""), "a.yaml:7: tools.ask.uses: this manifest is itself used as an agent tool"},
		{fmt.Sprintf(ask, "team.yaml", ""), `team.yaml:2: kind: expected Agent, but found "AgentTeam"`},
		{fmt.Sprintf(ask, "gone.yaml", ""), "does not exist"},
		{fmt.Sprintf(ask, "fine.yaml", ", command: {run: x}"), "takes no command or http"},
		{fmt.Sprintf(ask, "fine.yaml, timeoutSec: 5", ""), "set runtime.limits in the child's manifest"},
		{"skills: {active: [x]}", `a.yaml:7: skills.active: unknown skill "x"`},
		{"skills: {dirs: [../bad]}", `SKILL.md:3: name: this must be the folder's name, "x"`},
		{"skills: {dirs: [../bare]}", "has no SKILL.md"},
		{"evaluate: {enabled: true, evaluators: [{name: e, uses: rules, rules: [runComplete]}]}", `did you mean "runCompleted"?`},
		{"evaluate: {enabled: true, evaluators: [" + strings.Repeat("{name: e, uses: llm, prompt: ../big.md},", 9) + "]}", "over the limit of 8 MiB"},
		{"mcpServers: {docs: {type: sse, url: 'https://a.example'}}", "only stdio and http servers"},
		{"mcpServers: {docs: {command: docs, url: 'https://a.example'}}", "either a command"},
		{"mcpServers: {docs: {type: http, url: a.example}}", "starting with https://"},
		{"mcpServers: {deputy: {command: x}}", "cannot name a server"},
	} {
		d, _ := compile(t, manifest("a", c.more), files...)
		if got := shown(d.Problems); len(d.Problems) != 1 || !strings.Contains(got, c.want) || d.ID != "a" || d.Agent != nil {
			t.Errorf("%.200s:\n%s\nwant one problem with %s", c.more, got, c.want)
		}
	}
}

func TestManifestReportsEveryProblemAndNoKey(t *testing.T) {
	d, _ := compile(t, `apiVersion: jeju/v1alpha1
kind: Agent
metadata: {name: 9lives}
models:
  providers:
    main: {preset: mimo, model: m, envKey: sk-not-a-name}
instructions: {system: gone.md}
runtime: {limits: {maxSteps: many}}
colour: blue
tools: [{name: x, uses: command, command: {run: ../gone.py}}]
evaluate: {evaluators: [{uses: nothing}]}
`)
	var lines []int
	for _, problem := range d.Problems {
		lines = append(lines, problem.Line)
	}
	if !slices.Equal(lines, []int{1, 3, 6, 7, 8}) || len(d.Warnings) != 2 || strings.Contains(shown(d.Problems), "sk-not") {
		t.Errorf("%s\n%s", shown(d.Problems), shown(d.Warnings))
	}
}

func TestManifestIsARoleThatReplacesAndSeesItsPromptChange(t *testing.T) {
	s := newScopes(t, map[string]string{
		projectRoles + "x.agent.yaml": manifest("pr-finisher", ""), "repo/.deputy/prompt.md": "One",
		projectRoles + "y.agent.yaml": "apiVersion: jeju/v1alpha1\nmetadata:\n  name: scout\ntools: [", projectRoles + "notes.yaml": "[",
	})
	reader := profiles.NewReader("", "")
	for _, prompt := range []string{"One", "Two"} {
		check(t, os.WriteFile(s.path("repo/.deputy/prompt.md"), []byte(prompt), 0o600))
		definitions, err := reader.Read(s.path("repo"))
		check(t, err)
		catalog := profiles.NewCatalog(definitions)
		role, err := catalog.Get("pr-finisher")
		check(t, err)
		if problems := catalog.Problems(); role.Instructions != prompt || role.Allow != nil || len(role.FilePaths) != 1 || len(problems) != 1 || problems[0].ID != "scout" {
			t.Errorf("%s\n%v", asJSON(t, role), problems)
		}
	}
}

func TestOnlyAnUnrestrictedManifestCanLeaveTheLoop(t *testing.T) {
	const free = "tools: [read, search, write, edit, shell]\npermissions: {approval: never}\nruntime: {limits: {maxSteps: -1, maxToolCalls: -1}}"
	for more, want := range map[string]string{
		free:                                        "",
		strings.Replace(free, ", shell", "", 1):     "tools",
		strings.Replace(free, "-1", "5", 1):         "runtime.limits",
		strings.Replace(free, "never", "always", 1): "permissions.approval",
		strings.Replace(free, "never", "never, access: readOnly", 1): "permissions.access",
	} {
		if d, _ := compile(t, manifest("a", more)); strings.Join(d.Agent.NeedsLoop(), " ") != want {
			t.Errorf("%s: %v", more, d.Agent.NeedsLoop())
		}
	}
}

func TestServerGetsVariablesThatItsCommandDoesNotHold(t *testing.T) {
	const secret = `s3cret'"; $(exit 9) ${X}`
	server := profiles.Server{Command: "sh", Env: map[string]string{"B": "<${A}>"}, Args: []string{"-c", `printf '%s|' "$B" "$@"`, "sh", "${A}", "${NONE:-it's}", "$A `x` ${", ""}}
	command, err := server.Launch(func(name string) string { return map[string]string{"A": secret}[name] })
	check(t, err)
	if script := strings.Join(command, " "); strings.Contains(script, "s3cret") || strings.Contains(script, "${") {
		t.Error(script)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = []string{"A=" + secret, "PATH=/usr/bin:/bin"}
	out, err := cmd.Output()
	check(t, err)
	if want := "<" + secret + ">|" + secret + "|it's|$A `x` ${||"; string(out) != want {
		t.Errorf("got %s, want %s", out, want)
	}
	if _, err := server.Launch(func(string) string { return "" }); err == nil || !strings.Contains(err.Error(), "variable A") {
		t.Error(err)
	}
}

// FuzzManifest holds that any text is either a role that can be frozen, or problems that each have a place.
func FuzzManifest(f *testing.F) {
	for _, more := range []string{
		"tools: [read, {name: c, uses: command, command: {run: a/b, args: [../x]}, input: {schema: {type: object}}, env: {A: b}}]",
		"tools: [{name: h, uses: http, http: {method: GET, url: 'http://a', body: {json: [1]}}}, {name: a, uses: agent, agent: {manifest: a.yaml}}]",
		"skills: {dirs: ../skills, active: s}\noutput: {name: o, schema: {}}\nmcpServers: {s: {command: x}}",
		"evaluate: {enabled: true, evaluators: [{name: r, uses: rules, rules: runCompleted}, {name: l, uses: llm, prompt: ../prompt.md}]}",
	} {
		f.Add(manifest("a", more))
	}
	_, dir := compile(f, "", "skills/s/SKILL.md", "---\nname: s\ndescription: d\n---\n")
	path := filepath.Join(dir, "agents/a.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		d := profiles.NewReader("", "").ReadFile(path)
		if (d.Agent == nil) == (d.Problems == nil) || slices.ContainsFunc(d.Problems, func(p profiles.Problem) bool { return p.Line < 1 || p.File == "" }) {
			t.Fatal(asJSON(t, d))
		}
		if d.Agent != nil && (d.Validate() != nil || d.Agent.Providers[d.Agent.Provider].Model == "" || asJSON(t, d.Agent) == "") {
			t.Fatal(asJSON(t, d))
		}
	})
}
