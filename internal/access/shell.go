package access

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"deputy/internal/environ"
	"deputy/internal/sandbox"
	"deputy/runner"
)

// confinedVariable tells a shim that it already runs in a command's sandbox, in which no other can start.
const confinedVariable = "DEPUTY_CONFINED"

// Shell implements [runner.Host]'s. Its files go into the scratch folder, and launch starts the commands of a remote one.
func (p *Policy) Shell(options runner.ShellOptions, launch Launcher) (shell runner.Shell, err error) {
	if !p.confines() {
		return nil, nil
	}
	if !p.scope.Alone {
		sandbox.KeepBinary(filepath.Join(p.scope.Home.Run(), "shell"))
	}
	base := &shellBase{policy: p}
	if base.dir, err = os.MkdirTemp(p.scope.Scratch, "shell"); err != nil {
		return nil, err
	}
	if options.Remote {
		shell, err = newRemoteShell(base, options.Program, launch)
	} else {
		shell, err = newLocalShell(base, options)
	}
	if err != nil {
		return nil, err
	}
	return shell, base.writeShims(shell.Path())
}

// shellBase is what both kinds of [runner.Shell] have.
type shellBase struct {
	policy *Policy
	dir    string
}

func (s *shellBase) own() string { return filepath.Join(s.dir, "own") }

func (s *shellBase) Shims() string { return filepath.Join(s.dir, "shims") }

func (s *shellBase) Hint(output string) string { return s.policy.hint(Tool, output) }

func (s *shellBase) writeShims(shell string) error {
	if err := os.Mkdir(s.Shims(), 0o700); err != nil {
		return err
	}
	git, err := environ.LookPath(s.policy.scope.Env, "", "git")
	if err != nil {
		return nil // without git there is nothing to confine
	}
	script := fmt.Sprintf("#!/bin/sh\n[ -z \"$%s\" ] || exec %[2]s \"$@\"\nexec %[3]s -c 'exec \"$0\" \"$@\"' %[2]s \"$@\"\n", confinedVariable, sandbox.Quote(git), sandbox.Quote(shell))
	return sandbox.WriteExecutable(filepath.Join(s.Shims(), "git"), strings.NewReader(script))
}
