// Package sandbox has the kernel confine a process to a set of [Rules].
//
// [Probe] finds what this machine enforces. [Machine.Confine] then confines a
// command that we [Start], and [Machine.WriteShell] those that another program
// starts. [Caches] says what builds need, and [LooksBlocked] whether a failure
// may be the sandbox's doing. Any binary that imports this package can serve as
// the wrapper, tests included.
//
// # Failing closed
//
// Rules that rely on a [Promise] which the machine does not keep are refused
// with an [UnenforcedError]; to run anyway, the caller drops that rule knowingly.
// [Metadata], [Sockets] and [Signals] belong to no rule: they are enforced
// where possible, and the caller checks [Machine.Keeps] if it needs them. When
// the wrapper itself fails, the program does not run: stderr says why, and the
// exit status is [ExitFailed].
//
// # Layers
//
// The [Command] layer is for a shell command, the [Agent] layer for a whole
// program. No layer is started inside another, which macOS does not allow: an
// agent's commands come back through [ServeShell], to be confined beside it.
// Each command is its own sandbox: it can neither signal nor, without Network,
// connect to what an earlier command left running.
//
// # Mechanisms
//
// [Namespaces] keeps every promise with Landlock ABI 9. Below that a command
// can open no Unix socket, not even its own, unless AnySocket is set; below ABI
// 6 it can signal outside. A command may be unable to read a file that appears
// after its start in a folder above a hidden one.
//
// [Landlock] works alone where user namespaces are forbidden. A parent process
// makes the changes in a folder that holds a protected path; there a socket can
// be made, and openat2 can write, only in the folders that it had at the start.
// From ABI 4 it keeps [Loopback] and [Services], for TCP alone and on the host's
// own ports. Hidden files cannot be read, but their names can, and an agent too
// cannot read what appears later above them. Extended
// attributes cannot be set anywhere, and /dev/shm is not writable.
//
// [Seatbelt] is macOS's sandbox-exec. Its [Loopback] is the host's, for TCP, less
// the ports that have a server when the command starts.
//
// A process stays outside to wait only for a [Shell] on Linux, for Services, and
// under [Landlock]. It passes on signals and the exit status, and ends whatever
// a command leaves running.
//
// # Not covered
//
// Reads of whatever is not hidden; the environment; descriptors that the caller
// passes in, and its terminal unless it sets Setsid; hard links that already
// lead out of a writable folder; a ReadOnly or Hidden path that does not exist
// when the process starts. With [Namespaces], a protected file that a process
// outside replaces is then as open as its folder. Only a command still cannot read
// it, unless that folder is writable or has more than [wrapper.Crowded] entries.
package sandbox

import (
	"fmt"
	"os/exec"
	"slices"
	"syscall"

	"deputy/internal/sandbox/caller"
	"deputy/internal/sandbox/wrapper"
)

// ExitFailed is the exit status when the wrapper did not run the program.
const ExitFailed = caller.ExitFailed

// Layer says what kind of process is confined.
type Layer int

const (
	// Command applies all of the rules.
	Command Layer = iota
	// Agent applies only the rules on paths. It keeps the network and can reach
	// Unix sockets; with [Namespaces], not those that are hidden.
	Agent
)

// Mechanism names what does the confining.
type Mechanism = wrapper.Mechanism

// The mechanisms, which the package comment describes.
const (
	None       = wrapper.None
	Namespaces = wrapper.Namespaces
	Landlock   = wrapper.Landlock
	Seatbelt   = wrapper.Seatbelt
)

// Promise is one thing that a machine can enforce, worded for people.
type Promise string

// The promises.
const (
	Writes       Promise = "no writes outside the writable paths"
	Metadata     Promise = "no changes to modes, times or attributes outside them"
	ReadOnly     Promise = "protected paths inside writable ones"
	Hidden       Promise = "hidden paths"
	Network      Promise = "no network"
	Loopback     Promise = "a loopback of the command's own"
	Services     Promise = "allowed local services"
	Sockets      Promise = "no Unix sockets outside"
	NamedSockets Promise = "allowed Unix sockets"
	Signals      Promise = "no signals to processes outside"
	AgentLayer   Promise = "confinement of a whole agent"
)

// Machine is what [Probe] found. The zero value confines nothing.
type Machine struct {
	Mechanism   Mechanism
	LandlockABI int // 0 without Landlock
	Kept        []Promise
	// Reason says why each better mechanism failed, if one did.
	Reason string

	hostLoopback bool
}

// Keeps reports whether a canary proved the promise.
func (m Machine) Keeps(promise Promise) bool { return slices.Contains(m.Kept, promise) }

// UnenforcedError refuses rules that the machine cannot enforce.
type UnenforcedError struct {
	Promise Promise
	Machine Machine
}

func (e *UnenforcedError) Error() string {
	text := fmt.Sprintf("this machine's sandbox (%s) cannot provide: %s", e.Machine.Mechanism, e.Promise)
	if e.Machine.Reason != "" {
		text += " (" + e.Machine.Reason + ")"
	}
	return text
}

// Check returns the error that [Machine.Confine] would.
func (m Machine) Check(layer Layer, rules Rules) error {
	_, err := m.enforceable(layer, rules)
	return err
}

// Confine rewrites the Path, Args and SysProcAttr of cmd, which is not yet
// started, to run it under the rules. Afterwards the caller may set anything
// else, and add to SysProcAttr but not replace it. On an error cmd will not start.
func (m Machine) Confine(cmd *exec.Cmd, layer Layer, rules Rules) error {
	plan, err := m.enforceable(layer, rules)
	if err == nil {
		err = wrap(cmd, plan)
	}
	if err != nil {
		cmd.Err = err
	}
	return err
}

func wrap(cmd *exec.Cmd, plan wrapper.Plan) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	target := wrapper.Program{Path: cmd.Path, Args: cmd.Args}
	if len(target.Args) == 0 {
		target.Args = []string{cmd.Path}
	}
	wrapped, err := plan.Wrap(target, cmd.SysProcAttr)
	cmd.Path, cmd.Args = wrapped.Path, wrapped.Args
	return err
}

func (m Machine) enforceable(layer Layer, rules Rules) (wrapper.Plan, error) {
	plan, err := m.plan(layer, rules)
	if err != nil {
		return plan, err
	}
	for _, promise := range reliedOn(plan) {
		if !m.Keeps(promise) {
			return plan, &UnenforcedError{promise, m}
		}
	}
	return plan, nil
}

func reliedOn(plan wrapper.Plan) []Promise {
	promises := []Promise{Writes}
	need := func(promise Promise, when bool) {
		if when {
			promises = append(promises, promise)
		}
	}
	need(AgentLayer, plan.Agent)
	for i, path := range plan.Paths {
		need(ReadOnly, path.Access != wrapper.Write && plan.Paths[:i].At(path.Name) == wrapper.Write)
		need(Hidden, path.Access == wrapper.Hidden)
	}
	need(Network, !plan.Network)
	need(Services, len(plan.Ports) > 0)
	need(NamedSockets, len(plan.Sockets) > 0 && !plan.AnySocket)
	return promises
}
