package proc

import (
	"fmt"
	"syscall"
)

// Exit is how a program ended.
type Exit struct{ status syscall.WaitStatus }

// Success reports an exit status of 0.
func (e Exit) Success() bool { return e.status.Exited() && e.status.ExitStatus() == 0 }

// Signalled reports that a signal ended the program, or that it exited as
// shells and launchers do when their child was killed or terminated.
func (e Exit) Signalled() bool {
	passedOn := syscall.Signal(e.status.ExitStatus() - 128)
	return e.status.Signaled() || passedOn == syscall.SIGKILL || passedOn == syscall.SIGTERM
}

func (e Exit) String() string {
	if e.status.Signaled() {
		return fmt.Sprintf("signal %d (%s)", int(e.status.Signal()), e.status.Signal())
	}
	return fmt.Sprintf("exit status %d", e.status.ExitStatus())
}

// Code is the exit status as a shell would give it: 128 and the signal's number for a program that a signal ended.
func (e Exit) Code() int {
	if e.status.Signaled() {
		return 128 + int(e.status.Signal())
	}
	return e.status.ExitStatus()
}
