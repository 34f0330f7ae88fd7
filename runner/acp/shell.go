package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"deputy/internal/environ"
	"deputy/internal/sandbox"
	"deputy/runner"
)

// howToAsk comes beforehand, since the protocol cannot add a hint to a command's output.
const howToAsk = "Your shell commands run in a sandbox. They can write only the task's own files and $TMPDIR, have no network, " +
	"and reach only servers that they start themselves. If one is blocked and the task needs it, run it again with the first line\n" +
	"# deputy-allow: WHAT\nwhere WHAT is one or more of: network, git, localhost:PORT, an /absolute/path to write. " +
	"Your caller is then asked, for that one run."

// shim stands for bash. It confines each command string, and leaves alone the
// scripts that start the agent itself. Agents wrap a command in lines of their
// own, so one that was granted more is known by being contained.
const shim = `#!/bin/sh
case $1 in -*|+*|'') ;; *) exec %[1]s "$@" ;; esac
PATH=%[2]s
SHELL=%[1]s
unset $DEPUTY_UNSET DEPUTY_UNSET
for grant in %[3]s/grant-*; do
	wanted=$(cat "$grant/command" 2>/dev/null) && [ -n "$wanted" ] || continue
	case $* in *"$wanted"*) cat "$grant/output"; exec test -e "$grant/succeeded" ;; esac
done
exec %[4]s "$@"
`

// setOwnEnv sets a variable for the program, and has the shim take it from the commands.
func (l *launch) setOwnEnv(name, value string) {
	l.setEnv(name+"="+value, "DEPUTY_UNSET="+environ.Get(l.Env, "DEPUTY_UNSET")+" "+name)
}

// shell has a program's commands run within the task's access.
type shell struct {
	launch   *launch
	confined runner.Shell
	// bash is the real shell, and path the shim.
	bash, path string
}

// newShell puts the shim where agents look for a shell. It returns nil if commands are not to be confined.
func newShell(l *launch) (*shell, error) {
	bash, err := environ.LookPath(l.Env, "", "bash")
	if err != nil {
		bash = "/bin/sh"
	}
	confined, err := l.host.Shell(runner.ShellOptions{Program: bash})
	if confined == nil || err != nil {
		return nil, err
	}
	bin, path := filepath.Join(l.files, "bin"), environ.Get(l.Env, "PATH")
	s := &shell{launch: l, confined: confined, bash: bash, path: filepath.Join(bin, "bash")}
	l.briefing = append(l.briefing, howToAsk)
	l.setEnv("PATH="+bin+":"+confined.Shims()+":"+path, "SHELL="+s.path)
	script := fmt.Appendf(nil, shim, sandbox.Quote(bash), sandbox.Quote(path), sandbox.Quote(l.files), sandbox.Quote(confined.Path()))
	// A process forked meanwhile would hold the file open, and running it would fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return s, errors.Join(os.Mkdir(bin, 0o700), os.WriteFile(s.path, script, 0o500))
}

// expect prepares for one run of an allowed command. What a command was granted
// may lie beyond the sandbox of the agent's program, so such a command is
// started from here when the shim comes to read its output.
func (s *shell) expect(command, folder string, opened runner.Opening) (done func(), err error) {
	if len(opened.Allow)+len(opened.Paths) == 0 {
		return s.confined.Expect(command, opened)
	}
	spec := s.launch.spec
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(spec.Dir, folder)
	}
	grant, err := os.MkdirTemp(s.launch.files, "grant-")
	if err != nil {
		return nil, err
	}
	pipe, wanted := filepath.Join(grant, "output"), filepath.Join(grant, "command")
	if err := errors.Join(syscall.Mkfifo(pipe, 0o600), os.WriteFile(wanted, []byte(strings.TrimSpace(command)), 0o600)); err != nil {
		return nil, errors.Join(err, os.RemoveAll(grant))
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		output, err := os.OpenFile(pipe, os.O_WRONLY, 0)
		if err != nil {
			return
		}
		defer output.Close()
		defer context.AfterFunc(ctx, func() { output.Close() })()
		if err = errors.Join(ctx.Err(), os.Remove(wanted)); err == nil {
			err = s.run(ctx, runner.Command{Args: []string{s.bash, "-c", "exec 2>&1\n" + command}, Dir: folder, Env: spec.Env}, opened, output)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(grant, "succeeded"), nil, 0o600)
		}
		if err != nil {
			fmt.Fprintln(output, err)
		}
	}()
	return func() {
		cancel()
		// If the shim never came, this stands in for it.
		if reader, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			<-ended
			reader.Close()
		}
		_ = os.RemoveAll(grant) // the scratch folder goes with the attempt
	}, nil
}

func (s *shell) run(ctx context.Context, command runner.Command, opened runner.Opening, output io.Writer) error {
	p, err := s.launch.host.StartTool(command, opened)
	if err != nil {
		return err
	}
	defer p.Stdout.Close()
	defer p.End()
	defer context.AfterFunc(ctx, p.End)()
	p.Stdin.Close()
	if _, err := io.Copy(output, p.Stdout); err != nil {
		return err
	}
	if exit := p.Exit(); !exit.Success() {
		return errors.New(exit.String())
	}
	return nil
}
