package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"deputy/internal/outcome"
	"deputy/internal/worktree"
	"deputy/runner"
)

// Place says where an attempt works and from which state.
type Place struct {
	// Dir is the caller's folder.
	Dir string
	// Isolated asks for a worktree; Writes, for the changes to be captured.
	Isolated, Writes bool
	// Commits are empty for new work; else Base and Result are the changes to go on from.
	Commits outcome.Commits
	// Redo moves those changes onto the current state first.
	Redo bool
	// Inputs are dependencies' changes that Dir lacks.
	Inputs []worktree.Change
	// MayCommit makes git in a worktree see the real HEAD, so that no commit descends from the user's uncommitted work.
	MayCommit bool
}

// workspace is an attempt's files.
type workspace struct {
	Machine
	taskID string
	place  Place
	env    []string

	repo *worktree.Repo
	// tree is nil for work in place.
	tree *worktree.Worktree
	// dir is where the agent starts, and root is what it may write.
	dir, root string
	commits   outcome.Commits
	// checked is true while the files differ from commits.Result only by what checks left.
	checked bool
}

// open prepares the files, and returns those left with conflicts by a redo.
func (w *workspace) open(ctx context.Context, copied []string) (conflicts []string, err error) {
	w.dir, w.root = w.place.Dir, w.place.Dir
	if _, err := os.Stat(w.dir); err != nil {
		return nil, fmt.Errorf("the task's folder is gone: %w", err)
	}
	if !w.place.Isolated && !w.place.Writes {
		return nil, nil
	}
	if w.repo, err = w.Pool.Find(ctx, w.env, w.dir); err != nil {
		return nil, err
	}
	if w.repo == nil {
		if w.place.Isolated {
			return nil, fmt.Errorf("%s is no longer in a git repository; submit the task again", w.dir)
		}
		return nil, nil
	}
	change := worktree.Change{Base: w.commits.Base, Result: w.commits.Result}
	if change.Base == "" || w.place.Redo {
		current, err := w.current(ctx)
		if err != nil {
			return nil, err
		}
		if !w.place.Redo {
			change = worktree.Change{Base: current}
		} else if change, conflicts, err = w.repo.Rebase(ctx, current, change); err != nil {
			return nil, err
		}
	}
	if w.place.Isolated {
		if err := w.acquire(ctx, w.taskID, change, copied); err != nil {
			return nil, err
		}
		change = w.tree.Change()
	}
	start := cmp.Or(change.Result, change.Base)
	w.commits = outcome.Commits{Base: change.Base, Start: start, Result: start}
	return conflicts, nil
}

// current returns what the user sees together with the dependencies' changes.
func (w *workspace) current(ctx context.Context) (string, error) {
	commit, err := w.repo.Snapshot(ctx)
	if err != nil || len(w.place.Inputs) == 0 {
		return commit, err
	}
	commit, conflicts, err := w.repo.Combine(ctx, commit, w.place.Inputs)
	if err == nil && len(conflicts) > 0 {
		err = &runner.Error{Class: DependencyConflict, Message: "the dependencies' changes conflict with each other or with the working tree in " +
			strings.Join(conflicts, ", ") + "; apply them, steer the one that conflicts to redo its work, then steer this task"}
	}
	return commit, err
}

func (w *workspace) acquire(ctx context.Context, holder string, change worktree.Change, copied []string) (err error) {
	spec := worktree.Spec{Holder: holder, Change: change, Copy: copied}
	if w.place.MayCommit {
		if spec.Head, err = w.repo.Head(ctx); err != nil {
			return err
		}
	}
	if w.tree, err = w.repo.Acquire(ctx, spec); err != nil {
		return err
	}
	w.root, w.dir = w.tree.Dir, filepath.Join(w.tree.Dir, w.repo.Subdir)
	return nil
}

// orientation keeps an agent from following the caller's absolute paths out of its worktree.
func (w *workspace) orientation() string {
	if w.tree == nil {
		return ""
	}
	return fmt.Sprintf("You work in %s, your own copy of %s. Where a path in that folder is named, use the same path in your copy.", w.root, w.repo.Root)
}

// capture makes the files as they are now the task's result.
func (w *workspace) capture(ctx context.Context) error {
	if w.commits.Base == "" || w.repo == nil || w.checked {
		return nil
	}
	if w.tree != nil {
		change, _, err := w.tree.Capture(ctx)
		if err == nil {
			w.commits.Base, w.commits.Result = change.Base, change.Result
		}
		return err
	}
	if w.place.Isolated {
		return nil // no worktree was got
	}
	result, err := w.repo.Snapshot(ctx)
	if err != nil || result == w.commits.Base {
		return err
	}
	w.commits.Result = result
	return w.repo.Keep(ctx, w.taskID, w.change())
}

func (w *workspace) change() worktree.Change {
	return worktree.Change{Base: w.commits.Base, Result: w.commits.Result}
}

// tidy removes from a worktree what checks or a set-up command left there.
func (w *workspace) tidy(ctx context.Context) error {
	if w.tree == nil {
		return nil
	}
	return w.tree.Reset(context.WithoutCancel(ctx), w.commits.Result)
}

// close captures the changes into product, and gives the worktree back unless that would lose something.
func (w *workspace) close(ctx context.Context, product *outcome.Product) error {
	if err := w.capture(ctx); err != nil {
		return fmt.Errorf("the changes could not be captured and remain in %s: %w", w.root, err)
	}
	if w.repo != nil && w.commits.Result != w.commits.Base {
		files, err := w.repo.Files(ctx, w.change())
		if err != nil {
			return err
		}
		product.Files = nil
		for _, file := range files {
			if file.OldPath != "" {
				product.Files = append(product.Files, file.OldPath)
			}
			product.Files = append(product.Files, file.Path)
		}
	}
	if w.tree == nil {
		return nil
	}
	err := w.tree.Release(ctx)
	if kept, ok := errors.AsType[*worktree.KeptError](err); ok {
		product.Note, err = kept.Error(), nil
	}
	return err
}

// Salvage captures the files of an attempt whose process died, and returns its commits and product.
func (m Machine) Salvage(ctx context.Context, env []string, taskID string, place Place) (outcome.Commits, outcome.Product, error) {
	w := &workspace{Machine: m, taskID: taskID, place: place, env: env, root: place.Dir, commits: place.Commits}
	var product outcome.Product
	for _, holder := range []string{baselineHolder(taskID), taskID} {
		var err error
		if w.tree != nil {
			err = w.tree.Release(ctx)
		}
		if err == nil {
			w.tree, err = m.Pool.Reopen(ctx, env, holder)
		}
		if err != nil {
			return w.commits, product, err
		}
	}
	if w.tree != nil {
		w.root = w.tree.Dir
	}
	if w.commits.Base != "" {
		var err error
		if w.repo, err = m.Pool.Find(ctx, env, place.Dir); err != nil {
			return w.commits, product, err
		}
	}
	err := errors.Join(w.close(ctx, &product), os.RemoveAll(m.scratchOf(taskID)))
	return w.commits, product, err
}
