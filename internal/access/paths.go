package access

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"deputy/internal/sandbox"
	"deputy/internal/sandbox/wrapper"
)

const maxLinks = 40

// realPath follows every symbolic link in an absolute path, even one whose target does not exist yet.
func realPath(path string) (string, error) {
	links := 0
	var follow func(string) (string, error)
	follow = func(path string) (string, error) {
		real, err := filepath.EvalSymlinks(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return real, err
		}
		dir, name := filepath.Split(strings.TrimRight(path, "/"))
		if dir, err = follow(dir); err != nil {
			return "", err
		}
		real = filepath.Join(dir, name)
		target, _ := os.Readlink(real)
		if target == "" {
			return real, nil
		}
		if links++; links > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if !filepath.IsAbs(target) {
			target = dir + "/" + target
		}
		return follow(target)
	}
	return follow(path)
}

// realPaths leaves out the paths that cannot be reached.
func realPaths(paths []string) (real []string) {
	for _, path := range paths {
		if resolved, err := realPath(path); err == nil && filepath.IsAbs(resolved) {
			real = append(real, resolved)
		}
	}
	return real
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// without returns a copy of paths that lacks those for which drop is true.
func without(paths []string, drop func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(paths), drop)
}

// within reports whether a clean path is folder or lies below it.
func within(path, folder string) bool { return wrapper.Within(spelling(path), spelling(folder)) }

// spelling gives the same text for the names that macOS takes as one.
func spelling(path string) string {
	if runtime.GOOS != "darwin" {
		return path
	}
	return strings.TrimPrefix(strings.ToLower(path), "/system/volumes/data")
}

// depth ranks the nearest of the folders that holds path, and is 0 if none does.
func depth(path string, folders []string) (deepest int) {
	for _, folder := range folders {
		if within(path, folder) {
			deepest = max(deepest, len(spelling(folder)))
		}
	}
	return deepest
}

func withinAny(path string, folders []string) bool { return depth(path, folders) > 0 }

func canWrite(rules sandbox.Rules, path string) bool {
	return depth(path, rules.Writable) > max(depth(path, rules.ReadOnly), depth(path, rules.Hidden))
}

func canRead(rules sandbox.Rules, path string) bool {
	hidden := depth(path, rules.Hidden)
	return hidden == 0 || hidden < max(depth(path, rules.Visible), depth(path, rules.Writable))
}

// inGitFolder also covers nested repositories, whose settings git would obey.
func inGitFolder(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return strings.EqualFold(name, ".git") })
}
