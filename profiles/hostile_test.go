package profiles

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// numbered repeats a format, which takes each one's number.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

const (
	agentHead = "apiVersion: jeju/v1alpha1\nkind: Agent\nmetadata: {name: a}\ninstructions: {system: p.txt}\nworkspace: {path: .}\nmodels: {providers: {p: {type: mock, model: m}}}\n"
	teamHead  = "apiVersion: jeju/v1alpha1\nkind: AgentTeam\nmetadata: {name: a}\nlead: {agent: worker}\n"
)

func TestFourTimesTheInputTakesAboutFourTimesTheMemory(t *testing.T) {
	for name, files := range map[string]func(n int) map[string]string{
		"servers that cannot start": func(n int) map[string]string {
			return map[string]string{"a.md": claudeMarkdown("a", "mcpServers:\n"+numbered(" s%d: {}\n", n))}
		},
		"unknown judges": func(n int) map[string]string {
			head := strings.Replace(agentHead, "{p: {", "{"+numbered("p%d: {type: mock, model: m}, ", n)+"p: {", 1)
			return map[string]string{"a.yaml": head + "evaluate: {enabled: true, evaluators: [" + numbered("{name: e%d, uses: llm, model: x},", n) + "]}"}
		},
		"one folder of skills many times": func(n int) map[string]string {
			files := map[string]string{"a.yaml": agentHead + "skills: {dirs: [" + strings.Repeat("s,", n) + "]}"}
			for i := range n / 10 {
				files[fmt.Sprintf("s/s%d/SKILL.md", i)] = fmt.Sprintf("---\nname: s%d\ndescription: d\n---\n", i)
			}
			return files
		},
		"one broken worker many times": func(n int) map[string]string {
			return map[string]string{"a.yaml": teamHead + "workers:\n" + numbered(" w%d: {agent: b.yaml}\n", n), "b.yaml": agentHead + "tools:\n" + strings.Repeat("- {}\n", n)}
		},
	} {
		allocated := func(n int) uint64 {
			path, _ := filepath.Glob(plant(t, files(n)) + "/a.*")
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			NewReader("", "").ReadFile(path[0])
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, large := allocated(250), allocated(1000); large > 6*small {
			t.Errorf("%s: %d bytes, then %d", name, small, large)
		}
	}
}

func TestWhatALibraryWouldChokeOnIsRefused(t *testing.T) {
	for limit, schema := range map[string]string{
		"10000 objects": `{"properties": {` + numbered(`"p%d": true,`, maxSchemaParts) + `"a": {}}}`,
		"100 levels":    strings.Repeat(`{"not":`, 101) + "{}" + strings.Repeat("}", 101),
		"8 MiB":         `{"properties": {"` + strings.Repeat("k", 100_000) + `": {"allOf": [` + strings.Repeat("{},", 100) + `{}]}}}`,
	} {
		if _, err := CompileSchema([]byte(schema)); err == nil || !strings.Contains(err.Error(), limit) {
			t.Errorf("%s: %v", limit, err)
		}
	}
	if d := parseForeign(Codex, codexTOML("a", numbered("k%d=1\n", maxTOMLKeys))); d.Problems == nil || !strings.Contains(d.Problems[0].Message, "20000 keys") {
		t.Errorf("got %v", d.Problems)
	}
	dir := plant(t, map[string]string{
		"a.agent.json": streamJSON("a", `, "mcp": {"strict": true, "config_files": [`+strings.Repeat(`"m.json", `, 99)+`"m.json"]}`),
		"m.json":       `{"mcpServers": {}}` + strings.Repeat(" ", 100_000),
	})
	if d := NewReader("", "").ReadFile(dir + "/a.agent.json"); len(d.Obstacles) != 1 || !strings.Contains(d.Obstacles[0], "8 MiB") {
		t.Errorf("got %v", d.Obstacles)
	}
}
