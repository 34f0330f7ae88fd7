package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A journal records an apply from before its first write until after its last.
type journal struct {
	Changes []Change
	Files   Change // the checkout before and after
	Stage   string // a folder in the checkout with the files that are yet to move
}

const stagePrefix = ".deputy-apply-"

func (j *journal) id() string { return shortHash(fmt.Sprint(j.Changes)) }

// holder names the refs that keep the journal's commits. No caller's name has a dot.
func (j *journal) holder(r *Repo) string { return j.id() + "." + r.applyName() }

func (j *journal) path(r *Repo) string { return filepath.Join(r.home(), j.holder(r)) }

func (j *journal) staged(path string) string { return filepath.Join(j.Stage, "new", path) }

// journalsOf returns the unfinished applies that hold any of changes.
func (r *Repo) journalsOf(changes []Change) ([]*journal, error) {
	paths, err := filesEnding(r.home(), "."+r.applyName())
	if err != nil {
		return nil, err
	}
	var found []*journal
	for _, path := range paths {
		j, err := load[journal](path)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(j.Changes, func(c Change) bool { return slices.Contains(changes, c) }) {
			found = append(found, &j)
		}
	}
	return found, nil
}

func (s *session) beginJournal(ctx context.Context, j *journal, before, after string) (err error) {
	if j.Files.Base, err = s.commit(ctx, before, "", "Before an apply"); err != nil {
		return err
	}
	if j.Files.Result, err = s.commit(ctx, after, j.Files.Base, "After an apply"); err != nil {
		return err
	}
	if err := s.repo.keep(ctx, j.holder(s.repo), j.Files.Result); err != nil {
		return err
	}
	return save(j.path(s.repo), j)
}

// endJournal also removes the stages of earlier tries.
func (r *Repo) endJournal(ctx context.Context, j *journal) error {
	if err := os.Remove(j.path(r)); err != nil && !isMissing(err) {
		return err
	}
	entries, err := os.ReadDir(r.Root)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagePrefix+j.id()) {
			// With its ignore file gone first, a crash would expose the rest.
			stage := filepath.Join(r.Root, entry.Name())
			err = errors.Join(err, removeAll(filepath.Join(stage, "new")), removeAll(filepath.Join(stage, "old")), removeAll(stage))
		}
	}
	return errors.Join(err, r.forget(ctx, j.holder(r)))
}

// unwritten returns the part of a journal that has not reached the checkout,
// which is now tree. A file has arrived if it left the stage and was not put back.
func (s *session) unwritten(ctx context.Context, j *journal, tree string) (Change, error) {
	deltas, err := s.deltas(ctx, j.Files.Base, j.Files.Result)
	if err != nil {
		return Change{}, err
	}
	paths, err := s.differing(ctx, j.Files.Base, tree)
	if err != nil {
		return Change{}, err
	}
	differs, hasStage := setOf(paths), exists(filepath.Join(s.repo.Root, j.staged("")))
	var done []string
	for _, d := range deltas {
		arrived := hasStage && d.to.isFile() && differs[d.path] && !exists(filepath.Join(s.repo.Root, j.staged(d.path)))
		if arrived || (!d.to.isFile() && stampAt(s.repo.Root, d.path) == stamp{}) {
			done = append(done, d.to.record())
		}
	}
	g, err := s.indexOf(ctx, j.Files.Base)
	if err := errors.Join(err, editIndex(ctx, g, done)); err != nil {
		return Change{}, err
	}
	base, err := g.line(ctx, "write-tree", "--missing-ok")
	return Change{base, j.Files.Result}, err
}
