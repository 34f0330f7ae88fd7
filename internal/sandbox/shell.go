package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"deputy/internal/sandbox/caller"
	"deputy/internal/sandbox/wrapper"
)

// ShellOptions describe a [Shell].
type ShellOptions struct {
	// Program is the absolute path of the real shell. It must be the one for
	// which the calling program writes its commands.
	Program string
	Rules   Rules
	// Env holds NAME=value entries to set for confined commands.
	Env []string
	// PassThrough lists programs, each an absolute path and its arguments, that
	// run outside the command layer. A string matches if it is exactly those
	// words, however quoted; the words are then run with no shell.
	PassThrough [][]string
	// Evaluated says that the calling program wraps each command in a script of
	// its own, as the one quoted argument of its only eval. Grants are then
	// matched against that argument. Leave it unset if the author of a command
	// controls the whole string.
	Evaluated bool
}

// Shell is an executable through which another program runs commands in the
// [Command] layer. It takes one shell string, or else the real shell's own
// arguments. It is named bash, so its folder can go first on PATH; commands get
// PATH without that folder. Its methods are safe for concurrent use.
type Shell struct {
	shellFolder
	machine Machine

	mu    sync.Mutex
	state wrapper.ShellState
}

// WriteShell puts a shell into dir, which it creates if need be and the caller
// removes. The folder is the shell's alone, and is hidden from its commands. The
// caller must let the calling program read it, but not write there.
func (m Machine) WriteShell(dir string, options ShellOptions) (*Shell, error) {
	for _, argv := range append([][]string{{options.Program}}, options.PassThrough...) {
		if len(argv) == 0 || !filepath.IsAbs(argv[0]) {
			return nil, fmt.Errorf("shell program %q must start with an absolute path", argv)
		}
	}
	folder, err := newShellFolder(dir)
	if err != nil {
		return nil, err
	}
	s := &Shell{shellFolder: folder, machine: m, state: wrapper.ShellState{
		Program: options.Program, PassThrough: options.PassThrough, Evaluated: options.Evaluated, Env: options.Env,
	}}
	if err := s.SetRules(options.Rules); err != nil {
		return nil, err
	}
	return s, nil
}

// SetRules changes the rules for commands that start from now on.
func (s *Shell) SetRules(rules Rules) error {
	plan, err := s.plan(rules)
	if err != nil {
		return err
	}
	return s.update(func(state *wrapper.ShellState) { state.Plan = plan })
}

// Grant lets the next run of exactly this command use other rules. That run uses
// the grant up, however many race for it, and no other command can take it.
// Call revoke once the command has ended or will not come; a grant also ends
// with this process.
func (s *Shell) Grant(command string, rules Rules) (revoke func(), err error) {
	plan, err := s.plan(rules)
	if err != nil {
		return nil, err
	}
	if command == "" {
		return nil, errors.New("a granted command must not be empty")
	}
	grant := wrapper.Grant{Command: command, Ticket: "ticket-" + rand.Text(), Plan: plan}
	path := filepath.Join(s.dir, grant.Ticket)
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, fmt.Errorf("create %s: %w", path, err)
	}
	ticket, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	revoke = func() {
		os.Remove(path)
		ticket.Close()
		// Without its ticket, an entry that stays behind grants nothing.
		_ = s.update(func(state *wrapper.ShellState) {
			state.Grants = slices.DeleteFunc(state.Grants, func(other wrapper.Grant) bool { return other.Ticket == grant.Ticket })
		})
	}
	if _, err = ticket.Write([]byte{1}); err == nil {
		err = s.update(func(state *wrapper.ShellState) { state.Grants = append(state.Grants, grant) })
	}
	if err != nil {
		revoke()
		return nil, err
	}
	return revoke, nil
}

func (s *Shell) plan(rules Rules) (wrapper.Plan, error) {
	rules.Hidden = append(slices.Clip(rules.Hidden), s.dir)
	return s.machine.enforceable(Command, rules)
}

func (s *Shell) update(change func(*wrapper.ShellState)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
	return s.save(wrapper.ShellFile, wrapper.Encode(&s.state))
}

// A shellFolder holds a shell's executable, and the state that it reads.
type shellFolder struct{ dir string }

func newShellFolder(dir string) (f shellFolder, err error) {
	if f.dir, err = (Resolver{}).resolve(dir); err != nil {
		return f, err
	}
	if err = os.MkdirAll(f.dir, 0o700); err == nil {
		err = installBinary(f.Path())
	}
	if err != nil {
		return f, fmt.Errorf("write the shell: %w", err)
	}
	return f, nil
}

// Path returns the executable.
func (f shellFolder) Path() string { return filepath.Join(f.dir, caller.ShellName) }

// save replaces a file in one step, as commands may be reading it.
func (f shellFolder) save(name, text string) error {
	path := filepath.Join(f.dir, name)
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Quote returns the shell string that stands for exactly these words.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
