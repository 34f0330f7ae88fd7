// Package wrapper is the part of package sandbox that runs in the started
// process: any binary that links it can be re-executed to confine a program.
//
// It acts in init, before the slow initialisers of the binary's libraries. Go
// initialises packages in import path order as their imports become ready, so
// this one must import nothing that becomes ready late: not os/exec, net,
// net/netip or path/filepath, for which path stands in.
package wrapper

import (
	"errors"
	"fmt"
	"os"
	filepath "path"
	"strings"
	"syscall"

	"deputy/internal/sandbox/caller"
)

// The names under which the binary is started to play each part.
const (
	confineName = "deputy-sandbox-confine"
	parentName  = "deputy-sandbox-parent"
	canaryName  = "deputy-sandbox-canary"
)

func init() {
	if len(os.Args) == 0 {
		return
	}
	var err error
	switch name := filepath.Base(os.Args[0]); name {
	case confineName, parentName:
		err = runStage(name, os.Args[1:])
	case canaryName:
		err = runCanary(os.Args[1:])
	case caller.ShellName:
		err = runShell(os.Args[1:])
	default:
		if len(os.Args) < 2 || os.Args[1] != GoCacheWord {
			return
		}
		err = runGoCache(os.Args[2:])
	}
	// A part that succeeds execs or exits.
	fmt.Fprintf(os.Stderr, caller.NotRun+"%v\n", err)
	os.Exit(caller.ExitFailed)
}

// Mechanism names what does the confining.
type Mechanism string

// The mechanisms.
const (
	None       Mechanism = "none"
	Namespaces Mechanism = "namespaces"
	Landlock   Mechanism = "landlock"
	Seatbelt   Mechanism = "sandbox-exec"
)

// Access is what a process may do at and below a path.
type Access string

// The kinds of access.
const (
	Read   Access = "read"
	Write  Access = "write"
	Hidden Access = "hidden"
)

// Path sets the access below Name, which is absolute and leads through no symbolic link.
type Path struct {
	Name   string
	Access Access
}

// Paths is sorted so that a folder comes before what it holds.
type Paths []Path

// At returns the access that the nearest enclosing path gives to name.
func (paths Paths) At(name string) Access {
	access := Read
	for _, path := range paths {
		if Within(name, path.Name) {
			access = path.Access
		}
	}
	return access
}

// Within reports whether the clean path name is folder or lies below it.
func Within(name, folder string) bool {
	return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}

// Plan is a set of rules resolved for one machine.
type Plan struct {
	Mechanism Mechanism
	ABI       int // of Landlock
	Agent     bool
	Paths     Paths
	Network   bool
	Ports     []uint16
	Sockets   []string
	AnySocket bool
	// HostLoopback lets a Seatbelt plan serve on the host's loopback, and reach the ports that were free when it started.
	HostLoopback bool
}

// Program is an executable and its arguments, the zeroth included.
type Program struct {
	Path string
	Args []string
}

func (p Program) exec() error {
	return fmt.Errorf("start %s: %w", p.Path, syscall.Exec(p.Path, p.Args, os.Environ()))
}

// stage returns the program that plays the named part for plan and then runs target.
func stage(name string, plan Plan, target Program) Program {
	return Program{Self(), append([]string{name, Encode(&plan), target.Path}, target.Args...)}
}

func unstage(args []string) (plan Plan, target Program, err error) {
	if len(args) < 3 || !decode(args[0], &plan) {
		return plan, target, errors.New("a plan and a program are needed")
	}
	return plan, Program{args[1], args[2:]}, nil
}

func runStage(name string, args []string) error {
	plan, target, err := unstage(args)
	if err != nil {
		return err
	}
	if name == parentName {
		return plan.run(target)
	}
	if err := plan.enter(); err != nil {
		return err
	}
	return target.exec()
}

// MaxPorts keeps a plan's listeners well within the usual limit on open files.
const MaxPorts = 100

// Crowded is the number of entries past which a folder is too costly to go through at each start.
const Crowded = 128

// MaxLinks is how many symbolic links Linux follows in one path.
const MaxLinks = 40
