package profiles_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"deputy/profiles"
)

const projectRoles = "repo/.deputy/agents/"

// scopes is a folder that holds "home" and "repo".
type scopes string

func newScopes(t testing.TB, files map[string]string) scopes {
	s := scopes(t.TempDir())
	for name, content := range files {
		check(t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
		check(t, os.WriteFile(s.path(name), []byte(content), 0o600))
	}
	return s
}

func (s scopes) path(name string) string { return filepath.Join(string(s), name) }

func (s scopes) catalog(t testing.TB) *profiles.Catalog {
	definitions, err := profiles.NewReader(s.path("home/.deputy"), s.path("home")).Read(s.path("repo"))
	check(t, err)
	return profiles.NewCatalog(definitions)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func asJSON(t testing.TB, value any) string {
	data, err := json.Marshal(value)
	check(t, err)
	return string(data)
}

func TestBuiltinsLoad(t *testing.T) {
	catalog := newScopes(t, nil).catalog(t)
	var ids []string
	for _, role := range catalog.All() {
		ids = append(ids, role.ID)
		if role.Source != profiles.Builtin || !slices.Equal(role.FilePaths, []string{"builtin:" + role.ID}) {
			t.Errorf("%s comes from %s, %v", role.ID, role.Source, role.FilePaths)
		}
	}
	if got := strings.Join(ids, " "); got != "coordinator debugger docs-writer parent planner pr-finisher reviewer scout worker" {
		t.Errorf("roles %s; problems %v", got, catalog.Problems())
	}
	if _, err := catalog.Get("reviwer"); err == nil || !strings.Contains(err.Error(), `did you mean "reviewer"`) {
		t.Errorf("a slip gives %v", err)
	}
}

func TestScopesMerge(t *testing.T) {
	s := newScopes(t, map[string]string{
		"home/.cuekit/agents/a.md": "---\nid: reviewer\ndescription: Mine\nagent_kind: codex\nmodel: one\ntags: a, b\ndelegates: true\nallow: git\n---\nReplaced.",
		"home/.deputy/agents/b.md": "---\nid: reviewer\nmodel: two\ninstructions_mode: append\nbudget: {max_cost_usd: 2}\n---\n\n",
		"repo/.cuekit/agents/c.md": "---\nid: reviewer\nmodel: three\ntags: [c]\ninstructions_mode: append\nallow: []\n---\nAppended.\n",
		"repo/.deputy/agents/d.md": "---\nid: reviewer\nmodel: four\nagent_kind:\ndelegates: false\nbudget: {max_tokens: 9}\n---\n",
	})
	role, err := s.catalog(t).Get("reviewer")
	check(t, err)
	want := `{"id":"reviewer","description":"Mine","agent_kind":"codex","model":"four","tags":["c"],"instructions":"Replaced.\n\n---\n\nAppended.",` +
		`"access":"read-only","allow":[],"budget":{"max_cost_usd":2,"max_tokens":9},"format":"markdown","source":"project","sources":["builtin","user","project"],` +
		`"file_paths":["builtin:reviewer","/home/.cuekit/agents/a.md","/home/.deputy/agents/b.md","/repo/.cuekit/agents/c.md","/repo/.deputy/agents/d.md"]}`
	if got := strings.ReplaceAll(asJSON(t, role), string(s), ""); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestChangingAProfileLeavesTheCatalogAlone(t *testing.T) {
	catalog := newScopes(t, map[string]string{projectRoles + "w.md": "---\nid: worker\ntags: a\nchecks: make\ntimeout_ms: 5\n---\n"}).catalog(t)
	first, err := catalog.Get("worker")
	check(t, err)
	want := asJSON(t, first)
	first.Tags[0], first.Checks[0], *first.TimeoutMS = "x", "x", 0
	if second, _ := catalog.Get("worker"); asJSON(t, second) != want {
		t.Errorf("got %s", asJSON(t, second))
	}
}

func TestOneIDTwiceInAFolderIsAProblem(t *testing.T) {
	catalog := newScopes(t, map[string]string{projectRoles + "a.md": "---\nid: scout\n---\n", projectRoles + "b.md": "---\nid: scout\n---\n"}).catalog(t)
	_, err := catalog.Get("scout")
	if problem, _ := errors.AsType[profiles.Problem](err); filepath.Base(problem.File) != "b.md" || !strings.Contains(problem.Message, "a.md") {
		t.Errorf("got %v", err)
	}
}

func TestOddFilesInTheFolder(t *testing.T) {
	s := newScopes(t, map[string]string{
		projectRoles + "README.md":        "# Roles",
		projectRoles + "Readme.de.md":     "# Rollen",
		projectRoles + "._worker.md":      "\x00\x05",
		projectRoles + "notes.txt":        "notes",
		projectRoles + "readme-writer.MD": "---\nid: worker\nmodel: read\n---\n",
		"elsewhere.md":                    "---\nid: scout\nmodel: linked\n---\n",
	})
	check(t, syscall.Mkfifo(s.path(projectRoles+"fifo.md"), 0o600))
	check(t, os.Symlink(os.DevNull, s.path(projectRoles+"device.md")))
	check(t, os.Symlink("nowhere", s.path(projectRoles+"dangling.md")))
	check(t, os.Symlink(s.path("elsewhere.md"), s.path(projectRoles+"linked.md")))
	catalog := s.catalog(t)
	var ids []string
	for _, problem := range catalog.Problems() {
		ids = append(ids, problem.ID)
	}
	worker, _ := catalog.Get("worker")
	scout, _ := catalog.Get("scout")
	if got := fmt.Sprint(ids, worker.Model, " ", scout.Model); got != "[dangling device fifo]read linked" {
		t.Errorf("got %s", got)
	}
}

func TestProjectRoot(t *testing.T) {
	s := newScopes(t, map[string]string{"repo/.git/HEAD": "", "repo/tree/.git": "gitdir: x"})
	for cwd, want := range map[string]string{"repo": "repo", "repo/a/b": "repo", "repo/tree/a": "repo/tree"} {
		if got := profiles.ProjectRoot(s.path(cwd)); got != s.path(want) {
			t.Errorf("%s: got %s, want %s", cwd, got, want)
		}
	}
	if got := profiles.ProjectRoot("/no/repository"); got != "/no/repository" {
		t.Errorf("outside a repository: got %s", got)
	}
}

func BenchmarkListThousandRolesCold(b *testing.B) {
	files := map[string]string{}
	for i := range 1000 {
		files[fmt.Sprintf("%s%d.md", projectRoles, i)] = fmt.Sprintf(
			"---\nid: role-%d\ndescription: Reviews one part of the code\nmodel: sonnet\ntags: [a, b]\naccess: read-only\n---\n%s",
			i, strings.Repeat("Read the change, then say what is wrong.\n", 100))
	}
	s := newScopes(b, files)
	for b.Loop() {
		if catalog := s.catalog(b); len(catalog.All()) != 1009 || len(catalog.Problems()) != 0 {
			b.Fatal(catalog.Problems())
		}
	}
}
