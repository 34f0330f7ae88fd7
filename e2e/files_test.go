package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestFilesOnTheCommandLineAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	utf16 := func(mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, mark).NewEncoder().String(text)
			return text
		}
	}
	run := func(save func(string) string) ran {
		w.write("role.md", save("---\nid: a\ndescription: D\naccess: read-only\n---\nBe brief.\n"))
		w.write("prompt.txt", save("Visit the café"))
		w.write("inputs.json", save("[\n\t{\"kind\": \"file\", \"ref\": \"menü.txt\"}\n]\n"))
		return w.run("run", "./role.md", "--agent-kind", "cat", "--from", "prompt.txt", "--inputs", "@inputs.json")
	}
	clean := w.succeeded(run(strings.Clone))
	contains(t, clean, "Be brief.", "Visit the café", "menü.txt")
	equal(t, w.succeeded(run(utf16(unicode.UseBOM))), clean)
	equal(t, w.succeeded(run(func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n") })), clean)
	contains(t, run(utf16(unicode.IgnoreBOM)).stderr, "as UTF-8")
}

func TestAFolderWhoseNameIsNotUTF8IsCalledThat(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if err := os.Mkdir(w.path("caf\xe9"), 0o755); err != nil {
		t.Skip("this disk takes no such name: ", err)
	}
	if err := os.Symlink("caf\xe9", w.path("link")); err != nil {
		t.Fatal(err)
	}
	w.in("caf\xe9").refused([]string{"not UTF-8"}, "task", "submit", "Hi", "--agent-kind", "cat")
	w.refused([]string{"not UTF-8"}, "task", "submit", "Hi", "--agent-kind", "cat", "--cwd", "link")
	contains(t, w.in("caf\xe9").ok("agent", "list"), "reviewer")
}

func TestARemovedPackageStaysUntilNoTaskNamesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	folders := map[string]string{}
	for _, name := range []string{"used", "spare"} {
		w.ok("package", "add", w.packaged(name, name, packagedMock, unaskedReader))
		folders[name] = w.ok("package", "inspect", "demo/"+name, "--path")
	}
	id := w.submit("Hi", "--role", "p:demo/used")
	w.answer(id)
	stored := func(name string) bool { return w.read(filepath.Join(folders[name], "prompts", name+".md")) != "" }
	for _, folder := range folders {
		if err := os.Chtimes(folder, time.Time{}, time.Now().AddDate(0, 0, -2)); err != nil {
			t.Fatal(err)
		}
	}
	w.ok("package", "rm", "demo/used")
	equal(t, stored("used") && stored("spare"), true)
	w.ok("task", "cleanup", "--task-ids", id)
	w.ok("package", "rm", "demo/spare")
	equal(t, stored("used") || stored("spare"), false)
}
