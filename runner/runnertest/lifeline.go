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
