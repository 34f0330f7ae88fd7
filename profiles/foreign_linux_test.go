package profiles

import (
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestUnchangedFilesOfEveryFormatAreNotOpenedAgain(t *testing.T) {
	root := plant(t, map[string]string{
		".claude/agents/deep/a.md":          claudeMarkdown("a", ""),
		".codex/agents/b.toml":              codexTOML("b", ""),
		".codex/config.toml":                "",
		".opencode/agents/c.md":             "Body",
		".claudestream/agents/d.agent.json": streamJSON("d", `, "mcp": {"config_files": ["servers.json"], "strict": true}`),
		"servers.json":                      `{"mcpServers": {}}`,
	})
	watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(watch)
	if err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		_, err := unix.InotifyAddWatch(watch, path, unix.IN_OPEN)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	reader, events := NewReader("", ""), make([]byte, 1<<16)
	// A file is read again until the clock has moved past its last change.
	for round, deadline := 0, time.Now().Add(time.Minute); time.Now().Before(deadline); round++ {
		if _, err := reader.Read(root); err != nil {
			t.Fatal(err)
		}
		if n, _ := unix.Read(watch, events); n <= 0 {
			if round == 0 {
				t.Error("the watch sees nothing")
			}
			return
		}
	}
	t.Error("files are still being opened")
}
