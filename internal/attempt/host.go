package attempt

import (
	"context"
	"os/exec"

	"deputy/internal/runtimes"
	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/proc"
)

// Start implements [runner.Host].
func (a *Attempt) Start(command runner.Command) (*proc.Process, error) {
	traits := a.plan.Adapter.Traits()
	traits.Program = command.Args[0]
	path, err := runtimes.Locate(traits, command.Env, command.Dir)
	if err != nil {
		return nil, err
	}
	return a.launch(&exec.Cmd{Path: path, Args: command.Args, Dir: command.Dir, Env: command.Env}, a.plan.TaskID)
}

// startShell starts a check or set-up command. It has no label, so it cannot act as the task.
func (a *Attempt) startShell(w *workspace, dir, command string) (*proc.Process, error) {
	return a.launch(&exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", command}, Dir: dir, Env: w.env}, "")
}

func (a *Attempt) launch(cmd *exec.Cmd, label string) (*proc.Process, error) {
	p, err := a.Family.Start(cmd, label)
	if err == nil {
		a.watchdog.watch(p)
	}
	return p, err
}

// Permit implements [runner.Host].
func (a *Attempt) Permit(ctx context.Context, action runner.Action) runner.Decision {
	if a.plan.Settings.Access == profiles.Full && action.Kind != runner.ActionQuestion {
		return runner.Decision{Allow: true}
	}
	return a.ask(ctx, action)
}

func (a *Attempt) ask(ctx context.Context, action runner.Action) runner.Decision {
	defer a.Hold()()
	action.Text, action.Reason = a.redact.Replace(action.Text), a.redact.Replace(action.Reason)
	return a.supervisor.Ask(ctx, action)
}
