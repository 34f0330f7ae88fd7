package vendorcli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ConfigFiles lists the settings files at the top of the folders, with their backups.
// Each program and version names these anew, and any can hold a key, so they are known by their format.
func ConfigFiles(dirs ...string) (paths []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // most users have few of the programs
		for _, entry := range entries {
			name := strings.ToLower(entry.Name())
			isConfig := slices.ContainsFunc([]string{".json", ".toml", ".yaml", ".yml", ".env"}, func(format string) bool { return strings.Contains(name, format) })
			// Node reads package.json for the scripts of the skills below it.
			if isConfig && !entry.IsDir() && name != "package.json" {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}
