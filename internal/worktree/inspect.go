package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Contains reports whether a commit has the changes already, so that merging them would change nothing.
func (r *Repo) Contains(ctx context.Context, commit string, changes ...Change) (bool, error) {
	combined, _, err := r.Combine(ctx, commit, changes)
	return combined == commit, err
}

// Unresolved returns the files in which c leaves what a [Repo.Rebase] put there
// for a conflict: its markers, or a file set aside under a side's name.
func (r *Repo) Unresolved(ctx context.Context, c Change) ([]string, error) {
	const marker = "^(<+ " + oursName + "|>+ " + theirsName + ")"
	s, err := r.openFor(ctx, c)
	if err != nil {
		return nil, err
	}
	defer s.close()
	changed := func(options ...string) ([]string, error) {
		return s.records(ctx, slices.Concat([]string{"diff-tree", "-r", "-z", "--name-only", "--diff-filter=d"}, options, []string{c.Base, c.Result, "--"})...)
	}
	files, err := changed()
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(path string) bool {
		return !strings.HasSuffix(path, "~"+oursName) && !strings.HasSuffix(path, "~"+theirsName)
	})
	suspects, err := changed("--find-renames", "--text", "--no-textconv", "-G"+marker)
	if err != nil || len(suspects) == 0 {
		return files, err
	}
	// Those include the files from which markers were removed.
	marked, err := s.records(ctx, append([]string{"--literal-pathspecs", "grep", "-l", "-z", "--text", "-E", marker, c.Result, "--"}, suspects...)...)
	if err != nil && !saidNo(err) {
		return nil, err
	}
	for _, name := range marked {
		files = append(files, strings.TrimPrefix(name, c.Result+":"))
	}
	return files, nil
}

// IsNested reports whether a path from Root is, or lies in, a submodule or nested repository.
func (r *Repo) IsNested(path string) bool {
	for ; filepath.IsLocal(path) && path != "."; path = filepath.Dir(path) {
		if exists(filepath.Join(r.Root, path, ".git")) {
			return true
		}
	}
	return false
}

// Strays lists the ignored files that the worktree has and its checkout lacks,
// other than those in ignored folders, which are mostly build output.
func (w *Worktree) Strays(ctx context.Context) ([]string, error) {
	s, err := w.openFor(ctx, w.slot.Change)
	if err != nil {
		return nil, err
	}
	defer s.close()
	g, err := s.indexOf(ctx, w.slot.Change.Result)
	if err != nil {
		return nil, err
	}
	paths, err := g.withTree(w.Dir).records(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return slices.DeleteFunc(paths, func(path string) bool {
		return strings.HasSuffix(path, "/") || exists(filepath.Join(w.slot.Origin, path))
	}), err
}

// ByHand returns a shell command that applies c in any checkout of its repository.
func (c Change) ByHand() string {
	return fmt.Sprintf("git diff --binary %s %s | git apply --3way", c.Base, c.Result)
}
