package jcode_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"deputy/internal/access"
	"deputy/internal/config"
	"deputy/internal/environ"
	"deputy/internal/home"
	"deputy/internal/sandbox"
	"deputy/internal/scripted"
	"deputy/internal/scripted/vendors"
	"deputy/internal/testenv"
	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/jcode"
	"deputy/runner/proc"
	"deputy/runner/runnertest"
)

// newRig runs the real jcode, the whole of it in the sandbox.
func newRig(t *testing.T) *runnertest.Rig {
	t.Helper()
	t.Parallel()
	r := runnertest.NewRig(t, jcode.Adapter{})
	if !sandbox.Probe().Keeps(sandbox.Nesting) {
		testenv.Unavailable(t, "this machine cannot confine an agent and its commands")
	}
	r.Adapter = confined{t: t}
	r.Spec.Env = append(environ.Without(r.Spec.Env, "ANTHROPIC_API_KEY"), vendors.SetupJcode(t, r.Home, r.Model.URL)...)
	return r
}

type confined struct {
	jcode.Adapter
	t *testing.T
}

func (c confined) Open(ctx context.Context, spec runner.Spec, host runner.Host) (runner.Session, error) {
	own, err := home.Home{Dir: c.t.TempDir(), User: environ.Get(spec.Env, "HOME")}.Create()
	if err != nil {
		return nil, err
	}
	scope := access.ScopeOf(own, spec.Env, profiles.Settings{Access: spec.Access}, config.Config{}, "", spec.Dir)
	scope.Scratch, scope.State = spec.Scratch, c.State(spec.Env)
	policy, err := access.Open(scope)
	if err != nil {
		return nil, err
	}
	family := proc.NewFamily(own.Dir)
	c.t.Cleanup(policy.Close)
	c.t.Cleanup(family.EndAll)
	spec.Env = policy.Env(spec.Env)
	return c.Adapter.Open(ctx, spec, confiningHost{host, policy, family})
}

type confiningHost struct {
	runner.Host
	policy *access.Policy
	family *proc.Family
}

func (h confiningHost) Start(c runner.Command) (*proc.Process, error) {
	path, err := environ.LookPath(c.Env, c.Dir, c.Args[0])
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Args: c.Args, Dir: c.Dir, Env: c.Env}
	return h.policy.Start(cmd, access.Agent, runner.Opening{}, func(cmd *exec.Cmd) (*proc.Process, error) { return h.family.Start(cmd, "agent") })
}

func (h confiningHost) Shell(options runner.ShellOptions) (runner.Shell, error) {
	return h.policy.Shell(options)
}

// run has the model make the calls one by one, and returns their results.
func run(r *runnertest.Rig, calls ...scripted.Call) []runner.Event {
	r.T.Helper()
	var replies []scripted.Reply
	for _, call := range calls {
		replies = append(replies, scripted.Do(call))
	}
	r.Replies(append(replies, scripted.Say("done"))...)
	r.Succeed("go")
	results := r.Host.Events(runner.EventToolResult)
	if len(results) != len(calls) {
		r.T.Fatalf("results %+v", results)
	}
	return results
}

// lifeline makes a named pipe, calls opened once a command writes to it, and returns a function that awaits that command's end.
func lifeline(r *runnertest.Rig, opened func()) (awaitEnd func()) {
	path, cut := filepath.Join(r.Spec.Dir, "lifeline"), make(chan struct{})
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		r.T.Fatal(err)
	}
	go func() {
		defer close(cut)
		if pipe, err := os.Open(path); err == nil {
			defer pipe.Close()
			opened()
			_, _ = io.Copy(io.Discard, pipe)
		}
	}()
	return func() {
		r.T.Helper()
		select {
		case <-cut:
		case <-time.After(time.Minute):
			r.T.Fatal("the command never ran, or is still running")
		}
	}
}
