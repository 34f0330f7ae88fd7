package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"deputy/internal/api"
	"deputy/internal/environ"
	"deputy/profiles"
	"deputy/profiles/packages"
)

// readRunArguments sets a task's role and objective from `[ROLE] PROMPT` and --from.
func (a *app) readRunArguments(ctx context.Context, task *api.Task, args []string, from string) (err error) {
	isRole := len(args) > 1 ||
		len(args) == 1 && !strings.ContainsFunc(args[0], unicode.IsSpace) && (profiles.IsPath(args[0]) || packages.IsRef(args[0]) || from != "" && task.Role == "")
	if isRole {
		if task.Role != "" {
			return usageError("give the role once, as an argument or as --role, and put the prompt in quotes")
		}
		task.Role, a.caller.Typed.Role, args = args[0], args[0], args[1:]
	}
	if len(args) > 1 && !profiles.IsPath(task.Role) && !packages.IsRef(task.Role) || len(args) == 0 && from == "" {
		return usageError("wrong number of arguments (quote any that hold spaces); use `deputy run [ROLE] PROMPT`, or give the prompt with --from")
	}
	if task.Objective, err = a.textArgument(strings.Join(args, " ")); err != nil {
		return err
	}
	if from == "" {
		if task.Role == "" && a.isRoleID(task.Objective, task.Cwd) {
			return usageError("%q is a role, and the prompt is missing; use `deputy run %[1]s PROMPT`", task.Objective)
		}
		if piped, err := a.pipedInput(); err != nil || piped != "" {
			task.Context += mark(task.Context != "", "\n\n") + piped
			return err
		}
		return nil
	}
	var more string
	switch from {
	case "clipboard":
		more, err = a.clipboard(ctx)
	case "stdin":
		more, err = a.readText("-")
	default:
		more, err = a.readText(from)
	}
	if err == nil && strings.TrimSpace(more) == "" {
		return usageError("--from %s gave no text", from)
	}
	task.Objective += mark(task.Objective != "", "\n\n") + more
	return err
}

func (a *app) isRoleID(word, cwd string) bool {
	if strings.ContainsFunc(word, unicode.IsSpace) {
		return false
	}
	p, err := a.load(cwd)
	if err == nil {
		_, err = p.Roles.Get(word)
	}
	return err == nil || word == profiles.Auto
}

// pipedInput returns what was piped in. A script may leave its own input open and silent, so it does not wait long for the start.
func (a *app) pipedInput() (string, error) {
	const patience = 3 * time.Second
	file, ok := a.stdin.(*os.File)
	if !ok {
		return "", nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() && info.Mode()&os.ModeNamedPipe == 0 {
		return "", nil //nolint:nilerr // there is no input
	}
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if ready > 0 {
			return a.readText("-")
		}
		a.warn([]string{"nothing came on standard input; --from stdin waits for it, and </dev/null skips this wait"})
		return "", err
	}
}

// clipboard asks the first program that can read it.
func (a *app) clipboard(ctx context.Context) (string, error) {
	for _, command := range [][]string{{"pbpaste"}, {"wl-paste", "--no-newline"}, {"xclip", "-selection", "clipboard", "-out"}, {"xsel", "--clipboard", "--output"}} {
		path, err := environ.LookPath(a.caller.Env, a.caller.Dir, command[0])
		if err != nil {
			continue
		}
		if out, err := exec.CommandContext(ctx, path, command[1:]...).Output(); err == nil {
			return string(out), nil
		}
	}
	return "", usageError("the clipboard cannot be read; install pbpaste, wl-paste, xclip or xsel, or use --from stdin")
}
