package wrapper

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"deputy/internal/sandbox/caller"
)

// Forkable returns the plan and the target of a wrapped program, if [Plan.Fork] can start that target.
func Forkable(wrapped Program) (plan Plan, target Program, ok bool) {
	if wrapped.Path != Self() || len(wrapped.Args) == 0 || wrapped.Args[0] != confineName {
		return plan, target, false
	}
	plan, target, err := unstage(wrapped.Args[1:])
	return plan, target, err == nil
}

// Fork starts target from this process, which spares a start of this binary.
// dir is a real path, and no stream is below 3. Of attr it obeys what
// [Plan.Wrap] set, Setsid and Pdeathsig. It does not wait for the target's start.
func (p Plan) Fork(target Program, dir string, env []string, streams [3]int, attr syscall.SysProcAttr) (pid int, err error) {
	s := script{dir: dir, outputs: streams[1:]}
	defer s.closeOwn()
	channel, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("open a channel to the sandbox: %w", err)
	}
	s.own = append(s.own, channel[:]...)
	for to, from := range streams {
		s.add("take the standard streams", unix.SYS_DUP3, number(from), number(to))
	}
	if attr.Setsid {
		s.add("start a session", unix.SYS_SETSID)
	}
	s.await(channel[1])
	if err := p.confine(&s, -1); err != nil {
		return 0, err
	}
	s.add("set the signal for the parent's death", unix.SYS_PRCTL, number(unix.PR_SET_PDEATHSIG), number(int(attr.Pdeathsig)))
	s.exec(target, env)
	if pid, err = s.start(attr); err != nil {
		return 0, fmt.Errorf("start the sandbox (%s): %w", p.Mechanism, err)
	}
	release(channel[0])
	return pid, nil
}

// await has the child wait for [release].
func (s *script) await(channel int) {
	s.add("wait for the sandbox's parent", unix.SYS_READ, number(channel), address(s, new(byte)), number(1))
}

func release(channel int) { _, _ = unix.Write(channel, []byte{0}) } // wait tells of a child that has gone

// exec ends a script that is to be forked.
func (s *script) exec(target Program, env []string) {
	s.add("restore the limit on open files", unix.SYS_PRLIMIT64, number(0), number(unix.RLIMIT_NOFILE), address(s, new(fileLimit()))).tolerate(unix.EPERM)
	s.add("start "+target.Path, unix.SYS_EXECVE, s.text(target.Path), s.texts(target.Args), s.texts(env))
}

var firstFileLimit struct {
	sync.Once
	limit syscall.Rlimit
}

// fileLimit returns the limit on open files that this process was started
// with, which Go has raised. The first call lowers it for a moment.
func fileLimit() syscall.Rlimit {
	firstFileLimit.Do(func() {
		var raised syscall.Rlimit
		_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &raised) // this limit always exists
		_ = syscall.Exec("", nil, nil)                        // only this knows the old limit, and sets it before it fails
		// Setrlimit would make Go forget the old one for its own children.
		_, _, _ = unix.RawSyscall6(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(&raised)), uintptr(unsafe.Pointer(&firstFileLimit.limit)), 0, 0)
	})
	return firstFileLimit.limit
}

// start forks a child for the script, which must await its ids, and gives it those.
func (s *script) start(attr syscall.SysProcAttr) (int, error) {
	reasons := make([]string, unix.EHWPOISON+1)
	for errno := range reasons {
		reasons[errno] = syscall.Errno(errno).Error()
	}
	syscall.ForkLock.Lock()
	pid, errno := s.fork(attr.Cloneflags, uintptr(os.Getpid()), reasons)
	syscall.ForkLock.Unlock()
	if errno != 0 {
		return 0, errno
	}
	err := mapIDs(pid, attr)
	if err != nil && unix.Kill(pid, unix.SIGKILL) == nil {
		_, _ = unix.Wait4(pid, nil, 0, nil)
	}
	return pid, err
}

// The runtime keeps these three for programs that fork by themselves.

//go:linkname beforeFork syscall.runtime_BeforeFork
func beforeFork()

//go:linkname afterFork syscall.runtime_AfterFork
func afterFork()

//go:linkname afterForkInChild syscall.runtime_AfterForkInChild
func afterForkInChild()

// fork runs the script, which ends with exec, in a child that dies with the
// calling thread. A child that fails says why, with the reason for its error number.
//
//go:norace
//go:nocheckptr
//go:noinline
func (s *script) fork(flags, parent uintptr, reasons []string) (int, syscall.Errno) {
	beforeFork()
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, flags|uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		afterFork()
		return int(pid), errno
	}
	afterForkInChild()
	_, _, errno = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
	if now, _, _ := syscall.RawSyscall6(unix.SYS_GETPPID, 0, 0, 0, 0, 0, 0); errno == 0 && now == parent {
		failed := s.run()
		for _, text := range [...]string{caller.NotRun, s.steps[failed.step].purpose, ": ", reasons[min(int(failed.errno), len(reasons)-1)], "\n"} {
			_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, 2, uintptr(unsafe.Pointer(unsafe.StringData(text))), uintptr(len(text)), 0, 0, 0)
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, caller.ExitFailed, 0, 0, 0, 0, 0)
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
