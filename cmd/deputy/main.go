// Command deputy lets a coding agent hand work to other agents and get back results it can trust.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"deputy/internal/api"
	"deputy/internal/daemon"
	"deputy/internal/hosts"
	"deputy/internal/suggest"
)

// The exit statuses other than success.
const (
	exitFailed = 1
	// exitPending means that a wait ended while a task was still open.
	exitPending = 3
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (e exitStatus) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// app is what every command needs.
type app struct {
	program daemon.Program
	client  *api.Client
	caller  api.Caller
	json    bool
	stdin   io.Reader
	stdout  io.Writer
	stderr  io.Writer
}

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := a.rootCommand()
	root.SetArgs(joinBooleans(root, os.Args[1:]))
	err := root.ExecuteContext(context.Background())
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err == nil {
		return
	}
	if a.json {
		_ = a.printJSON(api.Failure{Error: api.AsError(err)})
	}
	fmt.Fprintln(a.stderr, paint(a.stderr, red, "deputy:"), paint(a.stderr, noHue, err.Error()))
	os.Exit(exitFailed)
}

func (a *app) rootCommand() *cobra.Command {
	root := group("deputy", "Hand work to coding agents and get back results you can trust",
		a.runCommand(), a.validateCommand(), a.agentCommand(), a.taskCommand(), a.teamCommand(), a.strategyCommand(), a.adapterCommand(),
		a.packageCommand(), a.mcpCommand(), a.serveCommand(), a.trustCommand(), a.daemonCommand(), a.tuiCommand(), a.viewCommand(), a.usageCommand(), a.demoCommand(), a.versionCommand(),
		a.initCommand(), a.doctorCommand())
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print what the MCP tool returns")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Name() == cobra.ShellCompRequestCmd {
			a.addCompletions(root)
		}
		return a.identify()
	}
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	root.SetFlagErrorFunc(explainFlagError)

	asServer, showHelp := root.Flags().Bool("mcp", false, "the same as the mcp command"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *asServer {
			return a.serveStdio(cmd.Context(), serverFlags{})
		}
		return showHelp(cmd, args)
	}
	return root
}

// identify works out who is calling: the host in whose shell this runs, or else the terminal.
func (a *app) identify() (err error) {
	if a.program, err = daemon.Self(); err != nil {
		return err
	}
	a.client = a.program.Client()
	a.caller.Env, a.caller.AtTerminal = os.Environ(), isTerminal(a.stdin) && isTerminal(a.stderr)
	if a.caller.Dir, err = os.Getwd(); err != nil {
		return fmt.Errorf("the working directory is gone; change to another: %w", err)
	}
	a.caller.Kind, a.caller.Conversation = hosts.Detect(a.caller.Env)
	if a.caller.Owner = a.caller.Conversation; a.caller.Owner == "" {
		session, _ := unix.Getsid(0)
		a.caller.Owner = "terminal-" + strconv.Itoa(session)
	}
	// A host may give its commands a terminal, but no person types them.
	a.caller.AtTerminal = a.caller.AtTerminal && a.caller.Kind == ""
	return nil
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// group returns a command that only holds others.
func group(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, member := range cmd.Commands() {
			if member.IsAvailableCommand() {
				names = append(names, member.Name())
			}
		}
		return usageError("%s", suggest.Unknown("command", args[0], names))
	}
	cmd.AddCommand(members...)
	return cmd
}
