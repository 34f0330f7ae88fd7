package vendorcli

import (
	"path/filepath"

	"deputy/profiles"
)

// FoldersDown lists the folders from top down to dir, which lies in it.
func FoldersDown(top, dir string) []string {
	if len(dir) <= len(top) {
		return []string{dir}
	}
	return append(FoldersDown(top, filepath.Dir(dir)), dir)
}

// ProjectFolders lists the folders from the repository's root down to dir, or dir alone outside a repository.
func ProjectFolders(dir string) []string { return FoldersDown(profiles.ProjectRoot(dir), dir) }
