package wrapper

import (
	"fmt"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A script is system calls that are prepared beforehand, so that a forked child,
// in which Go's runtime does not work, can make them. That spares each command
// a second start of this binary.
type script struct {
	// dir is the program's working folder, and outputs are its standard output and error.
	dir     string
	outputs []int
	steps   []*step
	// own are the descriptors that were opened for the steps, and close at exec.
	own []int
	// held keeps alive, and off the stack, what the steps know only by address.
	held []unsafe.Pointer
}

// scriptHere returns an empty script for a program that takes this process's place.
func scriptHere() (*script, error) {
	dir, err := unix.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the working folder: %w", err)
	}
	return &script{dir: dir, outputs: []int{1, 2}}, nil
}

func (s *script) closeOwn() {
	for _, fd := range s.own {
		unix.Close(fd)
	}
}

type step struct {
	purpose string
	call    uintptr
	args    [6]arg
	// harmless errors make the step fail without ending the script.
	harmless [2]syscall.Errno
	// The step is left out if after failed, or if instead did not.
	after, instead *step
	// result points to where the call's result goes, which is -1 on failure.
	result *int32
}

// An arg is a value, or else the result of an earlier step.
type arg struct {
	value uintptr
	from  *step
}

func number[T int | uint | uintptr](value T) arg { return arg{value: uintptr(value)} }

func resultOf(earlier *step) arg { return arg{from: earlier} }

func address[T any](s *script, value *T) arg {
	s.held = append(s.held, unsafe.Pointer(value))
	return number(uintptr(unsafe.Pointer(value)))
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

func (s *script) text(text string) arg { return address(s, cString(text)) }

func (s *script) texts(texts []string) arg {
	list := make([]*byte, len(texts)+1)
	for i, text := range texts {
		list[i] = cString(text)
	}
	return address(s, &list[0])
}

// add appends a call, which is left out if one whose result it takes has failed.
func (s *script) add(purpose string, call uintptr, args ...arg) *step {
	added := &step{purpose: purpose, call: call, result: new(int32)}
	copy(added.args[:], args)
	for _, a := range args {
		if a.from != nil {
			added.after = a.from
		}
	}
	s.steps = append(s.steps, added)
	return added
}

// close keeps the table of descriptors small. Growing it takes milliseconds in a process with threads.
func (s *script) close(opened *step) { s.add("close", unix.SYS_CLOSE, resultOf(opened)) }

func (st *step) tolerate(errors ...syscall.Errno) *step {
	copy(st.harmless[:], errors)
	return st
}

// A failure is the step that ended a script, if errno is not 0.
type failure struct {
	step  int
	errno syscall.Errno
}

func (s *script) explain(f failure) error {
	if f.errno == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", s.steps[f.step].purpose, f.errno)
}

// run must neither allocate nor grow the stack.
//
//go:nosplit
//go:norace
func (s *script) run() failure {
	for i, st := range s.steps {
		*st.result = -1
		if st.after != nil && *st.after.result < 0 || st.instead != nil && *st.instead.result >= 0 {
			continue
		}
		var a [6]uintptr
		for j := range a {
			if a[j] = st.args[j].value; st.args[j].from != nil {
				a[j] = uintptr(*st.args[j].from.result)
			}
		}
		result, _, errno := syscall.RawSyscall6(st.call, a[0], a[1], a[2], a[3], a[4], a[5])
		if errno == 0 {
			*st.result = int32(result)
		} else if errno != st.harmless[0] && errno != st.harmless[1] {
			return failure{i, errno}
		}
	}
	return failure{}
}

// hand sends the descriptor that a step opens, unless that fails.
func (s *script) hand(channel int, opened *step) *step {
	control := unix.UnixRights(0)
	opened.result = (*int32)(unsafe.Pointer(&control[unix.CmsgLen(0)]))
	message := &unix.Msghdr{Iov: &unix.Iovec{Base: new(byte), Len: 1}, Iovlen: 1, Control: &control[0], Controllen: uint64(len(control))}
	sent := s.add("reach the sandbox's parent", unix.SYS_SENDMSG, number(channel), address(s, message))
	sent.after = opened
	return sent
}
