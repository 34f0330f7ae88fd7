package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"deputy/internal/environ"
	"deputy/internal/home"
	"deputy/internal/hosts"
	"deputy/internal/runtimes"
	"deputy/profiles"
	"deputy/runner/proc"
)

func (e *exam) runtimes(ctx context.Context) {
	paths := map[string]string{}
	var absent []string
	for _, kind := range runtimes.Kinds(e.config) {
		adapter, _ := runtimes.Adapter(e.config, kind) // every listed kind has one
		switch path, err := runtimes.Locate(adapter.Traits(), e.Env, e.Dir); {
		case kind == profiles.Native:
		case err == nil:
			paths[kind], e.installed = path, append(e.installed, kind)
		case e.config.Adapters[kind].Command != nil:
			e.fault(kind+": "+err.Error(), "")
		default:
			absent = append(absent, kind)
		}
	}
	for i, version := range e.versions(ctx, paths) {
		kind := e.installed[i]
		if version == "" && e.config.Adapters[kind].Protocol == "" {
			e.add(Fault, fmt.Sprintf("%s at %s does not tell its version, so it may not start", kind, paths[kind]), "run `"+paths[kind]+" --version` to see why, or install it again")
		} else {
			e.ok("%s at %s", strings.TrimSpace(kind+" "+version), paths[kind])
		}
	}
	e.providers()
	if len(e.installed) == 0 {
		e.add(Fault, "nothing here can run a task", "run `npm install -g @anthropic-ai/claude-code` or `npm install -g @openai/codex`, or add a model under providers in the config")
	} else if len(absent) > 0 {
		e.add(Note, "not installed: "+strings.Join(absent, ", "), "install any that you want to delegate to")
	}
}

// versions asks the installed kinds side by side.
func (e *exam) versions(ctx context.Context, paths map[string]string) []string {
	scratch, err := os.MkdirTemp("", "deputy-doctor-")
	if err != nil {
		e.add(Fault, fmt.Sprintf("no program can be tried without a temp folder (%v)", err), "set TMPDIR to a folder that you can write")
		return nil
	}
	defer os.RemoveAll(scratch)
	// Several write to their folders even for --version. HOME stays, as version managers need it.
	env := e.Env
	for _, name := range []string{"TMPDIR", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "JCODE_HOME", "PI_CODING_AGENT_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME"} {
		env = environ.With(env, name+"="+scratch)
	}
	var known runtimes.Versions
	var asking sync.WaitGroup
	family, versions := proc.NewFamily(scratch), make([]string, len(e.installed))
	for i, kind := range e.installed {
		own := env
		if kind == "opencode" {
			own = environ.With(env, "XDG_CONFIG_HOME="+scratch, "XDG_DATA_HOME="+scratch)
		}
		asking.Go(func() { versions[i] = known.Of(ctx, family, e.config.Adapters[kind], paths[kind], own) })
	}
	asking.Wait()
	return versions
}

func (e *exam) providers() {
	usable := false
	for _, name := range slices.Sorted(maps.Keys(e.config.Providers)) {
		provider := e.config.Providers[name]
		// A task can name the model.
		provider.Model = cmp.Or(provider.Model, "any model")
		_, _, err := provider.Expand(func(name string) string { return environ.Get(e.Env, name) })
		if err != nil {
			e.add(Warning, fmt.Sprintf("provider %s: %v", name, err), "export it where you start your host, or correct providers."+name)
			continue
		}
		if _, err := os.Stat(provider.Script); provider.Script != "" && err != nil {
			e.add(Fault, fmt.Sprintf("provider %s: %v", name, err), "correct providers."+name+".script")
			continue
		}
		usable = true
		e.ok("provider %s, for %s", name, provider.Model)
	}
	if usable {
		e.installed = append(e.installed, profiles.Native)
	}
}

func (e *exam) hosts() {
	root, before := profiles.ProjectRoot(e.Dir), len(e.findings)
	for _, kind := range hosts.Kinds() {
		entry, err := hosts.Registered(kind, hosts.Options{Env: e.Env, Dir: e.Dir})
		if above, _ := hosts.Registered(kind, hosts.Options{Env: e.Env, Dir: root}); err == nil && above != nil && (entry == nil || !entry.Project) {
			entry = above
		}
		switch {
		case err != nil:
			e.fault(kind+": "+err.Error(), "repair the file")
		case entry != nil:
			e.registration(kind, entry)
		case slices.Contains(e.installed, kind):
			e.add(Note, kind+" cannot call deputy yet", "run `deputy mcp add --agent "+kind+"`")
		}
	}
	if len(e.findings) == before {
		e.add(Note, "no host is set up to call deputy", "run `deputy mcp add`, or give any other MCP client what `deputy mcp config` prints")
	}
}

func (e *exam) registration(kind string, entry *hosts.Registration) {
	fix := "run `deputy mcp add --agent " + kind + "`"
	if entry.Project {
		fix = "run `deputy mcp add --project --agent " + kind + "` at the project's top"
	} else if entry.Local {
		fix = "run `claude mcp remove --scope local deputy`, then " + fix
	}
	where := fmt.Sprintf("%s (%s)", kind, entry.File)
	// Claude Code fills in variables, which only it can judge.
	judged := entry.Command != "" && !strings.Contains(entry.Command, "${")
	program, err := environ.LookPath(e.Env, e.Dir, entry.Command)
	state := cmp.Or(entry.Home, filepath.Join(e.Program.Home.User, ".deputy"))
	switch {
	case entry.Disabled:
		e.add(Warning, where+" has deputy turned off", fix)
	case judged && err != nil:
		e.add(Fault, fmt.Sprintf("%s starts %s, which is not there or cannot be run", where, entry.Command), fix)
	case judged && !sameFile(program, e.Program.Path):
		e.add(Warning, fmt.Sprintf("%s starts %s, which is not this deputy", where, entry.Command), fix)
	case judged && profiles.RealPath(state) != profiles.RealPath(e.Program.Home.Dir):
		e.add(Warning, fmt.Sprintf("%s may keep its tasks in %s, while this shell uses %s", where, state, e.Program.Home.Dir), "set "+home.Variable+" to the one that you want, and "+fix)
	case !entry.Complete:
		e.add(Warning, where+" lacks settings that let it call deputy unasked", fix)
	default:
		e.ok("%s", where)
	}
}
