package catalog

import (
	"os"
	"path/filepath"

	"deputy/internal/config"
	"deputy/internal/home"
	"deputy/profiles"
)

// ValidateConfig checks the file at an absolute path if its name or place makes it a config file.
func ValidateConfig(h home.Home, path string) (isConfig bool, err error) {
	reader := config.NewReader(h.Dir, h.User)
	switch name := filepath.Base(path); {
	case name == ".deputy.yaml" || name == ".cuekit.yaml":
		_, err = reader.Project(path)
	case name == "config.yaml" && profiles.RealPath(filepath.Dir(path)) == profiles.RealPath(h.Dir):
		if _, err = os.Stat(path); err == nil {
			_, err = reader.User()
		}
	default:
		return false, nil
	}
	return true, err
}
