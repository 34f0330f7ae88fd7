package service

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"deputy/internal/api"
	"deputy/internal/catalog"
	"deputy/internal/config"
	"deputy/internal/environ"
	"deputy/internal/hosts"
	"deputy/internal/project"
	"deputy/internal/runtimes"
	"deputy/internal/suggest"
	"deputy/profiles"
	"deputy/profiles/packages"
	"deputy/runner"
)

// defaultProvider is the one among several that a task gets when it names none.
const defaultProvider = "default"

// roleAt returns the role in the file that a call names.
func (r *resolver) roleAt(path, dir string, p *project.Project) (profiles.Profile, error) {
	typed := r.caller.TaskID == "" && r.caller.Typed.Role == path
	if typed {
		dir = r.caller.Dir
	}
	return r.projects.RoleAt(p, r.absolute(dir, path), typed)
}

func (r *resolver) absolute(base, path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		return filepath.Join(r.Home.User, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

func roleError(err error) error {
	if problem, ok := errors.AsType[profiles.Problem](err); ok && problem.Untrusted {
		return api.Errorf(api.PermissionDenied, "%v", err)
	}
	return invalid("%v", err)
}

// ownWorkspace returns the folder that a manifest names, unless the call names one or is a task's.
func (r *resolver) ownWorkspace(in api.Task, role profiles.Profile) string {
	if role.Agent == nil || in.Cwd != "" || r.caller.TaskID != "" {
		return ""
	}
	return role.Agent.Workspace
}

// checkVisible refuses a manifest that needs something in deputy's home, which no task can see.
func (r *resolver) checkVisible(role profiles.Profile, workspace string) error {
	if role.Agent == nil || role.Source == packages.Scope {
		return nil
	}
	paths := []string{workspace}
	for _, command := range role.Agent.Commands() {
		paths = append(append(paths, command.Run), command.Args...)
	}
	home := profiles.RealPath(r.Home.Dir)
	for _, path := range paths {
		if filepath.IsAbs(path) && within(home, profiles.RealPath(path)) {
			return invalid("role %q needs %s, and tasks cannot see deputy's home; %smove the bundle elsewhere and link its manifest into the role folder", role.ID, path, when(path == workspace, "give cwd, or "))
		}
	}
	return nil
}

// makeWorkspaces creates the folders that manifests name, once their tasks have passed every check.
func makeWorkspaces(entries []*entry) error {
	for _, e := range entries {
		if !e.makesDir {
			continue
		}
		if err := os.MkdirAll(e.spec.Dir, 0o755); err != nil {
			return invalid("the manifest's workspace.path cannot be created: %v; correct it, or give cwd", err)
		}
	}
	return nil
}

// standIn returns the name of the provider that replaces all others in this tree, or "".
func (r *resolver) standIn() string {
	if r.caller.TaskID != "" {
		return r.parent.Provider
	}
	return r.caller.Typed.Provider
}

// checkKeeps refuses a role on a runtime, other than the built-in loop, that would drop some of it.
func checkKeeps(kind string, role profiles.Profile, cfg config.Config) error {
	if kind == profiles.LeadWorker && role.Team == nil {
		return invalid("%s only controls an AgentTeam; choose another agent_kind", kind)
	}
	if role.Agent != nil {
		if keys := role.Agent.NeedsLoop(); len(keys) > 0 {
			return invalid("role %q cannot run on %s, which would not keep to its %s; leave agent_kind and fallback out", role.ID, kind, strings.Join(keys, ", "))
		}
	}
	if adapter, err := runtimes.Adapter(cfg, kind); err == nil && len(role.Servers) > 0 && !adapter.Traits().TakesTools {
		return invalid("role %q names mcpServers, and %s takes no tools; choose another agent_kind", role.ID, kind)
	}
	return nil
}

// agentFor returns what the built-in loop runs for a role. model is a model's
// name or, for a role that is no manifest, that of a configured provider.
func (r *resolver) agentFor(role profiles.Profile, model string, p *project.Project) (agent *profiles.Agent, err error) {
	providers, name := p.Config.Providers, r.standIn()
	if _, isProvider := providers[model]; isProvider && role.Agent == nil {
		name, model = cmp.Or(name, model), ""
	}
	if agent = role.Agent; agent == nil || name != "" {
		if name, err = r.providerFor(name, model, p); err != nil {
			return nil, err
		}
		if agent != nil {
			agent = agent.WithProvider(providers[name])
		} else {
			agent = profiles.DefaultAgent(cmp.Or(role.ID, "task"), name, providers[name])
		}
	}
	if model != "" {
		agent = agent.WithModel(model)
	}
	if agent.Providers[agent.Provider].Model == "" {
		return nil, invalid("provider %q names no model; give model, or add one to the provider in the config", name)
	}
	env := hosts.StripPrivate(r.caller.Env)
	if err := agent.CheckProviders(func(name string) string { return environ.Get(env, name) }); err != nil {
		return nil, api.Errorf(api.Code(runner.Auth), "%v; set it where deputy's client starts, or on the command line name another provider with --provider", err)
	}
	return agent, nil
}

// providerFor returns the named provider of the config, else the one with that model, the calling task's, the default or the only one.
func (r *resolver) providerFor(named, model string, p *project.Project) (string, error) {
	providers := p.Config.Providers
	names := slices.Sorted(maps.Keys(providers))
	preferred := []string{named}
	if named == "" {
		preferred = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return model == "" || providers[name].Model != model })
		if r.parent.Agent != nil {
			preferred = append(preferred, r.parent.Agent.Provider)
		}
		if preferred = append(preferred, defaultProvider); len(names) == 1 {
			preferred = names
		}
	}
	if at := slices.IndexFunc(preferred, func(name string) bool { return slices.Contains(names, name) }); at >= 0 {
		return preferred[at], nil
	}
	message := fmt.Sprintf("the config has several providers; give one of %s as model, or call one %s", strings.Join(names, ", "), defaultProvider)
	if len(names) == 0 {
		message = fmt.Sprintf("the config has no provider; add `providers: {%s: {base_url: URL, model: NAME, key_env: VARIABLE}}` to %s", cmp.Or(named, defaultProvider), filepath.Join(r.Home.Dir, "config.yaml"))
	} else if named != "" {
		message = suggest.Unknown("provider", named, names)
	}
	return "", api.Errorf(api.InvalidConfig, "%s", strings.Join(append([]string{message}, catalog.Untrusted(p)...), "; "))
}
