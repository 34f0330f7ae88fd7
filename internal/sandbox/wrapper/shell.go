package wrapper

import (
	"fmt"
	"os"
	filepath "path"
	"slices"
	"strings"
	"syscall"

	"deputy/internal/sandbox/caller"
)

// ShellFile holds a [ShellState], beside the shell's executable.
const ShellFile = "rules"

// ExecScript only runs its arguments, so no real shell is started for it.
const ExecScript = `exec "$0" "$@"`

// ShellState is read afresh for each command.
type ShellState struct {
	Program     string
	Evaluated   bool
	Env         []string
	Plan        Plan
	PassThrough [][]string
	Grants      []Grant
}

// A Grant lets one run of Command use Plan.
// Ticket names a FIFO that holds one byte: reading it is atomic, and works on a
// read-only mount.
type Grant struct {
	Command string
	Ticket  string
	Plan    Plan
}

func runShell(args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir := filepath.Dir(self)
	text, err := caller.ReadFile(filepath.Join(dir, ShellFile))
	if err != nil {
		return fmt.Errorf("read the shell's rules: %w", err)
	}
	var state ShellState
	if !decode(text, &state) {
		return fmt.Errorf("the shell's rules in %s are damaged", dir)
	}
	if path, set := os.LookupEnv("PATH"); set {
		if err := os.Setenv("PATH", PathWithout(path, dir)); err != nil {
			return err
		}
	}
	args = ShellArgs(args)
	target := Program{state.Program, append([]string{state.Program}, args...)}
	if len(args) > 2 && args[0] == "-c" && args[1] == ExecScript && filepath.IsAbs(args[2]) {
		target = Program{args[2], args[2:]}
	}
	if len(args) != 2 || args[0] != "-c" {
		return state.run(state.Plan, target)
	}
	words := Split(args[1])
	for _, argv := range state.PassThrough {
		if slices.Equal(words, argv) {
			return Program{argv[0], argv}.exec()
		}
	}
	command := args[1]
	if state.Evaluated {
		command = evaluated(words)
	}
	for _, grant := range state.Grants {
		if grant.Command == command && take(filepath.Join(dir, grant.Ticket)) {
			return state.run(grant.Plan, target)
		}
	}
	return state.run(state.Plan, target)
}

func (s ShellState) run(plan Plan, target Program) error {
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return plan.run(target)
}

// PathWithout takes the shell's folder from PATH, so that the command's own scripts find the real bash.
func PathWithout(path, dir string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(path, ":"), func(folder string) bool { return folder == dir }), ":")
}

// ShellArgs returns the real shell's arguments. One alone is a shell string.
func ShellArgs(args []string) []string {
	if len(args) == 1 && !strings.HasPrefix(args[0], "-") {
		return []string{"-c", args[0]}
	}
	return args
}

func take(ticket string) bool {
	fd, err := syscall.Open(ticket, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	count, _ := syscall.Read(fd, make([]byte, 1))
	return count == 1
}
