package jcode

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const privatePrefix = "deputy-"

// newPrivate makes a folder that jcode can write and its commands cannot, and
// locks it for as long as it is open. It removes those that a crash left unlocked.
func newPrivate(state string) (*os.File, error) {
	if err := os.MkdirAll(state, 0o700); err != nil {
		return nil, err
	}
	// Under this lock no folder is between its making and its own lock.
	parent, err := openLocked(state, 0)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	entries, _ := parent.ReadDir(0) // what cannot be listed stays
	for _, entry := range entries {
		serial, ours := strings.CutPrefix(entry.Name(), privatePrefix)
		if !ours || !entry.IsDir() || strings.Trim(serial, "0123456789") != "" {
			continue
		}
		if left, err := openLocked(filepath.Join(state, entry.Name()), syscall.LOCK_NB); err == nil {
			_ = os.RemoveAll(left.Name())
			left.Close()
		}
	}
	path, err := os.MkdirTemp(state, privatePrefix)
	if err != nil {
		return nil, err
	}
	return openLocked(path, 0)
}

func openLocked(path string, flags int) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|flags); err != nil {
		folder.Close()
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return folder, nil
}
