package sandbox

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestShellsOneAfterAnotherShareTheKeptCopy(t *testing.T) {
	dir := t.TempDir()
	binary.keeping = sync.Once{}
	KeepBinary(filepath.Join(dir, "kept"))
	kept, err := os.Stat(binary.kept)
	must(t, err)
	for range 2 {
		path := filepath.Join(dir, "shell")
		must(t, installBinary(path))
		if info, _ := os.Stat(path); !os.SameFile(info, kept) {
			t.Error("the executable was copied again")
		}
		must(t, os.Remove(path))
	}
}
