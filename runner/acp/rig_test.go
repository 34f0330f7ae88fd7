package acp_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	"deputy/runner/acp"
	"deputy/runner/proc"
	"deputy/runner/runnertest"
)

// program is a real agent, and what the tests must know of it.
type program struct {
	name    string
	adapter func(home string) acp.Adapter
	// model is not the default one, signIn is in the fix for a refused key, and credentials lies below the home.
	model, signIn, credentials string
	steers                     bool
	// shell is the tool, and folderField its argument for where to run.
	shell, folderField string
	read               func(path string) scripted.Call
}

func programs() []program {
	reader := func(tool, field string) func(string) scripted.Call {
		return func(path string) scripted.Call { return scripted.Function(tool, map[string]string{field: path}) }
	}
	const auth = ".local/share/opencode/auth.json"
	return []program{
		{"gemini", func(string) acp.Adapter { return acp.Gemini(nil) }, "gemini-2.5-pro", "GEMINI_API_KEY", ".gemini/oauth_creds.json", false, "run_shell_command", "dir_path", reader("read_file", "file_path")},
		{"opencode1", func(string) acp.Adapter { return acp.Opencode(nil) }, vendors.OpencodeOtherModel, "opencode auth login", auth, true, "bash", "workdir", reader("read", "filePath")},
		{"opencode2", func(string) acp.Adapter { return acp.Opencode([]string{"opencode2"}) }, vendors.OpencodeOtherModel, "opencode auth login", auth, false, "shell", "workdir", reader("read", "path")},
	}
}

func eachProgram(t *testing.T, check func(*runnertest.Rig, program)) {
	t.Parallel()
	for _, p := range programs() {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			check(newRig(t, p), p)
		})
	}
}

func newRig(t *testing.T, p program) *runnertest.Rig {
	t.Helper()
	r := runnertest.NewRig(t, p.adapter(""))
	if !sandbox.Probe().Keeps(sandbox.Nesting) {
		testenv.Unavailable(t, "this machine cannot confine an agent and its commands")
	}
	r.Adapter = confined{p.adapter(r.Home), t}
	r.Spec.Env = append(r.Spec.Env, vendors.SetupACP(t, r.Home, r.Model.URL)...)
	return r
}

// confined runs an adapter's whole program in the sandbox.
type confined struct {
	acp.Adapter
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
	return c.Adapter.Open(ctx, spec, confiningHost{host, policy, func(cmd *exec.Cmd) (*proc.Process, error) { return family.Start(cmd, "agent") }})
}

type confiningHost struct {
	runner.Host
	policy *access.Policy
	launch access.Launcher
}

func (h confiningHost) Start(c runner.Command) (*proc.Process, error) {
	path, err := environ.LookPath(c.Env, c.Dir, c.Args[0])
	if err != nil {
		return nil, err
	}
	return h.policy.Start(&exec.Cmd{Path: path, Args: c.Args, Dir: c.Dir, Env: c.Env}, access.Agent, runner.Opening{}, h.launch)
}

func (h confiningHost) StartTool(c runner.Command, opened runner.Opening) (*proc.Process, error) {
	return h.policy.StartTool(c, opened, h.launch)
}

func (h confiningHost) Shell(options runner.ShellOptions) (runner.Shell, error) {
	return h.policy.Shell(options)
}

// play has the model give these replies from now on, and then the last for ever.
func play(r *runnertest.Rig, replies ...scripted.Reply) {
	before := r.Calls()
	r.Script = func(scripted.Request) scripted.Reply { return replies[min(r.Calls()-before, len(replies))-1] }
}

// run has the model make the calls one by one, and returns what it was told of each.
func run(r *runnertest.Rig, calls ...scripted.Call) (told []string) {
	r.T.Helper()
	var replies []scripted.Reply
	for _, call := range calls {
		replies = append(replies, scripted.Do(call))
	}
	before := r.Calls()
	play(r, append(replies, scripted.Say("done"))...)
	if answer := r.Succeed("go"); answer != "done" || r.Calls() != before+len(calls)+1 {
		r.T.Fatalf("answer %q after %d calls", answer, r.Calls()-before)
	}
	for _, request := range r.Model.Requests()[before+1:] {
		var texts []string
		for _, message := range request.Messages {
			if texts = append(texts, message.Text); message.Call != nil {
				texts = nil
			}
		}
		told = append(told, strings.Join(texts, "\n"))
	}
	return told
}

// checkUsage allows for the model calls of which the adapter has said that they were not counted.
func checkUsage(r *runnertest.Rig) {
	r.T.Helper()
	var lost int64
	for _, notice := range r.Host.Events(runner.EventNotice) {
		if strings.HasSuffix(notice.Text, "is partial") {
			lost += scripted.DefaultInputTokens
		}
	}
	if told, served := r.Host.Usage().InputTokens, int64(r.Model.Usage().InputTokens); told > served || told+lost < served {
		r.T.Errorf("%d input tokens were counted and up to %d lost, but the model served %d", told, lost, served)
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.600q", part, text)
		}
	}
}

// lifeline returns a command that runs for ever, calls running once it does, and returns a function that awaits its end.
func lifeline(r *runnertest.Rig, running func()) (command string, awaitEnd func()) {
	dir, err := os.MkdirTemp(r.Spec.Dir, "")
	path, cut := filepath.Join(dir, "lifeline"), make(chan struct{})
	if err != nil || syscall.Mkfifo(path, 0o600) != nil {
		r.T.Fatal("no pipe could be made")
	}
	go func() {
		defer close(cut)
		if pipe, err := os.Open(path); err == nil {
			defer pipe.Close()
			running()
			_, _ = io.Copy(io.Discard, pipe)
		}
	}()
	return "tail -f /dev/null > " + path, func() {
		r.T.Helper()
		select {
		case <-cut:
		case <-time.After(time.Minute):
			r.T.Fatal("the command never ran, or is still running")
		}
	}
}
