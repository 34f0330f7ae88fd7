package packages

import (
	"os"
	"path/filepath"
	"time"
)

// keptAfterUse covers the time from a role being read until its task is on record, and Go programs, which keep none.
const keptAfterUse = 24 * time.Hour

// markUsed keeps the files in a folder of the store from being swept for a while.
func markUsed(folder string) {
	_ = os.Chtimes(folder, time.Time{}, time.Now()) // whoever may not write the store can still read it
}

// Sweep deletes the content that no installed version has, that was not run or
// fetched within a day, and that is not needed. The hash is its folder's name.
func (s *Store) Sweep(needed func(hash string) (bool, error)) error {
	return s.locked(func(scratch string) error {
		l, err := s.read()
		if err != nil {
			return err
		}
		installed := map[string]bool{}
		for _, shelf := range l.Packages {
			for _, record := range shelf.Versions {
				installed[record.Digest] = true
			}
		}
		stored, _ := os.ReadDir(s.folderOf("")) // there may be none yet
		for _, entry := range stored {
			digest, folder := digestPrefix+entry.Name(), s.folderOf(entry.Name())
			if info, err := entry.Info(); err != nil || installed[digest] || !digestPattern().MatchString(digest) || time.Since(info.ModTime()) < keptAfterUse {
				continue
			}
			if kept, err := needed(entry.Name()); err != nil {
				return err
			} else if kept {
				continue
			}
			if err := os.Rename(folder, filepath.Join(scratch, filepath.Base(folder))); err != nil {
				return err
			}
		}
		return nil
	})
}
