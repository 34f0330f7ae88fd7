package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// writeManifest writes bundle/agent.yaml, with that many command tools.
func (w *world) writeManifest(random *rand.Rand, tools int) {
	var list strings.Builder
	for i := range tools {
		fmt.Fprintf(&list, `  - name: tool%d
    uses: command
    description: %s
    command: {run: grep, args: [--, "{{word}}", README.md]}
    input: {schema: {type: object, properties: {word: {type: string}}, required: [word]}}
`, i, sentence(random, 12))
	}
	w.write("bundle/prompt.md", paragraph(random))
	w.write("bundle/agent.yaml", `apiVersion: jeju/v1alpha1
kind: Agent
metadata: {name: guide, description: Shows the way}
models: {providers: {primary: {type: mock, model: mock}}}
instructions: {system: prompt.md}
workspace: {path: workspace}
tools:
`+list.String())
}

func manifestOfTools(t *trial, random *rand.Rand, n int) []step {
	w := t.newWorld("")
	w.writeManifest(random, n)
	return []step{{"", withInput, w.running("valid", "validate", "bundle/agent.yaml")}}
}

func packageOfFiles(t *trial, random *rand.Rand, n int) []step {
	w := t.newWorld("")
	w.writeManifest(random, 1)
	w.writeFiles(random, "bundle/notes", n)
	w.run("package", "init", "bundle", "--id", "demo/guide", "--version", "0.1.0")
	pack := w.running("demo-guide", "package", "pack", "bundle", "--out", "dist")
	return []step{
		{"validate", withInput, w.running("demo/guide", "package", "validate", "bundle")},
		{"pack", withInput, pack},
		{"add", withInput, func() time.Duration {
			w.write("bundle/prompt.md", paragraph(random)) // or the store would have it already
			pack()
			return w.running("demo/guide", "package", "add", "dist/demo-guide-0.1.0.jpkg", "--replace")()
		}},
	}
}

func manyRoles(t *trial, random *rand.Rand, n int) []step {
	w := t.newWorld("")
	for i := range n {
		w.write(fmt.Sprintf(".deputy/agents/role%d.md", i), fmt.Sprintf("---\nid: role%d\ndescription: %s\n---\n%s", i, sentence(random, 15), paragraph(random)))
	}
	return []step{
		{"agent list", withInput, w.running(fmt.Sprint("role", n-1), "agent", "list")},
		{"agent select", withInput, w.running("reviewer", "agent", "select", "Review this diff for bugs")},
	}
}
