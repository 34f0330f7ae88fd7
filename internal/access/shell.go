package access

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"syscall"

	"deputy/internal/environ"
	"deputy/internal/sandbox"
	"deputy/runner"
)

// confinedVariable tells a shim that it already runs in a sandbox, in which no other can start.
const confinedVariable = "DEPUTY_CONFINED"

// shell implements [runner.Shell].
type shell struct {
	*sandbox.Shell
	policy *Policy
	shims  string

	mu    sync.Mutex
	rules sandbox.Rules
}

// Shell implements [runner.Host]'s. Its files go into the scratch folder.
func (p *Policy) Shell(options runner.ShellOptions) (runner.Shell, error) {
	if !p.confines() {
		return nil, nil
	}
	p.hasShell.Store(true)
	dir, err := os.MkdirTemp(p.scope.Scratch, "shell")
	if err != nil {
		return nil, err
	}
	rules, err := p.kernelRules(Tool, runner.Opening{})
	if err != nil {
		return nil, err
	}
	if !p.scope.Alone {
		sandbox.KeepBinary(filepath.Join(p.scope.Home.Run(), "shell"))
	}
	s := &shell{policy: p, rules: rules, shims: filepath.Join(dir, "shims")}
	s.Shell, err = p.scope.Machine.WriteShell(filepath.Join(dir, "own"), sandbox.ShellOptions{
		Program: options.Program, PassThrough: options.PassThrough, Evaluated: options.Evaluated,
		Rules: rules, Env: environ.With(p.Env(p.caches.Env), confinedVariable+"=1"),
	})
	if err != nil {
		return nil, err
	}
	return s, s.writeShims()
}

func (s *shell) writeShims() error {
	if err := os.Mkdir(s.shims, 0o700); err != nil {
		return err
	}
	git, err := environ.LookPath(s.policy.scope.Env, "", "git")
	if err != nil {
		return nil // without git there is nothing to confine
	}
	script := fmt.Sprintf("#!/bin/sh\n[ -z \"$%s\" ] || exec %[2]s \"$@\"\nexec %[3]s -c 'exec \"$0\" \"$@\"' %[2]s \"$@\"\n", confinedVariable, sandbox.Quote(git), sandbox.Quote(s.Path()))
	// A process forked meanwhile would hold the file open, and running it would fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(filepath.Join(s.shims, "git"), []byte(script), 0o500)
}

func (s *shell) Shims() string { return s.shims }

func (s *shell) Hint(output string) string { return s.policy.hint(Tool, output) }

func (s *shell) Expect(command string, opened runner.Opening) (done func(), err error) {
	end, err := s.policy.begin()
	if err != nil {
		return nil, err
	}
	revoke := func() {}
	if err = s.refresh(); err == nil && !isNothing(opened) {
		var rules sandbox.Rules
		if rules, err = s.policy.kernelRules(Tool, opened); err == nil {
			revoke, err = s.Grant(command, rules)
		}
	}
	if err != nil {
		end()
		return nil, err
	}
	return func() {
		revoke()
		end()
		if s.policy.scope.WritePaths != nil {
			_ = s.refresh() // rules that name a missing path only stop a command from starting
		}
	}, nil
}

// refresh makes the rules those for the files as they are now.
func (s *shell) refresh() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	rules, err := s.policy.kernelRules(Tool, runner.Opening{})
	if err != nil || reflect.DeepEqual(rules, s.rules) {
		return err
	}
	if err = s.SetRules(rules); err == nil {
		s.rules = rules
	}
	return err
}
