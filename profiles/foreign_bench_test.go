package profiles

import (
	"fmt"
	"strings"
	"testing"
)

func BenchmarkListThousandForeignCold(b *testing.B) {
	body, sentence := strings.Repeat("Some words of a prompt, on a line of their own.\n", 80), strings.Repeat("It does things. ", 15)
	for name, c := range map[string]struct{ path, text string }{
		"claude":       {".claude/agents/NAME.md", "---\nname: NAME\ndescription: " + sentence + "\ntools: Read, Write, Edit, Bash, Glob, Grep\nmodel: sonnet\n---\n" + body},
		"claude-loose": {".claude/agents/NAME.md", "---\nname: NAME\ndescription: Use when: " + sentence + "\nmodel: sonnet\ncolor: red\n---\n" + body},
		"codex":        {".codex/agents/NAME.toml", "name = 'NAME'\ndescription = '" + sentence + "'\nsandbox_mode = 'read-only'\ndeveloper_instructions = '''" + body + "'''\n"},
		"opencode":     {".opencode/agents/NAME.md", "---\ndescription: " + sentence + "\nmode: subagent\npermission:\n  edit: deny\n  bash: {'*': ask, 'git *': allow}\n---\n" + body},
		"json": {".claudestream/agents/NAME.agent.json", streamJSON("NAME", `, "sandbox": {"tools": ["Read", "Bash"], "write_paths": ["src"]}, "budget": {"cost_thresholds": [1, 5]},
			"tools": [{"name": "t", "input_schema": {"type": "object", "properties": {"a": {"type": "string"}}}}]`)},
	} {
		b.Run(name, func(b *testing.B) {
			files := map[string]string{}
			for i := range 1000 {
				name := fmt.Sprint("agent-", i)
				files[strings.Replace(c.path, "NAME", name, 1)] = strings.Replace(c.text, "NAME", name, 1)
			}
			root := plant(b, files)
			for b.Loop() {
				if definitions, err := NewReader("", "").Read(root); err != nil || len(NewCatalog(definitions).All()) < 1000 {
					b.Fatal(err)
				}
			}
		})
	}
}
