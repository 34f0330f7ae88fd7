// Package runtimes is the one place that knows which adapter serves which agent kind.
package runtimes

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"deputy/internal/config"
	"deputy/internal/environ"
	"deputy/internal/suggest"
	"deputy/internal/teams/leadworker"
	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/claudecode"
	"deputy/runner/codex"
	"deputy/runner/command"
	"deputy/runner/native"
)

// Builtin lists the kinds that need no config, in the order in which a default is looked for.
func Builtin() []string { return []string{"claude-code", "codex"} }

// Kinds lists the builtin kinds, then the configured ones, and last the built-in loop if it has a provider.
func Kinds(cfg config.Config) []string {
	kinds := Builtin()
	for _, kind := range slices.Sorted(maps.Keys(cfg.Adapters)) {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	if len(cfg.Providers) > 0 {
		kinds = append(kinds, profiles.Native)
	}
	return kinds
}

// Adapter returns the adapter for a kind.
func Adapter(cfg config.Config, kind string) (runner.Adapter, error) {
	configured := cfg.Adapters[kind]
	switch {
	case configured.Protocol == config.ProtocolCommand:
		return command.Adapter{Command: configured.Command}, nil
	case kind == profiles.LeadWorker:
		return leadworker.Controller{}, nil
	case kind == profiles.Native:
		return native.Adapter{}, nil
	case kind == "claude-code":
		return claudecode.Adapter{Command: configured.Command}, nil
	case kind == "codex":
		return codex.Adapter{Command: configured.Command}, nil
	}
	return nil, errors.New(suggest.Unknown("agent_kind", kind, Kinds(cfg)))
}

// Locate finds an adapter's program, or returns a [runner.NotInstalled] error that names the fix.
func Locate(traits runner.Traits, env []string, dir string) (string, error) {
	if traits.Program == "" {
		return "", nil
	}
	path, err := environ.LookPath(env, dir, traits.Program)
	if err == nil {
		return path, nil
	}
	fix := "install it, or correct its command under adapters in the config"
	if traits.Install != "" {
		fix = fmt.Sprintf("install it with `%s`, or choose another agent_kind", traits.Install)
	}
	return "", &runner.Error{Class: runner.NotInstalled, Message: fmt.Sprintf("%s is not on the caller's PATH, or cannot be run; %s", traits.Program, fix)}
}
