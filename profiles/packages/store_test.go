package packages

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func listing(t *testing.T, s *Store) string {
	t.Helper()
	all, err := s.List()
	must(t, err)
	var names []string
	for _, p := range all {
		if names = append(names, p.Version+p.Problem); p.Active {
			names[len(names)-1] += "*"
		}
	}
	return strings.Join(names, " ")
}

func TestVersionsComeAndGo(t *testing.T) {
	f, s, root, active := newFetcher(t), NewStore(t.TempDir()), guide(nil).folder(t), Name{ID: "demo/guide"}
	prompt := func(name Name) string {
		t.Helper()
		role, err := s.Role(name)
		must(t, err)
		equal(t, role.Agent.Workspace, "")
		return role.Instructions
	}
	for range 2 {
		_, err := s.Add(f.must(t, root), false)
		must(t, err)
	}
	files{"prompts/guide.md": "Second."}.in(t, root)
	_, err := s.Add(f.must(t, root), false)
	refused(t, err, "--replace")
	_, err = s.Update(t.Context(), f, active, false)
	refused(t, err, "--replace")
	kept, err := s.Keep(f.must(t, root))
	must(t, err)
	equal(t, prompt(kept)+prompt(active), "Second.Guide.\n")
	_, err = s.Update(t.Context(), f, active, true)
	must(t, err)
	equal(t, prompt(active), "Second.")

	for _, version := range []string{"2.0.0", "3.0.0"} {
		files{ManifestName: packageYAML("demo/guide", version), "prompts/guide.md": version}.in(t, root)
		_, err = s.Update(t.Context(), f, active, false)
		must(t, err)
	}
	equal(t, listing(t, s), "1.0.0 2.0.0 3.0.0*")
	equal(t, prompt(active)+prompt(Name{"demo/guide", "2.0.0"}), "3.0.02.0.0")
	files{ManifestName: packageYAML("other/id", "1.0.0")}.in(t, root)
	_, err = s.Update(t.Context(), f, active, true)
	refused(t, err, "now holds other/id")

	for _, step := range [][2]string{{"3.0.0", "1.0.0 2.0.0*"}, {"", ""}} {
		_, err = s.Remove(Name{"demo/guide", step[0]})
		must(t, err)
		equal(t, listing(t, s), step[1])
	}
	_, err = s.Role(active)
	refused(t, err, "not installed")
}

func TestChangedFilesDoNotRunUntilAddedAgain(t *testing.T) {
	f, s, name := newFetcher(t), NewStore(t.TempDir()), Name{ID: "demo/guide"}
	p := f.must(t, guide(nil).folder(t))
	for _, change := range []string{"echo x >>prompts/guide.md", "chmod +x prompts/guide.md", "mkdir cache; touch cache/x", "ln -s prompts x", `rm -r "$PWD"`} {
		added, err := s.Add(p, false)
		must(t, err)
		_, err = s.Role(name)
		must(t, err)
		f.shell(t, added.Path, change)
		_, err = s.Role(name)
		refused(t, err, "restore it")
	}
}

func TestConcurrentAddsLoseNothing(t *testing.T) {
	f, dir := newFetcher(t), t.TempDir()
	var adds sync.WaitGroup
	failures := make(chan error, 16)
	for i := range cap(failures) {
		// Each version comes twice, with other content.
		p := f.must(t, guide(files{ManifestName: packageYAML("demo/guide", fmt.Sprintf("1.0.%d", i/2)), "n": fmt.Sprint(i)}).folder(t))
		adds.Go(func() {
			if _, err := NewStore(dir).Add(p, false); err != nil {
				failures <- err
			}
		})
	}
	adds.Wait()
	equal(t, len(failures), 8)
	for i := range 8 {
		_, err := NewStore(dir).Inspect(Name{"demo/guide", fmt.Sprintf("1.0.%d", i)})
		must(t, err)
	}
}

func TestABrokenLedgerIsNotOverwritten(t *testing.T) {
	const text = "packages: {a/b: {active: 1.0.0, versions: {1.0.0: {digest: ../..}}}}"
	s := NewStore(files{"installed.yaml": text}.folder(t))
	_, err := s.Add(newFetcher(t).must(t, guide(nil).folder(t)), true)
	refused(t, err, "is no digest")
	_, problems := s.Roles()
	equal(t, len(problems), 1)
	data, _ := os.ReadFile(filepath.Join(s.Dir(), "installed.yaml"))
	equal(t, string(data), text)
}

func TestSweepDeletesOnlyWhatNothingRefersTo(t *testing.T) {
	f, s := newFetcher(t), NewStore(t.TempDir())
	fetched := map[string]Fetched{}
	for _, name := range []string{"installed", "named by a task", "just run", "just fetched", "spare"} {
		p := f.must(t, guide(files{"name": name}).folder(t))
		_, err := s.Keep(p)
		must(t, errors.Join(err, os.Chtimes(s.folderOf(p.Digest), time.Time{}, time.Now().Add(-keptAfterUse))))
		fetched[name] = p
	}
	_, addErr := s.Add(fetched["installed"], false)
	_, runErr := s.Role(Name{"demo/guide", fetched["just run"].Digest})
	_, keepErr := s.Keep(fetched["just fetched"])
	must(t, errors.Join(addErr, runErr, keepErr))

	refused(t, s.Sweep(func(string) (bool, error) { return false, errors.New("no answer") }), "no answer")
	must(t, verify(s.folderOf(fetched["spare"].Digest), fetched["spare"].Digest))
	must(t, s.Sweep(func(hash string) (bool, error) { return digestPrefix+hash == fetched["named by a task"].Digest, nil }))
	for name, p := range fetched {
		if err := verify(s.folderOf(p.Digest), p.Digest); (err != nil) != (name == "spare") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
