package runtimes

import (
	"path/filepath"
	"slices"

	"deputy/internal/config"
	"deputy/internal/environ"
	"deputy/runner"
)

// Files are the places that belong to agents' programs.
type Files struct {
	// Settings are folders that no task may write, and Secrets cannot be read either.
	Settings, Secrets []string
}

// FilesOf returns the files of every runtime, installed or not, and the folders that kind's own program must write.
func FilesOf(cfg config.Config, kind string, env []string) (all Files, state []string) {
	// A variable that moves a program's folder leaves the usual one with whatever it holds.
	environments := [][]string{env, {"HOME=" + environ.Get(env, "HOME")}}
	for _, each := range Kinds(cfg) {
		configured, _ := Adapter(cfg, each) // every listed kind has one
		for _, adapter := range []runner.Adapter{builtin(each, nil), configured} {
			if stateful, ok := adapter.(runner.Stateful); ok {
				for _, env := range environments {
					all.Settings, all.Secrets = append(all.Settings, stateful.State(env)...), append(all.Secrets, stateful.Secrets(env)...)
				}
			}
		}
		if stateful, ok := configured.(runner.Stateful); ok && each == kind {
			state = stateful.State(env)
		}
	}
	return Files{tidy(all.Settings), tidy(all.Secrets)}, tidy(slices.Concat(state, cfg.Adapters[kind].State))
}

// tidy drops repeats, and relative paths, which would name a part of the workspace.
func tidy(paths []string) []string {
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !filepath.IsAbs(path) })
}
