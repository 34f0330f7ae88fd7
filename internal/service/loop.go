package service

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"deputy/internal/api"
	"deputy/internal/config"
	"deputy/internal/project"
	"deputy/internal/runtimes"
	"deputy/profiles"
	"deputy/profiles/packages"
)

// projectAt returns the config and roles that hold for a caller in a folder.
func (s *Service) projectAt(caller api.Caller, dir string) (*project.Project, error) {
	p, err := s.projects.For(caller.Env).Load(dir)
	if err != nil {
		return nil, api.Errorf(api.InvalidConfig, "%v", err)
	}
	return p, nil
}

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
