package main

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"deputy/internal/api"
	"deputy/internal/catalog"
	"deputy/internal/config/yamldoc"
	"deputy/profiles"
)

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "validate FILE", Short: "Check a role, an agent, a team or a config, with the files that it names, and run nothing", Args: argCount(1, 1)}
	explain := cmd.Flags().Bool("explain", false, "also show what it compiles to")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if isConfig, err := catalog.ValidateConfig(a.program.Home, a.absolute(args[0])); err != nil {
			return api.Errorf(api.InvalidConfig, "%v", err)
		} else if isConfig {
			return a.show(catalog.Report{Valid: true}, func() { a.printReport(args[0], catalog.Report{Valid: true}) })
		}
		reader := profiles.NewReader(a.program.Home.Dir, a.program.Home.User)
		report, err := catalog.Validate(reader, profiles.RealPath(a.caller.Dir), a.absolute(args[0]))
		if err != nil {
			return api.Errorf(api.InvalidConfig, "%v", err)
		}
		if !*explain {
			report.Profile = nil
		}
		if err := a.show(report, func() { a.printReport(args[0], report) }); err != nil || report.Valid {
			return err
		}
		return exitStatus(exitFailed)
	}
	return cmd
}

func (a *app) printReport(file string, report catalog.Report) {
	for _, problem := range report.Problems {
		a.tell("%s:%d: %s", a.relative(problem.File), problem.Line, problem.Message)
	}
	for _, warning := range report.Warnings {
		a.tell("%s:%d: warning: %s", a.relative(warning.File), warning.Line, warning.Message)
	}
	if report.Valid {
		a.say("valid: %s", file)
	}
	if report.Profile != nil {
		a.printProfile(*report.Profile)
	}
}

// relative shortens a path that is below the working folder.
func (a *app) relative(path string) string {
	if relative, err := filepath.Rel(a.caller.Dir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// printProfile shows all of a role but its instructions, and then each of its child agents.
func (a *app) printProfile(role profiles.Profile) {
	a.fields("id", role.ID, "description", role.Description, "agent", strings.TrimSpace(role.AgentKind+" "+role.Model),
		"tags", strings.Join(role.Tags, ", "), "settings", strings.TrimPrefix(yamldoc.Show(role.Settings), "{}"), "delegates", yesNo(role.Delegates),
		"mcp servers", strings.Join(slices.Sorted(maps.Keys(role.Servers)), ", "), "format", string(role.Format),
		"sources", strings.Trim(fmt.Sprint(role.Sources), "[]"), "files", strings.Join(role.FilePaths, "\n"))
	if role.Team != nil {
		a.printAgentTeam(role.Team)
	}
	a.printForeign(role.Foreign)
	agent := role.Agent
	if agent == nil {
		return
	}
	limit := func(n int) string { return cmp.Or(mark(n > 0, strconv.Itoa(n)), "any number of") }
	a.fields(
		"providers", lines(slices.Sorted(maps.Keys(agent.Providers)), func(name string) string {
			return name + mark(name == agent.Provider, " (in use)") + " " + yamldoc.Show(agent.Providers[name])
		}),
		"limits", fmt.Sprintf("%s steps, %s tool calls, %s errors in a row", limit(agent.Limits.MaxSteps), limit(agent.Limits.MaxToolCalls), limit(agent.Limits.MaxConsecutiveErrors)),
		"workspace", cmp.Or(agent.Workspace, "its parent's"),
		"approval", string(agent.Approval),
		"tools", lines(agent.Tools, toolLine),
		"skills", lines(agent.Skills, func(skill profiles.Skill) string { return skill.Name + mark(skill.Active, " (active)") }),
		"evaluators", lines(agent.Evaluators, func(e profiles.Evaluator) string {
			return strings.TrimSpace(fmt.Sprintf("%s: %s %s", e.Name, e.Uses, strings.Join(e.Rules, ", ")+e.Provider+commandLine(e.Command)))
		}))
	for _, child := range agent.Children() {
		a.say("")
		a.printProfile(*child)
	}
}

func toolLine(tool profiles.Tool) string {
	line := fmt.Sprintf("%s: %s %v", tool.Name, tool.Uses, tool.Capabilities)
	switch {
	case tool.Command != nil:
		line += ": " + commandLine(tool.Command)
	case tool.HTTP != nil:
		line += ": " + tool.HTTP.Method + " " + tool.HTTP.URL
	case tool.Child != nil:
		line += ": " + tool.Child.ID
	}
	return line
}

func commandLine(command *profiles.Command) string {
	if command == nil {
		return ""
	}
	return yamldoc.Show(append([]string{command.Run}, command.Args...))
}

func lines[T any](items []T, line func(T) string) string {
	shown := make([]string, len(items))
	for i, item := range items {
		shown[i] = line(item)
	}
	return strings.Join(shown, "\n")
}

func mark(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
