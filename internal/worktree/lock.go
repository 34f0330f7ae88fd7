package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// lock waits for one of the repository's locks, which a crash gives up.
func (r *Repo) lock(ctx context.Context, name string, how int) (unlock func(), err error) {
	if err := os.MkdirAll(r.home(), 0o700); err != nil {
		return nil, err
	}
	return lockFile(ctx, filepath.Join(r.home(), name+".lock"), how)
}

func lockFile(ctx context.Context, path string, how int) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() }
	locked := make(chan error, 1)
	go func() { locked <- syscall.Flock(int(file.Fd()), how) }()
	select {
	case err := <-locked:
		if err != nil {
			unlock()
			return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
		}
		return unlock, nil
	case <-ctx.Done():
		go func() { <-locked; _ = file.Close() }()
		return nil, ctx.Err()
	}
}
