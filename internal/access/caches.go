package access

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"deputy/internal/home"
)

const (
	// cacheLife bounds the caches of busy projects as well as those of forgotten ones.
	cacheLife = 14 * 24 * time.Hour
	discarded = "discarded-"
)

func cachesOf(h home.Home) string { return filepath.Join(h.Dir, "cache") }

// pruneCaches sets the old caches aside at once, and removes them in the
// background. A folder's time is that of the last tool to start a cache in it.
func pruneCaches(h home.Home) {
	entries, _ := os.ReadDir(cachesOf(h))
	for _, entry := range entries {
		dir := filepath.Join(cachesOf(h), entry.Name())
		if info, err := entry.Info(); err == nil && (time.Since(info.ModTime()) > cacheLife || strings.HasPrefix(entry.Name(), discarded)) {
			if aside := filepath.Join(cachesOf(h), discarded+rand.Text()); os.Rename(dir, aside) == nil {
				go removeAll(aside)
			}
		}
	}
}
