package runnertest

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// lifeline is a named pipe that a command holds open, which tells when the command runs and when it is gone.
type lifeline struct {
	rig          *Rig
	name         string
	running, cut chan struct{}
}

func (r *Rig) lifeline() *lifeline {
	l := &lifeline{rig: r, name: "lifeline", running: make(chan struct{}), cut: make(chan struct{})}
	path := filepath.Join(r.Spec.Dir, l.name)
	_ = os.Remove(path) // an earlier one
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		r.T.Fatal(err)
	}
	go func() {
		defer close(l.cut)
		if pipe, err := os.Open(path); err == nil {
			defer pipe.Close()
			close(l.running)
			_, _ = io.Copy(io.Discard, pipe)
		}
	}()
	return l
}

// Lifeline returns the path of a named pipe in the workspace, calls opened once
// a command writes to it, and returns a function that awaits that command's end.
func (r *Rig) Lifeline(opened func()) (path string, awaitEnd func()) {
	l := r.lifeline()
	l.whenRunning(opened)
	return filepath.Join(r.Spec.Dir, l.name), l.awaitEnd
}

// command runs for a long time.
func (l *lifeline) command() string { return "tail -f /dev/null > " + l.name }

// whenRunning calls f in the background once the command runs.
func (l *lifeline) whenRunning(f func()) {
	go func() {
		<-l.running
		f()
	}()
}

func (l *lifeline) awaitEnd() {
	l.rig.T.Helper()
	select {
	case <-l.cut:
	case <-time.After(patience):
		l.rig.T.Fatal("the command never ran, or is still running")
	}
}
