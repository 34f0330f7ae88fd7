package footprint

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestOnlyPagesThatTheFileStillHasAreReleased(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, []byte("file"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	load := func(relocation string) []byte {
		pages, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
		if err == nil {
			copy(pages, relocation)
			err = unix.Mprotect(pages, unix.PROT_READ)
		}
		if err != nil {
			t.Fatal(err)
		}
		return pages
	}
	clean, relocated := load(""), load("mine")
	smaps, _ := os.ReadFile("/proc/self/smaps")
	if !slices.ContainsFunc(unchangedMappings(string(smaps)), func(m mapping) bool { return m.start == uintptr(unsafe.Pointer(&clean[0])) }) {
		t.Error("the unchanged mapping is not released")
	}
	if releaseProgram(); string(clean) != "file" || string(relocated) != "mine" {
		t.Errorf("the mappings now hold %q and %q", clean, relocated)
	}
}
