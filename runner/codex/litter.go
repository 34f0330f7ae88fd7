package codex

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"deputy/runner"
)

// session tidies up after Codex. On Linux its sandbox makes empty folders in
// the workspace to mount over, and a command that is killed leaves them behind.
type session struct {
	runner.Session
	agent *agent
	// absent holds the paths of those folders at which there was nothing to begin with.
	absent []string
}

func absentMountPoints(workspace string) []string {
	var absent []string
	for _, name := range []string{".git", ".codex", ".agents", ".aws"} {
		path := filepath.Join(workspace, name)
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			absent = append(absent, path)
		}
	}
	return absent
}

// Close implements [runner.Session].
func (s session) Close() {
	s.Session.Close()
	if s.agent.halted || s.agent.commands > 0 {
		for _, path := range s.absent {
			_ = syscall.Rmdir(path) // whatever is not an empty folder stays
		}
	}
}
