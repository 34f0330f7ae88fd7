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
	"deputy/internal/text"
)

// The kernel's own limits on a path.
const maxLinks, maxPath = 40, 4096

// realPath follows every symbolic link in an absolute path, even one whose target does not exist yet.
func realPath(path string) (string, error) { return realFolders{}.follow(path, new(0)) }

// realPaths leaves out the paths that cannot be reached.
func realPaths(paths []string) (real []string) {
	known := realFolders{}
	for _, path := range paths {
		if resolved, err := known.follow(path, new(0)); err == nil {
			real = append(real, resolved)
		}
	}
	return real
}

// realFolders remembers where folders lead, since the paths of one policy share most of theirs.
type realFolders map[string]string

func (known realFolders) follow(path string, links *int) (_ string, err error) {
	if !filepath.IsAbs(path) || len(path) > maxPath {
		return "", &fs.PathError{Op: "resolve", Path: text.Head(path, maxPath), Err: syscall.EINVAL}
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if name == "" {
		return "/", nil
	}
	realDir, found := known[dir]
	if !found {
		if realDir, err = known.follow(dir, links); err != nil {
			return "", err
		}
		known[dir] = realDir
	}
	real := filepath.Join(realDir, name)
	target, err := os.Readlink(real)
	switch {
	case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist):
		return real, nil
	case err != nil:
		return "", err
	case *links == maxLinks:
		return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
	case !filepath.IsAbs(target):
		target = realDir + "/" + target
	}
	*links++
	return known.follow(target, links)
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
