package profiles

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

func placed(t *testing.T, d Definition, text string) {
	t.Helper()
	lines := 2 + strings.Count(text, "\n") + strings.Count(text, "\r")
	for _, problem := range d.Problems {
		if problem.Line < 1 || problem.File == d.File && problem.Line > lines || problem.Message == "" || problem.ID != d.ID {
			t.Fatalf("%q has %+v", d.ID, problem)
		}
	}
}

func encoded(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// FuzzRole holds that any text is a role with sound settings or has a problem on one of its lines, and the same once Windows has saved it.
func FuzzRole(f *testing.F) {
	for _, more := range []string{
		"description: Use when: it fails\ntags: a, b\naccess: read-only\nbudget: {max_tokens: 1}",
		"description: |\n  One\n  ---\nchecks: [a, '! b']\nallow: &a [git]\nfallback: *a\ntimeout_ms: 1_000",
		"output_schema: {type: object, properties: {a: {enum: [1, null]}}}\nmcpServers: {s: {command: x, env: {A: b}}}\n<<: {apply: yes}",
	} {
		f.Add("---\nid: a\n" + more + "\n---\nBody\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		d := readMarkdown("/a.md", []byte(text))
		placed(t, d, text)
		if d.Problems == nil && (!usableID(d.ID) || d.ID != ID(d.ID) || d.Validate() != nil) {
			t.Fatal(encoded(t, d))
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		if again := readMarkdown("/a.md", []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))); encoded(t, again) != encoded(t, d) {
			t.Fatalf("%s, then %s", encoded(t, d), encoded(t, again))
		}
	})
}

// FuzzTeam holds that any text is a team whose controller can run, or problems that each have a place.
func FuzzTeam(f *testing.F) {
	f.Add(teamHead + "workers: {verifier: {agent: b.yaml, maxTasks: 2}}\nverification: {requireVerifier: true, requiredTaskFields: [a]}")
	f.Add(teamHead + "workers: {w: {agent: scout, model: $M}, x: {agent: ./a.team.yaml}}\nruntime: {maxRounds: 0, maxRetriesPerTask: 0}\noutput: {dir: out}")
	path := filepath.Join(plant(f, map[string]string{"b.yaml": agentHead, "p.txt": "Prompt"}), "a.team.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		d := NewReader("", "").ReadFile(path)
		if placed(t, d, text); d.Problems != nil || d.Agent != nil {
			return
		}
		team, rules := d.Team, d.Team.Rules
		_, verifies := team.Workers[Verifier]
		bounded := min(rules.MaxRounds, rules.MaxTasks, rules.MaxParallel) > 0 && min(rules.MaxRetries, rules.MaxEmptyRounds) >= 0
		if d.ID != TeamRole(team.Name) || len(team.Workers) == 0 || !bounded || rules.RequireVerifier && !verifies {
			t.Fatal(encoded(t, d))
		}
		for _, member := range team.Members() {
			if member.Role == "" || member.Profile != nil && member.Profile.Team != nil {
				t.Fatal(encoded(t, d))
			}
		}
	})
}

// FuzzFill holds that only placeholders change, that each is filled, and that no value is read as a template.
func FuzzFill(f *testing.F) {
	f.Add("{a} {{b}} {a b} {gro\u0308ße} {", "{a}$1")
	f.Fuzz(func(t *testing.T, template, value string) {
		const mark = "\x00"
		if strings.Contains(template, mark) || len(template)*len(value) > maxFilledBytes/2 {
			return
		}
		role := Profile{Instructions: template, Foreign: Foreign{Variables: placeholdersIn(template)}}
		fill := func(valueOf func(name string) string) string {
			values := map[string]string{}
			for _, name := range role.Variables {
				values[norm.NFD.String(name)] = valueOf(name)
			}
			filled, err := role.Fill(values)
			if err != nil {
				t.Fatal(err)
			}
			return filled
		}
		marked := fill(func(string) string { return mark })
		if left := placeholdersIn(marked); left != nil {
			t.Fatalf("%q was not filled", left)
		}
		if got := fill(func(string) string { return value }); got != strings.ReplaceAll(marked, mark, value) {
			t.Fatalf("got %q", got)
		}
		if got := fill(func(name string) string { return "{" + name + "}" }); norm.NFC.String(got) != norm.NFC.String(template) {
			t.Fatalf("got %q", got)
		}
		if _, err := role.Fill(nil); (err == nil) != (marked == template) {
			t.Fatalf("without values: %v", err)
		}
	})
}
