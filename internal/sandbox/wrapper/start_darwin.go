package wrapper

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Self returns a path that starts this binary, or "" if there is none.
func Self() string {
	path, _ := os.Executable()
	return path
}

// Candidates lists the mechanisms worth trying, best first, and the Landlock ABI.
func Candidates() ([]Mechanism, int) { return []Mechanism{Seatbelt}, 0 }

// Wrap returns the program that runs target under the plan.
func (p Plan) Wrap(target Program, _ *syscall.SysProcAttr) (Program, error) {
	return p.seatbelt(target), nil
}

func (p Plan) run(target Program) error { return p.seatbelt(target).exec() }

func (p Plan) enter() error { return errors.New("only Linux confines a process in place") }

func (p Plan) seatbelt(target Program) Program {
	const path = "/usr/bin/sandbox-exec"
	var sockets []byte
	if p.HostLoopback {
		sockets, _ = unix.SysctlRaw("net.inet.tcp.pcblist_n") // without them, the loopback stays closed
	}
	return Program{path, slices.Concat([]string{path}, p.SeatbeltArgs(sockets), []string{"--", target.Path}, target.Args[1:])}
}
