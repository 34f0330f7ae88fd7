package acp

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"deputy/profiles"
	"deputy/runner"
)

// plainBytes is the most that is read of a repository's file.
const plainBytes = 1 << 20

func under(dir string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// foldersDown lists the folders from top down to dir, which lies in it.
func foldersDown(top, dir string) []string {
	if len(dir) <= len(top) {
		return []string{dir}
	}
	return append(foldersDown(top, filepath.Dir(dir)), dir)
}

func (l *launch) projectFolders() []string {
	return foldersDown(profiles.ProjectRoot(l.spec.Dir), l.spec.Dir)
}

// memories returns the repository's notes for agents, which a program skips
// along with its settings. In each folder the first of the names counts.
func (l *launch) memories(names ...string) (texts []string) {
	for _, folder := range l.projectFolders() {
		for _, path := range under(folder, names...) {
			if !l.host.Allows(runner.Action{Kind: runner.ActionRead, Paths: []string{path}}) {
				continue
			}
			if content := readPlain(path); content != nil {
				texts = append(texts, fmt.Sprintf("From %s:\n%s", path, content))
				break
			}
		}
	}
	return texts
}

// readPlain returns the start of a regular file, or nil.
func readPlain(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, plainBytes))
	return content
}
