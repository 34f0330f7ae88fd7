package e2e

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"deputy/internal/api"
)

// A limit on file size makes every write of the daemon fail, as a full disk does, and needs no privilege.
func TestAFullDiskLosesNoAcknowledgedTask(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	g := w.gate("g")
	id := w.sh("hold g; echo the answer", "--access", "read-only")
	g.reached()
	pid := w.daemonPID()
	limitFiles := func(size uint64) {
		if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	limitFiles(1)
	w.refused([]string{"state.db", "free space"}, "task", "submit", "x", "--agent-kind", "cat", "--access", "read-only")
	g.open()
	w.refused([]string{"free space"}, "task", "wait", id)

	limitFiles(unix.RLIM_INFINITY)
	contains(t, w.ok("task", "logs", "--follow", id), "completed")
	equal(t, w.answer(id), "the answer")
	equal(t, len(call[api.Listing](w, "task", "list").Tasks), 1)
	equal(t, strings.Count(w.ok("task", "logs", id), "status: running"), 1)
}
