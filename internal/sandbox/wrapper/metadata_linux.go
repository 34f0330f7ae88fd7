package wrapper

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock does not cover modes, owners or timestamps. Where it works alone,
// seccomp stops those calls and the parent makes them instead, if the file is
// writable. The parent checks and changes one descriptor of its own, so the
// caller gains nothing by swapping a path or its memory in between.

// A metadataCall takes a descriptor, a path or both, and then its values.
type metadataCall struct {
	number   uint32
	change   func(file int, values []uint64, memory *os.File) error
	fd, path bool
	flagsArg int // 0 if it takes no flags
	noFollow bool
}

func metadataCalls() []metadataCall {
	return append(legacyMetadataCalls(), []metadataCall{
		{number: unix.SYS_FCHMOD, change: changeMode, fd: true},
		{number: unix.SYS_FCHMODAT, change: changeMode, fd: true, path: true},
		{number: unix.SYS_FCHMODAT2, change: changeMode, fd: true, path: true, flagsArg: 3},
		{number: unix.SYS_FCHOWN, change: changeOwner, fd: true},
		{number: unix.SYS_FCHOWNAT, change: changeOwner, fd: true, path: true, flagsArg: 4},
		{number: unix.SYS_UTIMENSAT, change: changeTimes, fd: true, path: true, flagsArg: 3},
	}...)
}

func fdPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

func changeMode(file int, values []uint64, _ *os.File) error {
	var stat unix.Stat_t
	if err := unix.Fstat(file, &stat); err != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.EOPNOTSUPP
	}
	return unix.Chmod(fdPath(file), uint32(values[0]))
}

func changeOwner(file int, values []uint64, _ *os.File) error {
	return unix.Fchownat(file, "", int(int32(values[0])), int(int32(values[1])), unix.AT_EMPTY_PATH)
}

func changeTimes(file int, values []uint64, memory *os.File) error {
	times := [2]unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if values[0] != 0 {
		if _, err := memory.ReadAt(unsafe.Slice((*byte)(unsafe.Pointer(&times)), unsafe.Sizeof(times)), int64(values[0])); err != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(file, "", times[:], unix.AT_EMPTY_PATH)
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id     uint64
	pid, _ uint32
	number uint32
	_      uint32
	_      uint64
	args   [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

func ioctl(fd int, request uintptr, value unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(value)); errno != 0 {
		return errno
	}
	return nil
}

// serveCalls answers until no confined process is left.
func (p Plan) serveCalls(listener int) {
	defer unix.Close(listener)
	tcp, files := broker{services: p.Ports}, fileCalls()
	own, _ := statusOf(uint32(os.Getpid())) // without it every caller counts as an inner layer
	filters := own.filters + 1
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var n notification
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
			continue // the caller was interrupted
		}
		if at := slices.IndexFunc(files, func(call fileCall) bool { return call.number == n.number }); at >= 0 {
			go func() { // opening a FIFO waits for its other end
				value, err := p.changeFile(listener, n, files[at], filters)
				respond(listener, n, errors.Is(err, errNotServed), value, err)
			}()
			continue
		}
		if n.number != unix.SYS_CONNECT && n.number != unix.SYS_LISTEN {
			respond(listener, n, false, 0, p.changeFor(listener, n))
			continue
		}
		go func() { // a connection can take a while
			var proceed bool
			var err error
			if p.Agent {
				proceed, err = tcp.answerForAgent(listener, n, filters)
			} else {
				proceed, err = tcp.answer(listener, n)
			}
			respond(listener, n, proceed, 0, err)
		}()
	}
}

func respond(listener int, n notification, proceed bool, value int, err error) {
	reply := response{id: n.id}
	if proceed {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		reply.errno = -int32(errno)
	} else {
		reply.value = int64(value)
	}
	_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // the caller may be gone
}

func (p Plan) changeFor(listener int, n notification) error {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.pid))
	if err != nil {
		return err
	}
	defer memory.Close()
	for _, call := range metadataCalls() {
		if call.number != n.number {
			continue
		}
		file, values, err := call.open(n, memory)
		if err != nil {
			return err
		}
		defer unix.Close(file)
		// The pid could have passed to another process.
		if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); err != nil {
			return err
		}
		if !p.writable(file) {
			return unix.EACCES
		}
		return call.change(file, values, memory)
	}
	return unix.ENOSYS
}

// open returns the file that the call names, and its remaining arguments.
func (c metadataCall) open(n notification, memory *os.File) (file int, values []uint64, err error) {
	base, values := int32(unix.AT_FDCWD), n.args[:]
	if c.fd {
		base, values = int32(values[0]), values[1:]
	}
	var flags uint64
	if c.flagsArg != 0 {
		flags = n.args[c.flagsArg]
	}
	var path string
	if c.path {
		if address := values[0]; address != 0 {
			if path, err = readText(memory, address); err != nil {
				return -1, nil, err
			}
			if path == "" && flags&unix.AT_EMPTY_PATH == 0 {
				return -1, nil, unix.ENOENT
			}
		}
		values = values[1:]
	}
	mode := unix.O_PATH | unix.O_CLOEXEC
	if path != "" && (c.noFollow || flags&unix.AT_SYMLINK_NOFOLLOW != 0) {
		mode |= unix.O_NOFOLLOW
	}
	file, err = unix.Open(n.locate(base, path), mode, 0)
	return file, values, err
}

func readText(memory *os.File, address uint64) (string, error) {
	text := make([]byte, unix.PathMax)
	count, _ := memory.ReadAt(text, int64(address)) // short at the end of a mapping
	name, _, ended := bytes.Cut(text[:count], []byte{0})
	if !ended {
		return "", unix.EFAULT
	}
	return string(name), nil
}

// locate returns the parent's name for a path that the caller gave beside a folder's descriptor.
func (n notification) locate(folder int32, path string) string {
	process := fmt.Sprintf("/proc/%d/", n.pid)
	base := process + "cwd"
	if folder != unix.AT_FDCWD {
		base = fmt.Sprintf("%sfd/%d", process, folder)
	}
	if rest, own := strings.CutPrefix(path, "/proc/self/"); own {
		return process + rest
	} else if rest, own := strings.CutPrefix(path, "/dev/fd/"); own {
		return process + "fd/" + rest
	} else if path == "" {
		return base
	} else if path[0] != '/' {
		return base + "/" + path
	}
	return path
}

func (p Plan) writable(file int) bool {
	var opened unix.Stat_t
	if unix.Fstat(file, &opened) == nil && opened.Nlink == 0 && opened.Mode&unix.S_IFMT == unix.S_IFREG {
		return true
	}
	name, ok := nameOf(file)
	return ok && p.mayWrite(name)
}

// mayWrite also protects the other spellings of a name, which some file systems take as one.
func (p Plan) mayWrite(name string) bool {
	var folded Paths
	for _, path := range p.Paths {
		folded = append(folded, Path{strings.ToLower(path.Name), path.Access})
	}
	return p.Paths.At(name) == Write && folded.At(strings.ToLower(name)) == Write
}

// nameOf returns the path that leads to an open file.
func nameOf(file int) (string, bool) {
	name, err := os.Readlink(fdPath(file))
	if err != nil {
		return "", false
	}
	// A file on a detached mount reports a name that is not its own.
	again, err := pin(name)
	if err != nil {
		return "", false
	}
	defer unix.Close(again)
	var opened, named unix.Stat_t
	return name, unix.Fstat(file, &opened) == nil && unix.Fstat(again, &named) == nil && named.Dev == opened.Dev && named.Ino == opened.Ino
}
