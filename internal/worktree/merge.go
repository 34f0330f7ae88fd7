package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A Step is a Change in a list that is merged in order.
type Step struct {
	Change
	After   []int  // earlier steps without which this one is skipped
	Message string // the commit message, for Branch
}

// An Outcome says what became of the Step at the same index. A Step that is
// not Applied and has no Conflicts was skipped for one that it comes After.
type Outcome struct {
	Applied   bool // also when it was there already
	Conflicts []string
}

// Combine returns a commit of base with changes merged in order, or else the
// files of the first conflict. Changes that base already has merge cleanly.
func (r *Repo) Combine(ctx context.Context, base string, changes []Change) (commit string, conflicts []string, err error) {
	s, err := r.openFor(ctx, append([]Change{{base, base}}, changes...)...)
	if err != nil {
		return "", nil, err
	}
	defer s.close()
	tree, err := s.treeOf(ctx, base)
	if err != nil {
		return "", nil, err
	}
	for i, c := range changes {
		if tree, conflicts, err = s.mergeBefore(ctx, tree, c, changes[i+1:]); err != nil || len(conflicts) > 0 {
			return "", conflicts, err
		}
	}
	commit, err = s.commitIfNew(ctx, tree, base, "Changes that this work builds on")
	return commit, nil, err
}

// Rebase moves c onto base. The returned Change has base as its Base, and
// conflict markers in those of the returned files that are text on both sides.
func (r *Repo) Rebase(ctx context.Context, base string, c Change) (moved Change, conflicts []string, err error) {
	s, err := r.openFor(ctx, Change{base, base}, c)
	if err != nil {
		return Change{}, nil, err
	}
	defer s.close()
	tree, err := s.treeOf(ctx, base)
	if err != nil {
		return Change{}, nil, err
	}
	if tree, conflicts, err = s.merge(ctx, tree, c); err != nil {
		return Change{}, nil, err
	}
	result, err := s.commitIfNew(ctx, tree, base, "Work in progress")
	return Change{base, result}, conflicts, err
}

// The two sides of a merge, as conflict markers name them. The names tell these markers from any others.
const (
	oursName   = "deputy-current"
	theirsName = "deputy-incoming"
)

// merge merges c, whose ids may be trees, into the tree ours. After a conflict
// the returned tree has markers.
func (s *session) merge(ctx context.Context, ours string, c Change) (tree string, conflicts []string, err error) {
	base, baseErr := s.treeOf(ctx, c.Base)
	theirs, err := s.treeOf(ctx, c.Result)
	switch err := errors.Join(baseErr, err); {
	case err != nil:
		return "", nil, err
	case ours == base:
		return theirs, nil, nil
	case ours == theirs || base == theirs:
		return ours, nil, nil
	}
	// Git finds the base in history, so give it a history of three commits.
	root, err := s.commit(ctx, base, "", "base")
	if err != nil {
		return "", nil, err
	}
	for name, side := range map[string]string{oursName: ours, theirsName: theirs} {
		id, err := s.commit(ctx, side, root, name)
		if err != nil {
			return "", nil, err
		}
		if err := os.WriteFile(s.path("refs/heads/"+name), []byte(id+"\n"), 0o600); err != nil {
			return "", nil, err
		}
	}
	if s.minor < mergeTreeGit {
		tree, conflicts, err = s.mergeInFolder(ctx, root)
	} else {
		tree, conflicts, err = s.mergeInMemory(ctx)
	}
	for i, path := range conflicts { // where a file meets a folder, git renames it
		conflicts[i] = strings.TrimSuffix(strings.TrimSuffix(path, "~"+oursName), "~"+theirsName)
	}
	slices.Sort(conflicts)
	return tree, slices.Compact(conflicts), err
}

func (s *session) mergeInMemory(ctx context.Context) (string, []string, error) {
	out, err := s.withConfig("merge.directoryRenames=false").
		records(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", oursName, theirsName)
	if err != nil && (!saidNo(err) || len(out) < 2) {
		return "", nil, err
	}
	return out[0], out[1:], nil
}

// mergeInFolder serves a git that lacks merge-tree --write-tree. The folder
// starts empty and receives only the files that the merge touches.
func (s *session) mergeInFolder(ctx context.Context, base string) (string, []string, error) {
	dir := s.newName()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", nil, err
	}
	g, err := s.indexOf(ctx, oursName)
	if err != nil {
		return "", nil, err
	}
	g = g.withTree(dir).withConfig("merge.directoryRenames=false")
	mergeErr := g.run(ctx, "merge-recursive", base, "--", oursName, theirsName)
	entries, err := listIndex(ctx, g)
	if err != nil {
		return "", nil, err
	}
	conflicts := slices.Compact(pathsOf(slices.DeleteFunc(entries, func(e entry) bool { return !e.unmerged })))
	if mergeErr != nil && (!saidNo(mergeErr) || len(conflicts) == 0) {
		return "", nil, mergeErr
	}
	if len(conflicts) > 0 {
		written, err := g.records(ctx, "ls-files", "-z", "--others")
		err = errors.Join(err, g.feed(ctx, conflicts, "update-index", "--force-remove", "-z", "--stdin"))
		written = slices.DeleteFunc(append(written, conflicts...), func(path string) bool { return stampAt(dir, path) == stamp{} })
		if err := errors.Join(err, g.feed(ctx, written, "update-index", "--add", "--replace", "-z", "--stdin")); err != nil {
			return "", nil, err
		}
	}
	tree, err := g.line(ctx, "write-tree", "--missing-ok")
	return tree, conflicts, err
}

// mergeBefore is merge for a change that others follow. When tree has them all
// already, a later one may have rewritten c's lines, which is no conflict.
func (s *session) mergeBefore(ctx context.Context, tree string, c Change, later []Change) (string, []string, error) {
	merged, conflicts, err := s.merge(ctx, tree, c)
	if err != nil || len(conflicts) == 0 {
		return merged, nil, err
	}
	earlier := tree
	for _, next := range slices.Backward(later) {
		if has, err := s.contains(ctx, earlier, next); err != nil {
			return "", nil, err
		} else if !has {
			continue
		}
		undone, clashes, err := s.merge(ctx, earlier, Change{next.Result, next.Base})
		if err != nil {
			return "", nil, err
		}
		if len(clashes) == 0 {
			earlier = undone
		}
	}
	if earlier != tree {
		if has, err := s.contains(ctx, earlier, c); has || err != nil {
			return tree, nil, err
		}
	}
	return merged, conflicts, nil
}

func (s *session) contains(ctx context.Context, tree string, c Change) (bool, error) {
	merged, conflicts, err := s.merge(ctx, tree, c)
	return merged == tree && len(conflicts) == 0, err
}

// mergeSteps merges each step into tree, whole or not at all, and returns the
// last tree. Steps in settled keep that outcome. accept sees each clean merge
// that changes something, and may name files that make it a conflict after all.
func (s *session) mergeSteps(ctx context.Context, tree string, steps []Step, settled map[Change]Outcome,
	accept func(step Step, before, after string) ([]string, error),
) (string, []Outcome, error) {
	changes, outcomes := changesOf(steps), make([]Outcome, len(steps))
	for i, step := range steps {
		if outcome, ok := settled[step.Change]; ok {
			outcomes[i] = outcome
			continue
		}
		if slices.ContainsFunc(step.After, func(j int) bool { return !outcomes[j].Applied }) {
			continue
		}
		merged, conflicts, err := s.mergeBefore(ctx, tree, step.Change, changes[i+1:])
		if err == nil && len(conflicts) == 0 && merged != tree {
			conflicts, err = accept(step, tree, merged)
		}
		if err != nil {
			return "", nil, err
		}
		if outcomes[i] = (Outcome{len(conflicts) == 0, conflicts}); outcomes[i].Applied {
			tree = merged
		}
	}
	return tree, outcomes, nil
}

func changesOf(steps []Step) []Change {
	changes := make([]Change, len(steps))
	for i, step := range steps {
		changes[i] = step.Change
	}
	return changes
}

func (r *Repo) openSteps(ctx context.Context, steps []Step) (*session, error) {
	if r.isShadow() {
		return nil, errShadow
	}
	for i, step := range steps {
		if slices.ContainsFunc(step.After, func(j int) bool { return j < 0 || j >= i }) {
			return nil, fmt.Errorf("step %d comes after %v, but may only name earlier steps", i, step.After)
		}
	}
	return r.openFor(ctx, changesOf(steps)...)
}
