package claudecode

import (
	"fmt"
	"path/filepath"
	"strings"

	"deputy/internal/environ"
	"deputy/runner"
)

// commands follows the shell commands that the host has allowed.
type commands struct {
	// shell is nil where commands are not confined.
	shell   runner.Shell
	program string
	// running holds what to call when each tool call has ended.
	running map[string]func()
}

func newCommands(spec runner.Spec, host runner.Host) (c commands, err error) {
	c = commands{program: userShell(spec.Env), running: map[string]func(){}}
	options := runner.ShellOptions{Program: c.program, Evaluated: true}
	// The prefix also wraps MCP servers.
	for _, server := range spec.Servers {
		options.PassThrough = append(options.PassThrough, server.Command)
	}
	if c.shell, err = host.Shell(options); err == nil && c.shell != nil && strings.Contains(c.shell.Path(), " -") {
		err = fmt.Errorf("%s has a space before a dash, which Claude Code takes for an option; move deputy's home", c.shell.Path())
	}
	return c, err
}

// variables have Claude Code start every command, and its own git, through the host's shell.
func (c commands) variables(env []string) map[string]string {
	if c.shell == nil {
		return nil
	}
	return map[string]string{
		"CLAUDE_CODE_SHELL":        c.program,
		"CLAUDE_CODE_SHELL_PREFIX": c.shell.Path(),
		"CLAUDE_CODE_TMPDIR":       environ.Get(env, "TMPDIR"),
		"PATH":                     c.shell.Shims() + ":" + environ.Get(env, "PATH"),
	}
}

func (c commands) begin(call, command string, opened runner.Opening) error {
	if c.shell == nil {
		return nil
	}
	c.end(call)
	done, err := c.shell.Expect(command, opened)
	if err == nil {
		c.running[call] = done
	}
	return err
}

func (c commands) end(call string) {
	if done := c.running[call]; done != nil {
		delete(c.running, call)
		done()
	}
}

func (c commands) endAll() {
	for call := range c.running {
		c.end(call)
	}
}

func (c commands) hint(output string) string {
	if c.shell == nil {
		return ""
	}
	return c.shell.Hint(output)
}

// session makes sure that no grant or stand-in outlasts the agent.
type session struct {
	runner.Session
	commands commands
}

// Close implements [runner.Session].
func (s session) Close() {
	s.Session.Close()
	s.commands.endAll()
}

// userShell returns the user's shell if it is one for which models write, else bash, else sh.
func userShell(env []string) string {
	candidates := []string{"bash", "/bin/bash", "zsh"}
	if own := environ.Get(env, "SHELL"); filepath.IsAbs(own) && (filepath.Base(own) == "bash" || filepath.Base(own) == "zsh") {
		candidates = append([]string{own}, candidates...)
	}
	for _, name := range candidates {
		if path, err := environ.LookPath(env, "", name); err == nil {
			return path
		}
	}
	return "/bin/sh"
}
