package sandbox

import (
	"os"
	"slices"
)

// TempParents lists where [MakeTemp] tries. It prefers /tmp, since TMPDIR can be too long for the address of a socket in it.
func TempParents() []string { return slices.Compact([]string{"/tmp", os.TempDir()}) }

// MakeTemp makes a private folder whose name starts with prefix, and returns its real path.
func MakeTemp(prefix string) (dir string, err error) {
	for _, parent := range TempParents() {
		if dir, err = os.MkdirTemp(parent, prefix); err == nil {
			return Resolver{}.resolve(dir)
		}
	}
	return "", err
}
