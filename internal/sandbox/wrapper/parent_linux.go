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
	page, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(failure{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return fmt.Errorf("share memory with the sandbox: %w", err)
	}
	failed := (*failure)(unsafe.Pointer(&page[0]))
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("adopt the command's orphans: %w", err)
	}

	// The child waits twice: for its ids, and until signals would be passed on.
	var s script
	await := func() {
		s.add("wait for the sandbox's parent", unix.SYS_READ, number(channel[1]), address(&s, new(byte)), number(1))
	}
	release := func() { _, _ = unix.Write(channel[0], []byte{0}) } // wait tells of a child that has gone
	await()
	if err := p.confine(&s, channel[1]); err != nil {
		return err
	}
	await()
	s.add("start "+target.Path, unix.SYS_EXECVE, s.text(target.Path), s.texts(target.Args), s.texts(os.Environ()))

	raiseAgain := restoreFileLimit()
	pid, errno := s.fork(attr.Cloneflags, uintptr(os.Getpid()), failed)
	if errno != 0 {
		return fmt.Errorf("start the sandbox (%s): %w", p.Mechanism, errno)
	}
	if err := mapIDs(pid, attr); err != nil {
		return fmt.Errorf("start the sandbox (%s): %w", p.Mechanism, err)
	}
	release()
	raiseAgain()
	unix.Close(channel[1])
	signals := catchSignals()
	release()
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
			if err := s.explain(*failed); err != nil {
				return err
			}
			if !p.Agent {
				endOrphans()
			}
			exitAs(status)
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("wait for the sandbox: %w", err)
		}
	}
}

// restoreFileLimit gives this process the limit on open files that it was started with, which Go has raised.
func restoreFileLimit() (raiseAgain func()) {
	var raised syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &raised)
	_ = syscall.Exec("", nil, nil) // only this knows the old limit, and sets it before it fails
	return func() {
		if err == nil {
			_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &raised) // with the old one it serves fewer connections
		}
	}
}

// mapIDs gives a child in a new user namespace the ids in attr.
func mapIDs(pid int, attr syscall.SysProcAttr) error {
	if attr.Cloneflags&unix.CLONE_NEWUSER == 0 {
		return nil
	}
	lines := func(maps []syscall.SysProcIDMap) (text string) {
		for _, ids := range maps {
			text += fmt.Sprintln(ids.ContainerID, ids.HostID, ids.Size)
		}
		return text
	}
	for _, file := range [][2]string{{"uid_map", lines(attr.UidMappings)}, {"setgroups", "deny"}, {"gid_map", lines(attr.GidMappings)}} {
		fd, err := unix.Open(fmt.Sprintf("/proc/%d/%s", pid, file[0]), unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			_, err = unix.Write(fd, []byte(file[1]))
			unix.Close(fd)
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", file[0], err)
		}
	}
	return nil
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
