package wrapper

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxHandedFDs is a listener for each port and IP version.
const maxHandedFDs = 2 * MaxPorts

// run starts target under the plan, serves it, and ends as it ends. A Go
// process has threads, so it cannot enter a user namespace itself.
func (p Plan) run(target Program) error {
	attr := &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if err := p.addNamespaces(attr); err != nil {
		return err
	}
	var channel [2]int
	if p.needsParent() {
		var err error
		if channel, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0); err != nil {
			return fmt.Errorf("open a channel to the sandbox: %w", err)
		}
		unix.CloseOnExec(channel[0])
		p.ParentFD = channel[1]
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("adopt the command's orphans: %w", err)
	}
	signals := catchSignals()
	child := stage(confineName, p, target)
	pid, err := syscall.ForkExec(child.Path, child.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr})
	if err != nil {
		return fmt.Errorf("start the sandbox (%s): %w", p.Mechanism, err)
	}
	if p.needsParent() {
		unix.Close(channel[1])
		go p.serve(channel[0])
	}
	// The other ends of these must see it when the child closes them.
	os.Stdin.Close()
	os.Stdout.Close()
	go func() {
		for received := range signals {
			_ = unix.Kill(pid, received.(unix.Signal)) // it may have just ended
		}
	}()
	var status unix.WaitStatus
	for {
		if ended, err := unix.Wait4(-1, &status, 0, nil); ended == pid {
			if !p.Agent {
				endOrphans()
			}
			exitAs(status)
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("wait for the sandbox: %w", err)
		}
	}
}

// endOrphans ends what the command left running, which could otherwise swap a
// path for a link just after a file tool's use of it was allowed.
func endOrphans() {
	for {
		if _, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); errors.Is(err, unix.ECHILD) {
			return
		}
		lists, _ := filepath.Glob("/proc/self/task/*/children")
		if len(lists) == 0 {
			return
		}
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				if pid, err := strconv.Atoi(child); err == nil && unix.Kill(pid, unix.SIGKILL) == nil {
					_, _ = unix.Wait4(pid, nil, 0, nil)
				}
			}
		}
	}
}

// catchSignals leaves ignored signals alone, so that the child ignores them too.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

func exitAs(status unix.WaitStatus) {
	if !status.Signaled() {
		unix.Exit(status.ExitStatus())
	}
	// Die of the same signal, with no Go traceback and no core file.
	var defaultAction [4]uint64
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(status.Signal()), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), status.Signal())
	unix.Exit(128 + int(status.Signal()))
}

// handToParent sends the descriptors and closes the channel.
func (p Plan) handToParent(fds ...int) error {
	defer unix.Close(p.ParentFD)
	if len(fds) == 0 {
		return nil
	}
	if err := unix.Sendmsg(p.ParentFD, []byte{0}, unix.UnixRights(fds...), nil, 0); err != nil {
		return fmt.Errorf("reach the sandbox's parent: %w", err)
	}
	return nil
}

// serve works on what the child hands over. A child that fails first says why itself.
func (p Plan) serve(channel int) {
	control := make([]byte, unix.CmsgSpace(4*maxHandedFDs))
	_, size, _, _, err := unix.Recvmsg(channel, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	for _, fd := range fds {
		if p.Mechanism == Landlock {
			go p.serveCalls(fd)
		} else {
			go forward(fd)
		}
	}
}
