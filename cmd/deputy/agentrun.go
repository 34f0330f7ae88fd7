package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"deputy/internal/api"
	"deputy/internal/environ"
	"deputy/profiles"
)

func (a *app) agentRunCommand() *cobra.Command {
	var task api.Task
	cmd := &cobra.Command{Use: "run NAME-OR-PATH PROMPT", Short: "Run an agent here, with its answer on stdout and its cost and time on stderr", Args: argCount(2, 2)}
	flags := cmd.Flags()
	a.taskFlags(flags, &task)
	profile := flags.String("profile", "", "a Claude Code config folder, by its name under claude_profiles in your config")
	footer, noFooter := flags.Bool("footer", true, "show cost and time"), flags.Bool("no-footer", false, "do not show cost and time")
	color, noColor := flags.Bool("color", true, "dim the progress on a terminal"), flags.Bool("no-color", false, "do not dim it")
	runs := runsDirFlag(flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.readRunArguments(cmd.Context(), &task, args, ""); err != nil {
			return err
		}
		if err := cmp.Or(a.useClaudeProfile(*profile), a.completeAgentRun(&task), runs.open()); err != nil {
			return err
		}
		if *color && !*noColor && isTerminal(a.stderr) && environ.Get(a.caller.Env, "NO_COLOR") == "" {
			plain := a.stderr
			defer func() { a.stderr = plain }()
			a.stderr = dimmed{plain}
		}
		began := time.Now()
		return a.runInForeground(cmd.Context(), task, true, runs, func(usage *api.Usage) {
			if *footer && !*noFooter {
				a.tell("%s", strings.TrimPrefix(fmt.Sprintf("%s, %.1f s", usageLine(usage), time.Since(began).Seconds()), ", "))
			}
		})
	}
	return cmd
}

// completeAgentRun has the task work in place unless its definition says otherwise, and insists on a model where the format does.
func (a *app) completeAgentRun(task *api.Task) error {
	p, err := a.load(task.Cwd)
	if err != nil {
		return err
	}
	role, _ := a.roleNamed(p, task.Role) // the submit reports a role that cannot be used
	task.Isolation = cmp.Or(task.Isolation, role.Isolation, profiles.InPlace)
	if role.Format == profiles.Claudestream && role.Model == "" && task.Model == "" && cmp.Or(task.AgentKind, role.AgentKind) == role.AgentKind && a.caller.Typed.Provider == "" {
		return usageError(`role %q names no model; add "model" to its definition, or give --model`, role.ID)
	}
	return nil
}

// useClaudeProfile points the task's Claude Code at a config folder. Unless the config says otherwise, default is the usual one.
func (a *app) useClaudeProfile(name string) error {
	cfg, err := a.loader().UserConfig()
	if err != nil {
		return api.Errorf(api.InvalidConfig, "%v", err)
	}
	dir, err := cfg.ClaudeProfile(name)
	if err != nil {
		return usageError("%v", err)
	}
	if dir != "" {
		a.caller.Env = environ.With(a.caller.Env, "CLAUDE_CONFIG_DIR="+dir)
	}
	return nil
}

type dimmed struct{ io.Writer }

func (d dimmed) Write(text []byte) (int, error) {
	_, err := fmt.Fprintf(d.Writer, "\x1b[2m%s\x1b[0m", text)
	return len(text), err
}
