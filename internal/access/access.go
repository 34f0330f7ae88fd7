// Package access is the one policy on what a task may do. It decides the calls
// of file tools on real paths, gives commands their sandbox rules, and says
// what must be put to the task's caller.
package access

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"deputy/internal/config"
	"deputy/internal/environ"
	"deputy/internal/home"
	"deputy/internal/runtimes"
	"deputy/internal/sandbox"
	"deputy/profiles"
)

// Scope is what one task was given, and where it works. Its folders are free of symbolic links.
type Scope struct {
	Machine sandbox.Machine
	Home    home.Home
	Env     []string

	Access            profiles.Access
	WritePaths, Allow []string
	// Writable is open to all of the task's processes, and state only to the agent's own program.
	Writable, state []string
	// config and kind tell where the runtimes keep their files. Only a policy looks, since most submits need none.
	config config.Config
	kind   string

	// Dir is the working folder, in the workspace Root. Project is the checkout that the task is about.
	Dir, Root, Project string
	// Isolated says that Root is a worktree of the task's own.
	Isolated bool
	// Git lists the places where the repository keeps its own data.
	Git []string
	// Scratch is a folder that the task's processes may read but not write.
	Scratch string
	// Alone says that the task is not the daemon's, which would take its processes for the user's own and sweep its temp folder.
	Alone bool
}

// ScopeOf returns the scope of a task that works in place in dir.
func ScopeOf(h home.Home, env []string, settings profiles.Settings, cfg config.Config, kind, dir string) Scope {
	scope := Scope{
		Home: h, Env: env, Access: settings.Access, WritePaths: settings.WritePaths, Allow: settings.Allow,
		Writable: cfg.Sandbox.Writable, config: cfg, kind: kind,
		Dir: dir, Root: dir, Project: profiles.ProjectRoot(dir),
	}
	if git := filepath.Join(scope.Project, ".git"); exists(git) {
		scope.Git = []string{git}
	}
	if settings.Access != profiles.Full {
		scope.Machine = sandbox.Probe()
	}
	return scope
}

// Policy applies a scope for as long as an attempt lasts. It is safe for concurrent use.
type Policy struct {
	scope  Scope
	places places
	temp   string
	caches sandbox.BuildCaches
	// hasShell says that the agent starts its commands in sandboxes of their own.
	hasShell atomic.Bool

	mu sync.Mutex
	// running counts the commands that have rules, and standIns are the write paths that were made for them.
	running  int
	standIns []string
}

// Open makes the task's temp folder and caches. The caller closes the policy.
func Open(scope Scope) (p *Policy, err error) {
	p = newPolicy(scope)
	if p.full() {
		return p, nil
	}
	if err := p.checkWritePaths(); err != nil {
		return nil, err
	}
	own := filepath.Join(cachesOf(scope.Home), digest(scope.Project))
	if p.caches, err = sandbox.Caches(scope.Env, own, p.readOnly() || scope.WritePaths != nil); err != nil {
		return nil, err
	}
	p.caches.Writable, p.caches.Downloads = realPaths(p.caches.Writable), realPaths(p.caches.Downloads)
	for _, dir := range slices.Concat(p.scope.Writable, p.scope.state) {
		if !exists(dir) && !within(dir, scope.Project) {
			_ = os.MkdirAll(dir, 0o700) // what cannot be made cannot be written either
		}
	}
	prefix := tempPrefix(scope.Home)
	if scope.Alone {
		prefix = "deputy-run-"
	}
	for _, parent := range tempParents() {
		if p.temp, err = os.MkdirTemp(parent, prefix); err == nil {
			return p, nil
		}
	}
	return nil, fmt.Errorf("make the task's temp folder: %w", err)
}

func newPolicy(scope Scope) *Policy {
	user := cmp.Or(environ.Get(scope.Env, "HOME"), scope.Home.User)
	agents, state := runtimes.FilesOf(scope.config, scope.kind, environ.With(scope.Env, "HOME="+user))
	scope.Writable, scope.state, scope.Git = realPaths(scope.Writable), realPaths(state), realPaths(scope.Git)
	agents.Secrets = around(realPaths(agents.Secrets), scope.Project)
	return &Policy{scope: scope, places: placesOf(scope.Home, scope.Env, agents)}
}

// Close removes what the policy made. The task's processes must have ended.
func (p *Policy) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tidy()
	if p.temp != "" {
		removeAll(p.temp)
	}
}

// Env returns env with the task's temp folder.
func (p *Policy) Env(env []string) []string {
	if p.temp == "" {
		return env
	}
	// zsh keeps here-documents under its own variable.
	return environ.With(env, "TMPDIR="+p.temp, "TMPPREFIX="+p.temp+"/zsh")
}

func (p *Policy) full() bool     { return p.scope.Access == profiles.Full }
func (p *Policy) readOnly() bool { return p.scope.Access == profiles.ReadOnly }

// confines reports whether the kernel holds commands to their rules. Where it should and cannot, each is a request.
func (p *Policy) confines() bool { return !p.full() && holdsCommands(p.scope.Machine) }

// tempParents prefers /tmp, since TMPDIR can be too long for the address of a socket in it.
func tempParents() []string { return realPaths([]string{"/tmp", os.TempDir()}) }

func tempPrefix(h home.Home) string { return "deputy-" + digest(h.Dir) + "-" }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:5])
}

// Sweep removes the temp folders that a crash left, and old caches. No policy of the home may be open.
func Sweep(h home.Home) {
	pruneCaches(h)
	for _, parent := range slices.Compact(tempParents()) {
		left, _ := filepath.Glob(filepath.Join(parent, tempPrefix(h)+"*"))
		for _, dir := range left {
			removeAll(dir)
		}
	}
}

// removeAll also removes folders that a build made read-only.
func removeAll(dir string) {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
