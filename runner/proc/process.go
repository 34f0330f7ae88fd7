// Package proc owns a child's whole process tree.
//
// Every descendant carries a mark that it inherits and that outlives this
// process, so one that changes its session, is orphaned or ignores SIGTERM is
// still found, even by a later run after a crash.
package proc

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"deputy/internal/sandbox"
)

const stderrKept = 2000

// Process is a started program and its descendants. When the program exits,
// the descendants are ended.
type Process struct {
	// Stdin is the program's input. A write to it fails once the tree has ended.
	Stdin io.WriteCloser
	// Stdout reaches its end once the tree has, whoever else holds the pipe. The reader closes it.
	Stdout io.ReadCloser

	pid    int
	mark   mark
	stderr tail
	// started and lastOutput, which counts from it, use the clock that stops while the machine sleeps.
	started    time.Time
	lastOutput atomic.Int64
	ending     sync.Once
	done       chan struct{}
	exit       Exit
}

// Done is closed when the program has exited and its descendants are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit waits for [Process.Done] and tells how the program ended.
func (p *Process) Exit() Exit {
	<-p.done
	return p.exit
}

// Stderr returns the last few lines of the tree's standard error.
func (p *Process) Stderr() string { return p.stderr.String() }

// Quiet returns how long ago the tree last wrote anything that was read.
func (p *Process) Quiet() time.Duration {
	return time.Since(p.started) - time.Duration(p.lastOutput.Load())
}

// End ends the tree, with SIGTERM and after a grace SIGKILL, and waits until it is gone.
func (p *Process) End() {
	p.endTree()
	<-p.done
}

// Stop closes the input, gives the program the grace to exit by itself, and then ends the tree.
func (p *Process) Stop(grace time.Duration) {
	p.Stdin.Close()
	select {
	case <-p.done:
	case <-time.After(grace):
		p.End()
	}
}

func (p *Process) endTree() {
	p.ending.Do(func() { endAll(selector{low: p.mark, high: p.mark, session: p.pid, started: p.started}) })
}

// start runs cmd in a session of its own. It calls reaped as soon as the pid is free for reuse.
func start(cmd *exec.Cmd, m mark, reaped func(pid int)) (*Process, error) {
	var ours, theirs [3]*os.File
	closeAll := func(files [3]*os.File) {
		for _, f := range files {
			f.Close()
		}
	}
	defer func() { closeAll(theirs) }()
	for i := range ours {
		r, w, err := os.Pipe()
		if err != nil {
			closeAll(ours)
			return nil, err
		}
		if ours[i], theirs[i] = r, w; i == 0 {
			ours[i], theirs[i] = w, r
		}
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = cmp.Or[io.Reader](cmd.Stdin, theirs[0]), cmp.Or[io.Writer](cmd.Stdout, theirs[1]), cmp.Or[io.Writer](cmd.Stderr, theirs[2])
	cmd.Env = append(cmd.Env[:len(cmd.Env):len(cmd.Env)], m.variable())
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	DieWithParent(cmd.SysProcAttr)
	started := time.Now()
	if err := sandbox.Start(cmd); err != nil {
		closeAll(ours)
		return nil, err
	}
	brand(cmd.Process.Pid, m)

	p := &Process{Stdin: ours[0], pid: cmd.Process.Pid, mark: m, started: started, done: make(chan struct{})}
	stdout, stderr := &pipe{ours[1], p}, &pipe{ours[2], p}
	p.Stdout = stdout
	var copying sync.WaitGroup
	copying.Go(func() {
		defer stderr.Close()
		_, _ = io.CopyBuffer(&p.stderr, struct{ io.Reader }{stderr}, make([]byte, 4096))
	})
	go func() {
		_ = cmd.Wait() // the state below tells all
		reaped(p.pid)
		if cmd.ProcessState != nil {
			p.exit = Exit{cmd.ProcessState.Sys().(syscall.WaitStatus)}
		}
		p.endTree()
		p.Stdin.Close()
		stdout.writersGone()
		stderr.writersGone()
		copying.Wait()
		close(p.done)
	}()
	return p, nil
}

// pipe is a read end that stops waiting once told that its writers are gone,
// in case one that could not be ended still holds the other end.
type pipe struct {
	*os.File
	from *Process
}

func (p *pipe) writersGone() { _ = p.SetReadDeadline(time.Now()) }

func (p *pipe) Read(b []byte) (int, error) {
	n, err := p.File.Read(b)
	p.from.lastOutput.Store(int64(time.Since(p.from.started)))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := p.SyscallConn()
	if err != nil {
		return 0, err
	}
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

// WriteTo hides the file's own, which would bypass Read.
func (p *pipe) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, struct{ io.Reader }{p}) }

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, b...)
	if extra := len(t.kept) - stderrKept; extra > 0 {
		t.kept = append(t.kept[:0], t.kept[extra:]...)
	}
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.kept), ""))
}
