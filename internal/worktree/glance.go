package worktree

import (
	"context"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A glance is how a folder differed from a view's index.
type glance struct {
	started            time.Time
	changed, untracked []string
}

// look asks its three questions at once, since each takes a pass over every file.
func (v *view) look(ctx context.Context) error {
	v.glance = &glance{started: time.Now().Add(-clockTick)}
	questions := []func(git) error{
		func(g git) (err error) { v.entries, err = listIndex(ctx, g); return err },
		func(g git) (err error) { v.glance.changed, err = listChanged(ctx, g); return err },
		func(g git) (err error) { v.glance.untracked, err = listUntracked(ctx, g); return err },
	}
	warnings := make([]strings.Builder, len(questions))
	var group errgroup.Group
	for i, ask := range questions {
		g := v.git
		g.stderr = &warnings[i]
		group.Go(func() error { return ask(g) })
	}
	err := group.Wait()
	for i := range warnings {
		_, _ = io.WriteString(v.stderr, warnings[i].String())
	}
	return err
}

func (v *view) untracked(ctx context.Context) ([]string, error) {
	if v.glance != nil {
		return v.glance.untracked, nil
	}
	return listUntracked(ctx, v.git)
}

// listChanged lists the paths whose files no longer match the index.
func listChanged(ctx context.Context, g git) ([]string, error) {
	return g.records(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
}

func listUntracked(ctx context.Context, g git) ([]string, error) {
	return g.records(ctx, "ls-files", "-z", "--others", "--exclude-standard")
}
