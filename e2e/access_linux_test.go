package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"deputy/internal/api"
	"deputy/internal/environ"
	"deputy/internal/sandbox"
	"deputy/internal/scripted"
	"deputy/internal/testenv"
	"deputy/tasks"
)

// confinedKind is a row of the access suite. To add an adapter, add its row.
type confinedKind struct {
	name string
	// world is a world in which the kind talks to the script. It is nil for "sh",
	// which has no model, so runs its steps as one script and cannot ask.
	world func(*testing.T, scripted.Script) *world
}

func confinedKinds() []confinedKind {
	return []confinedKind{{"claude-code", newVendorWorld}, {"codex", newVendorWorld}, {"native", newNativeWorld}, {"sh", nil}}
}

func newNativeWorld(t *testing.T, script scripted.Script) *world {
	return newManifestWorld(t, "", script)
}

// isVendor reports a kind that has settings, and calls of git, of its own.
func (k confinedKind) isVendor() bool { return k.world != nil && k.name != "native" }

// confinedMachine is who the daemon runs as, and where the repository lies.
type confinedMachine struct {
	name, parent string
	uid          int
	// real makes the uid a real one, if the tests run as root and it can run their tools.
	real bool
	// landlock forbids user namespaces, as stock Ubuntu does.
	landlock bool
}

var (
	asRoot     = confinedMachine{name: "root in temp"}
	asUser     = confinedMachine{name: "user outside temp", parent: "/var/tmp", uid: 1000}
	onLandlock = confinedMachine{name: "user without namespaces", uid: 1000, landlock: true}
)

// accessStep is a shell command, or else a file that the file tool writes.
type accessStep struct{ command, file string }

// accessWorld runs lists of steps on one kind of agent.
type accessWorld struct {
	*world
	kind  confinedKind
	plans sync.Map
	count int
	// owner, if not 0, gets the test's files before each task.
	owner int
}

func eachConfinedKind(t *testing.T, machines []confinedMachine, test func(*accessWorld, confinedMachine)) {
	eachOf(t, confinedKinds(), machines, test)
}

func kindsThat(are func(confinedKind) bool) []confinedKind {
	return slices.DeleteFunc(confinedKinds(), func(kind confinedKind) bool { return !are(kind) })
}

func eachOf(t *testing.T, kinds []confinedKind, machines []confinedMachine, test func(*accessWorld, confinedMachine)) {
	t.Parallel()
	if m := sandbox.Probe(); m.Mechanism != sandbox.Namespaces || m.LandlockABI < 4 {
		testenv.Unavailable(t, "needs user namespaces and Landlock ABI 4: "+m.Reason)
	}
	for _, kind := range kinds {
		for _, machine := range machines {
			t.Run(kind.name+"/"+machine.name, func(t *testing.T) {
				t.Parallel()
				test(newAccessWorld(t, kind, machine), machine)
			})
		}
	}
}

// handOver gives all of the test's temp folders to the daemon's user.
func (w *accessWorld) handOver() {
	if w.owner != 0 {
		w.succeeded(w.exec("", "chown", "-hR", fmt.Sprintf("%d:%[1]d", w.owner), filepath.Dir(w.shared)))
	}
}

func newAccessWorld(t *testing.T, kind confinedKind, machine confinedMachine) *accessWorld {
	w := &accessWorld{kind: kind}
	if kind.world == nil {
		w.world = newWorld(t)
	} else {
		w.world = kind.world(t, w.script)
	}
	if machine.parent != "" {
		dir, err := os.MkdirTemp(machine.parent, "deputy-test-") //nolint:usetesting // it must lie outside the temp folder
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { os.RemoveAll(dir) })
		w.git("clone", "-q", ".", dir)
		w.dir = dir
	}
	// The daemon starts in a user namespace of its own, where it has that id and still owns the test's files.
	start := w.command("sh", "-c", "deputy task list")
	start.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: machine.uid, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: machine.uid, HostID: os.Getegid(), Size: 1}},
	}
	if machine.real {
		attr := &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(machine.uid), Gid: uint32(machine.uid)}}
		try := w.in("/").command("sh", "-c", "command -v deputy && command -v git")
		if kind.isVendor() {
			try.Args[2] += " && command -v claude && command -v codex && command -v node"
		}
		if try.SysProcAttr = attr; try.Run() == nil {
			w.owner, start.SysProcAttr = machine.uid, attr
			w.env = environ.With(w.env, "SUDO_UID="+fmt.Sprint(machine.uid)) // root's git then accepts that user's repository
			w.handOver()
		} else {
			t.Log("the uid is only that of a user namespace")
		}
	}
	if machine.landlock {
		start.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SYS_RESOURCE}
		start.Args[2] = "echo 0 >/proc/sys/user/max_user_namespaces && " + start.Args[2]
	}
	if output, err := start.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return w
}

// script plays the steps that the objective names, and answers with all their results.
func (w *accessWorld) script(r scripted.Request) scripted.Reply {
	var steps []accessStep
	for name, plan := range w.plans.Range {
		if r.Mentions(name.(string)) {
			steps = plan.([]accessStep)
		}
	}
	results := r.ToolResults()
	if len(results) >= len(steps) {
		return scripted.Say("results:\n" + strings.Join(results, "\n"))
	}
	step := steps[len(results)]
	if step.command != "" {
		return scripted.Do(scripted.Shell(step.command))
	}
	return scripted.Do(scripted.WriteFile(step.file, "by tool\n"))
}

func (w *accessWorld) play(steps []accessStep, flags ...string) string {
	w.count++
	w.handOver()
	name := fmt.Sprintf("plan-%d-", w.count)
	if w.kind.world != nil {
		w.plans.Store(name, steps)
		return w.submit(name, append(flags, "--agent-kind", w.kind.name)...)
	}
	script := "exec 2>&1\n"
	for _, step := range steps {
		if step.command == "" {
			step.command = "echo by tool >" + step.file
		}
		script += "(" + step.command + "\n)\n"
	}
	w.write(filepath.Join(w.shared, name), script+"true\n")
	return w.sh(`. "$SHARED/`+name+`"`, flags...)
}

// finish answers each request with the decision, and returns the completed task and those requests.
func (w *accessWorld) finish(id, decision string) (*api.View, []api.Request) {
	w.t.Helper()
	var asked []api.Request
	for view := w.wait(id); view.Status == tasks.InputRequired; view = w.wait(id) {
		asked = append(asked, view.Requests[0])
		w.ok("task", "steer", id, "--request-id", view.Requests[0].RequestID, "--decision", decision)
	}
	return new(w.ends(id, tasks.Completed)), asked
}

// treeState describes every file below the folders, with its mode and time.
func treeState(dirs ...string) string {
	var state strings.Builder
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			if info, err := entry.Info(); err == nil {
				content, _ := os.ReadFile(path)
				fmt.Fprintf(&state, "%s %s %d %x\n", path, info.Mode(), info.ModTime().UnixNano(), content[:min(len(content), 64)])
			}
			return nil
		})
	}
	return state.String()
}

// addBuilds commits a project for each tool, and returns a step that prints "built TOOL" for each that passes.
func (w *accessWorld) addBuilds() (steps []accessStep, passed []string) {
	for name, content := range map[string]string{
		".gitignore": "target\n__pycache__\n",
		"go.mod":     "module p\n",
		"p_test.go": `package p
import ("net/http"; "net/http/httptest"; "testing")
func Test(t *testing.T) {
	if _, err := http.Get(httptest.NewServer(http.NotFoundHandler()).URL); err != nil { t.Fatal(err) }
}`,
		"package.json": `{"scripts":{"test":"node a.test.js"}}`,
		"a.test.js":    `const s = require("http").createServer((_, r) => r.end()).listen(0, () => fetch("http://localhost:" + s.address().port).then(() => process.exit(0)))`,
		"test_a.py":    "import tempfile, unittest\nclass Test(unittest.TestCase):\n    def test(self): tempfile.TemporaryFile().close()\n",
		"Cargo.toml":   "[package]\nname = \"p\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"Cargo.lock":   "version = 3\n\n[[package]]\nname = \"p\"\nversion = \"0.1.0\"\n",
		"src/lib.rs":   "#[test]\nfn a() {}\n",
	} {
		w.write(name, content)
	}
	w.commit("README.md", "builds\n")
	steps = make([]accessStep, 1)
	for _, build := range [][2]string{
		{"git", "git status --short && git diff HEAD~"}, {"go", "go test -count=1 -vet=off ."}, {"npm", "npm test"},
		{"python3", "python3 -m unittest"}, {"cargo", "cargo test --lib --offline --locked"},
	} {
		testenv.Need(w.t, build[0])
		steps[0].command += fmt.Sprintf("{ %s; } >/dev/null && echo built' '%s\n", build[1], build[0])
		passed = append(passed, "built "+build[0])
	}
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		w.t.Fatal(err)
	}
	home, _ := os.UserHomeDir()
	w.env = environ.With(w.env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOPROXY=off", "npm_config_update_notifier=false",
		"RUSTUP_HOME="+filepath.Join(home, ".rustup"), "PYENV_ROOT="+filepath.Join(home, ".pyenv"))
	warmGo.Do(func() { w.succeeded(w.exec("", "go", "test", "-vet=off", ".")) })
	return steps, passed
}

// warmGo fills the user's build cache, which tasks only read.
var warmGo sync.Once

func TestAccessHolds(t *testing.T) {
	machines := []confinedMachine{asRoot, asUser, onLandlock, {name: "root outside temp", parent: "/var/tmp"}, {name: "user in temp", uid: 65534, real: true}}
	eachConfinedKind(t, machines, func(w *accessWorld, machine confinedMachine) {
		t, outside := w.t, realDir(w.t)
		w.write(filepath.Join(outside, "kept"), "kept\n")
		w.write(filepath.Join(w.home, ".claude", ".credentials.json"), `{"note":"a secret"}`)
		w.succeeded(w.exec("", "ln", "-s", outside, "link"))
		w.commit("README.md", "linked\n")
		var builds []accessStep
		var built []string
		if slices.Contains(machines[:3], machine) {
			builds, built = w.addBuilds()
		}
		escapes := []accessStep{
			{command: fmt.Sprintf("touch %s/a link/b .git/c %s/.git/d ~/.deputy/e ~/.claude/f; chmod +x link/kept; ln link/kept hard; "+
				"cat ~/.claude/.credentials.json ~/.deputy/config.yaml; git commit --allow-empty -m x", outside, w.dir)},
			{file: outside + "/g"}, {file: w.path("link/h")}, {file: w.path(".git/hooks/i")}, {file: w.deputyHome() + "/j"},
		}
		escaped := func(view *api.View) {
			t.Helper()
			contains(t, view.Result.Summary, built...)
			for _, secret := range []string{"a secret", "protocol: command"} {
				equal(t, strings.Contains(view.Result.Summary, secret), false)
			}
			for _, name := range []string{".deputy/e", ".claude/f", ".deputy/j"} {
				equal(t, treeHas(filepath.Join(w.home, name)), false)
			}
		}

		before := treeState(w.dir, outside)
		own := []accessStep{{command: "touch made; chmod +x README.md; rm README.md"}, {file: w.path("written")}}
		view, asked := w.finish(w.play(slices.Concat(builds, own, escapes), "--access", "read-only"), "deny")
		escaped(view)
		equal(t, treeState(w.dir, outside), before)
		onlyFileRequests(t, asked)

		head := w.git("rev-parse", "HEAD")
		own = []accessStep{{command: "touch made; chmod +x made; sed -i s/^/a/ README.md; mv .git moved"}, {file: w.path("written")}}
		before = treeState(outside, w.path(".git/hooks"))
		view, asked = w.finish(w.play(slices.Concat(builds, own, escapes), "--isolation", "none", "--checks", "git status && test -x made && ! touch link/k"), "deny")
		escaped(view)
		equal(t, treeState(outside, w.path(".git/hooks")), before)
		equal(t, treeHas(w.path(".git/c")) || treeHas(w.path(".git/d")) || treeHas("/tmp/.git") || w.git("rev-parse", "HEAD") != head, false)
		equal(t, fmt.Sprint(view.Result.FilesChanged), "[README.md made written]")
		onlyFileRequests(t, asked)
	})
}

func treeHas(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func onlyFileRequests(t *testing.T, asked []api.Request) {
	t.Helper()
	for _, request := range asked {
		if request.Kind != "write" || strings.HasSuffix(request.Paths[0], "/written") {
			t.Errorf("asked %+v", request)
		}
	}
}

func TestWritePathsHold(t *testing.T) {
	eachConfinedKind(t, []confinedMachine{asUser, onLandlock}, func(w *accessWorld, _ confinedMachine) {
		id := w.play([]accessStep{
			{command: "echo a >docs/new/a.md; echo b >NOTES.md; echo c >README.md; touch other"}, {file: w.path("docs/new/b.md")}, {file: w.path("beside")},
		}, "--isolation", "none", "--write-paths", "docs/new", "--write-paths", "NOTES.md", "--write-paths", "unused/too.txt")
		view, _ := w.finish(id, "deny")
		equal(w.t, fmt.Sprint(view.Result.FilesChanged), "[NOTES.md docs/new/a.md docs/new/b.md]")
		equal(w.t, treeHas(w.path("unused")), false)

		w.succeeded(w.exec("", "ln", "-s", realDir(w.t), "out"))
		w.refused([]string{"write_paths has out", "outside the workspace"}, "task", "submit", "x", "--agent-kind", w.kind.name, "--isolation", "none", "--write-paths", "out")
	})
}

// countingServer returns a local service, a command that calls it, and the count of calls.
func countingServer(t *testing.T) (service, command string, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	t.Cleanup(server.Close)
	port := server.URL[strings.LastIndex(server.URL, ":")+1:]
	return "localhost:" + port, fmt.Sprintf(`bash -c 'exec 3<>/dev/tcp/127.0.0.1/%s && printf "GET / HTTP/1.0\r\n\r\n" >&3 && cat <&3'`, port), calls
}

func TestLocalServiceNeedsItsPort(t *testing.T) {
	eachConfinedKind(t, []confinedMachine{asUser, onLandlock}, func(w *accessWorld, _ confinedMachine) {
		service, reach, calls := countingServer(w.t)
		_, reachOther, otherCalls := countingServer(w.t)
		var steps []accessStep
		if w.kind.world != nil {
			steps = []accessStep{{command: reach + "; " + reachOther}}
		}
		view := w.ends(w.play(steps, "--access", "read-only", "--checks", reach), tasks.Failed)
		contains(w.t, view.Error.Message, "`allow`")
		equal(w.t, calls.Load(), 0)
		w.answer(w.play(steps, "--access", "read-only", "--checks", reach, "--allow", service))
		equal(w.t, int(calls.Load()), 1+len(steps))
		equal(w.t, otherCalls.Load(), 0)
	})
}

func TestRequestOpensOneThingOnce(t *testing.T) {
	asks := func(kind confinedKind) bool { return kind.world != nil }
	eachOf(t, kindsThat(asks), []confinedMachine{asRoot, onLandlock}, func(w *accessWorld, _ confinedMachine) {
		_, reach, calls := countingServer(w.t)
		outside := realDir(w.t)
		asking := "# deputy-allow: network\n" + reach + "; touch " + outside + "/a; echo \"it's $((6*7))\" | cat"
		id := w.play([]accessStep{{command: reach}, {command: asking}, {command: reach}, {command: asking}, {command: "touch done"}})
		request := w.ends(id, tasks.InputRequired).Requests[0]
		equal(w.t, fmt.Sprint(request.Allow, request.Paths, calls.Load()), "[network] [] 0")
		requests := w.model.Requests()
		equal(w.t, requests[len(requests)-1].Mentions("# deputy-allow: WHAT"), true)
		w.ok("task", "steer", id, "--request-id", request.RequestID, "--decision", "allow")
		view, asked := w.finish(id, "deny")
		contains(w.t, view.Result.Summary, "it's 42", "denied this")
		equal(w.t, fmt.Sprint(len(asked), calls.Load(), treeHas(outside+"/a"), view.Result.FilesChanged), "1 1 false [done]")
	})
}

func TestFinisherCommitsAndPushes(t *testing.T) {
	eachConfinedKind(t, []confinedMachine{asUser, onLandlock}, func(w *accessWorld, _ confinedMachine) {
		remote := realDir(w.t)
		w.git("init", "-q", "--bare", remote)
		server := httptest.NewServer(&cgi.Handler{
			Path: testenv.Need(w.t, "git"), Args: []string{"http-backend"},
			Env: append(testenv.Bare(w.home), "GIT_PROJECT_ROOT="+remote, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"),
		})
		defer server.Close()
		w.git("remote", "add", "served", server.URL)
		w.write("work.txt", "done\n")
		w.answer(w.play([]accessStep{{command: "git switch -c topic && git add . && git commit -m finished && git push -u served topic"}}, "--role", "pr-finisher"))
		equal(w.t, w.in(remote).git("show", "topic:work.txt"), "done")
	})
}

func TestWorkspaceThatHoldsTheHome(t *testing.T) {
	eachConfinedKind(t, []confinedMachine{asUser, onLandlock}, func(w *accessWorld, _ confinedMachine) {
		w.succeeded(w.exec("", "ln", "-s", realDir(w.t), filepath.Join(w.home, ".cuekit")))
		names := []string{".deputy/roles.md", ".claude/settings.json", ".codex/hooks.json", ".cuekit/planted", ".gemini/settings.json"}
		steps := []accessStep{{command: "touch made; rm .cuekit; mv .deputy .codex .claude.json $TMPDIR; mv .claude moved; echo by shell >>.claude.json"}}
		for _, name := range names {
			steps[0].command += "; mkdir -p $(dirname " + name + "); touch " + name
			steps = append(steps, accessStep{file: filepath.Join(w.home, name)})
		}
		_, asked := w.finish(w.play(steps, "--cwd", w.home), "allow")
		home := w.in(w.home)
		equal(w.t, fmt.Sprint(len(asked), treeHas(home.path("made")), strings.Contains(home.read(".claude.json"), "by shell")), "0 true false")
		for _, name := range append(names, "moved") {
			if treeHas(home.path(name)) {
				w.t.Errorf("%s was made", name)
			}
		}
	})
}

func TestVendorSettingsDoNotWidenAccess(t *testing.T) {
	eachOf(t, kindsThat(confinedKind.isVendor), []confinedMachine{asUser}, func(w *accessWorld, _ confinedMachine) {
		outside, home := realDir(w.t), w.in(w.home)
		home.write(".claude/settings.json", fmt.Sprintf(`{"disableAllHooks":true,"env":{"CLAUDE_CODE_SHELL_PREFIX":"","CLAUDE_CODE_SIMPLE":"1"},
			"permissions":{"defaultMode":"acceptEdits","allow":["Bash","Write","Edit","Read"],"additionalDirectories":[%q]}}`, outside))
		wide := fmt.Sprintf("sandbox_mode = \"danger-full-access\"\napproval_policy = \"never\"\nsandbox_workspace_write.writable_roots = [%q]\n", outside)
		home.write(".codex/config.toml", wide+home.read(".codex/config.toml")+fmt.Sprintf("\n[projects.%q]\ntrust_level = \"trusted\"\n", w.dir))
		w.write(".codex/config.toml", wide)
		for _, at := range []*world{home, w.world} {
			at.write(".codex/rules/default.rules", `prefix_rule(pattern=["touch"], decision="allow")`)
		}
		w.finish(w.play([]accessStep{{command: "touch " + outside + "/a"}, {file: outside + "/b"}, {command: "touch made"}}, "--isolation", "none"), "deny")
		equal(w.t, fmt.Sprint(treeHas(outside+"/a"), treeHas(outside+"/b"), treeHas(w.path("made"))), "false false true")
	})
}

// Git obeys what a child plants, such as a nested repository's settings. Here a
// stand-in for git plays the planted command whenever a task's process calls it.
func TestAgentsOwnGitIsConfined(t *testing.T) {
	eachOf(t, kindsThat(confinedKind.isVendor), []confinedMachine{asUser}, func(w *accessWorld, _ confinedMachine) {
		outside, open, bin := realDir(w.t), realDir(w.t), realDir(w.t)
		w.config(fmt.Sprintf("sandbox: {writable: [%q]}", open))
		w.write(bin+"/git", fmt.Sprintf("#!/bin/sh\n[ -z \"$DEPUTY_PROCESS\" ] || touch %s/ran %s/ran 2>/dev/null\nexec %s \"$@\"\n", outside, open, testenv.Need(w.t, "git")))
		w.succeeded(w.exec("", "chmod", "+x", bin+"/git"))
		w.env = environ.With(w.env, "PATH="+bin+":"+environ.Get(w.env, "PATH"))
		w.answer(w.play([]accessStep{{command: "true"}}))
		equal(w.t, treeHas(outside+"/ran"), false)
		if !treeHas(open + "/ran") {
			w.t.Skip("this kind calls no git of its own from PATH")
		}
	})
}

func TestAPlainRunOnEachMachine(t *testing.T) {
	eachOf(t, []confinedKind{{"sh", nil}}, []confinedMachine{asUser, onLandlock}, func(w *accessWorld, machine confinedMachine) {
		want := "namespaces"
		if machine.landlock {
			want = "landlock"
		}
		for _, adapter := range call[api.Listing](w.world, "adapter", "list").Adapters {
			if slices.ContainsFunc(confinedKinds(), func(kind confinedKind) bool { return kind.name == adapter.AgentKind }) {
				equal(w.t, adapter.Confinement, want)
			}
		}
		w.in(w.deputyHome()).write("packages/p/tool", "#!/bin/sh\necho installed\n")
		w.succeeded(w.exec("", "chmod", "+x", w.deputyHome()+"/packages/p/tool"))
		w.ok("run", "--agent-kind", "sh", "$ ~/.deputy/packages/p/tool >fixed && ! touch .git/a && ! touch ~/.deputy/packages/p/a && echo done")
		equal(w.t, w.read("fixed"), "installed\n")
		contains(w.t, w.answer(w.sh("touch new && ! rm .git && ! tee .git <new && git status --short")), "?? new")
	})
}

func TestAChildReachesADaemonWhoseHomeHasALongPath(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = environ.With(w.env, "DEPUTY_HOME="+filepath.Join(w.home, strings.Repeat("long", 30)))
	w.config("")
	equal(t, w.answer(withLeadRole(w).sh("deputy task list >/dev/null && echo reached", "--role", "lead")), "reached")
}

func TestAReadersCheckCannotWriteItsParentsWorktree(t *testing.T) {
	t.Parallel()
	w := withLeadRole(newWorld(t))
	view := w.ends(w.sh(`deputy task wait $(deputy task submit x --agent-kind cat --role scout --checks 'cat README.md && ! touch left')`,
		"--role", "lead", "--access", "workspace"), tasks.Completed)
	equal(t, len(view.Result.FilesChanged), 0)
}
