package claudecode

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// linkMemories brings back the CLAUDE.md files that are lost with the
// repository's settings. For each folder from the repository's root down to
// workspace that has any, it returns a folder of links to them, for --add-dir.
// Adding the real folders would open them to edits and enable their plugins.
func linkMemories(workspace, scratch string) ([]string, error) {
	var folders []string
	for i, dir := range lineage(workspace) {
		folder := filepath.Join(scratch, "project-notes-"+strconv.Itoa(i))
		links := memoriesIn(dir)
		if len(links) == 0 {
			continue
		}
		if err := os.MkdirAll(filepath.Join(folder, ".claude"), 0o700); err != nil {
			return nil, err
		}
		for name, target := range links {
			if err := os.Symlink(target, filepath.Join(folder, name)); err != nil {
				return nil, err
			}
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

// memoriesIn maps the names that Claude Code reads to the files in dir that stand for them.
func memoriesIn(dir string) map[string]string {
	found := map[string]string{}
	for _, name := range []string{"CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules"} {
		if path := filepath.Join(dir, name); exists(path) {
			found[name] = path
		}
	}
	if agents := filepath.Join(dir, "AGENTS.md"); found["CLAUDE.md"] == "" && found[".claude/CLAUDE.md"] == "" && exists(agents) {
		found["CLAUDE.md"] = agents
	}
	return found
}

// lineage lists the folders from the repository's root down to dir, or dir alone outside a repository.
func lineage(dir string) []string {
	folders := []string{dir}
	for !exists(filepath.Join(folders[0], ".git")) {
		parent := filepath.Dir(folders[0])
		if parent == folders[0] {
			return []string{dir}
		}
		folders = slices.Insert(folders, 0, parent)
	}
	return folders
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
