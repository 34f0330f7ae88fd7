package wrapper

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// run starts target under the plan, serves it, and ends as it ends. A Go
// process has threads, so it cannot enter a user namespace itself.
func (p Plan) run(target Program) error {
	var attr syscall.SysProcAttr
	if err := p.addNamespaces(&attr); err != nil {
		return err
	}
	channel, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open a channel to the sandbox: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("adopt the command's orphans: %w", err)
	}

	// The child waits twice: for its ids, and until signals would be passed on.
	s, err := scriptHere()
	if err != nil {
		return err
	}
	s.await(channel[1])
	if err := p.confine(s, channel[1]); err != nil {
		return err
	}
	s.await(channel[1])
	s.exec(target, os.Environ())
	pid, err := s.start(attr)
	if err != nil {
		return fmt.Errorf("start the sandbox (%s): %w", p.Mechanism, err)
	}
	release(channel[0])
	unix.Close(channel[1])
	signals := catchSignals()
	release(channel[0])
	if p.needsParent() {
		unix.Umask(0) // files are made with the mask of whoever asks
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
		threads, _ := os.ReadDir("/proc/self/task")
		if _, err := os.Stat("/proc/thread-self/children"); err != nil || len(threads) == 0 {
			return
		}
		for _, thread := range threads {
			children, _ := os.ReadFile("/proc/self/task/" + thread.Name() + "/children")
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

// serve works on each descriptor that the child hands over.
func (p Plan) serve(channel int) {
	for {
		control := make([]byte, unix.CmsgSpace(4))
		_, size, _, _, err := unix.Recvmsg(channel, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
		if err != nil || size == 0 {
			return
		}
		if fd := int(*(*int32)(unsafe.Pointer(&control[unix.CmsgLen(0)]))); p.Mechanism == Landlock {
			go p.serveCalls(fd)
		} else {
			go forward(fd)
		}
	}
}
