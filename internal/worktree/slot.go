package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A slot is the durable record of one worktree path. It outlives the files, so
// that a holder who returns can have the same path.
type slot struct {
	Stem      string // of its own files, which lie beside the worktree's parent
	Dir       string
	CommonDir string
	Holder    string   // "" when free
	Past      []string // recent holders, latest last
	Released  time.Time

	Ready  bool // filled, so from now on it may hold work
	SetUp  bool
	Subdir string
	Head   string
	Change Change // Result is the last capture
	Astray bool   // Reset took the files away from Result
}

const (
	slotSuffix   = ".slot"
	indexSuffix  = ".index"  // the files as they were checked out
	copiesSuffix = ".copies" // the ignored files as they were copied
	pastHolders  = 256
)

func (sl *slot) save() error { return save(sl.Stem+slotSuffix, sl) }

func (sl *slot) gitDir() string {
	return filepath.Join(sl.CommonDir, "worktrees", "deputy-"+shortHash(sl.Stem))
}

func loadSlots(home string) ([]*slot, error) {
	paths, err := filesEnding(home, slotSuffix)
	if err != nil {
		return nil, err
	}
	slots := make([]*slot, len(paths))
	for i, path := range paths {
		if slots[i], err = load[*slot](path); err != nil {
			return nil, err
		}
	}
	return slots, nil
}

// A Holding is a worktree that was acquired and not released.
type Holding struct{ Holder, Dir string }

// Holdings lists the held worktrees of every repository.
func (p *Pool) Holdings() ([]Holding, error) {
	slots, err := p.heldSlots()
	holdings := make([]Holding, len(slots))
	for i, sl := range slots {
		holdings[i] = Holding{sl.Holder, sl.Dir}
	}
	return holdings, err
}

func (p *Pool) heldSlots() ([]*slot, error) {
	homes, err := filesEnding(p.dir, "")
	var held []*slot
	for _, home := range homes {
		slots, loadErr := loadSlots(home)
		held, err = append(held, slots...), errors.Join(err, loadErr)
	}
	return slices.DeleteFunc(held, func(sl *slot) bool { return sl.Holder == "" }), err
}

// slotAround returns the slot whose worktree holds dir, if any.
func (p *Pool) slotAround(dir string) (*slot, error) {
	rel, inPool := within(p.dir, dir)
	parts := strings.Split(rel, "/")
	if !inPool || len(parts) < 3 {
		return nil, nil
	}
	return load[*slot](filepath.Join(p.dir, parts[0], parts[1]+slotSuffix))
}

func (r *Repo) slotOf(holder string) (*slot, error) {
	slots, err := loadSlots(r.home())
	if i := slices.IndexFunc(slots, func(sl *slot) bool { return sl.Holder == holder }); i >= 0 {
		return slots[i], nil
	}
	return nil, err
}

func (r *Repo) lockSlots(ctx context.Context) (unlock func(), err error) {
	return r.lock(ctx, "slots", syscall.LOCK_EX)
}

// claim returns the holder's slot: the one it has, else one it had, else the
// warm one that has been free longest, else any.
func (r *Repo) claim(ctx context.Context, spec Spec) (*slot, error) {
	unlock, err := r.lockSlots(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	slots, err := loadSlots(r.home())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(slots, func(x, y *slot) int { return x.Released.Compare(y.Released) })
	var chosen *slot
	for _, suits := range []func(*slot) bool{
		func(sl *slot) bool { return sl.Holder == spec.Holder },
		func(sl *slot) bool { return sl.Holder == "" && slices.Contains(sl.Past, spec.Holder) },
		func(sl *slot) bool { return sl.Holder == "" && exists(sl.Dir) },
		func(sl *slot) bool { return sl.Holder == "" },
	} {
		if i := slices.IndexFunc(slots, suits); i >= 0 {
			chosen = slots[i]
			break
		}
	}
	for n := 1; chosen == nil; n++ {
		if stem := filepath.Join(r.home(), fmt.Sprint(n)); !exists(stem+slotSuffix) && !exists(stem) {
			chosen = &slot{Stem: stem, Dir: filepath.Join(stem, filepath.Base(r.Root)), CommonDir: r.commonDir}
		}
	}
	if chosen.Holder != "" && chosen.Ready && exists(chosen.Dir) {
		return chosen, nil
	}
	untouched := slices.Index(chosen.Past, spec.Holder) == len(chosen.Past)-1 && chosen.Change == spec.Change
	if !chosen.Ready || !untouched || !exists(chosen.Dir) {
		chosen.Ready, chosen.SetUp, chosen.Astray, chosen.Change = false, false, false, spec.Change
	}
	past := append(slices.DeleteFunc(chosen.Past, func(name string) bool { return name == spec.Holder }), spec.Holder)
	chosen.Holder, chosen.Head, chosen.Past = spec.Holder, spec.Head, past[max(0, len(past)-pastHolders):]
	chosen.Subdir = r.Subdir
	return chosen, chosen.save()
}

// free gives a slot back, and moves the files of any beyond the limit into the
// session, to go with it.
func (s *session) free(ctx context.Context, sl *slot) error {
	unlock, err := s.repo.lockSlots(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := errors.Join(removeAll(sl.gitDir()), removeAll(filepath.Join(sl.Dir, ".git"))); err != nil {
		return err
	}
	sl.Holder, sl.Released = "", time.Now()
	if err := sl.save(); err != nil {
		return err
	}
	slots, err := loadSlots(s.repo.home())
	warm := slices.DeleteFunc(slots, func(sl *slot) bool { return sl.Holder != "" || !exists(sl.Stem) })
	slices.SortFunc(warm, func(x, y *slot) int { return x.Released.Compare(y.Released) })
	for _, old := range warm[:max(0, len(warm)-max(0, s.repo.pool.warm))] {
		err = errors.Join(err, os.Rename(old.Stem, s.newName()), removeAll(old.Stem+indexSuffix), removeAll(old.Stem+copiesSuffix))
	}
	return err
}

// register makes the folder a linked worktree with a new git directory, whose
// HEAD and index are at sl.Head.
func (s *session) register(ctx context.Context, sl *slot) error {
	g, index, err := s.borrowIndex(sl.Stem + indexSuffix)
	if err != nil {
		return err
	}
	if sl.Ready || sl.Head != sl.Change.Result { // else the index was just made from it
		if err := g.withTree(sl.Dir).run(ctx, "read-tree", "--reset", sl.Head); err != nil {
			return err
		}
	}
	unlock, err := s.repo.lockSlots(ctx) // git fails when it sees another's half-made worktree
	if err != nil {
		return err
	}
	defer unlock()
	if err := removeAll(sl.gitDir()); err != nil {
		return err
	}
	// Git adds only empty folders, so add one and then point git at ours.
	decoy := filepath.Join(s.newName(), filepath.Base(sl.gitDir()))
	if g, err = s.repo.at(s.repo.commonDir).withoutNamedHooks(ctx); err != nil {
		return err
	}
	err = g.withConfig("core.logAllRefUpdates=true").
		run(ctx, "worktree", "add", "--quiet", "--no-checkout", "--detach", "--lock", decoy, sl.Head)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(sl.gitDir(), "gitdir"), []byte(sl.Dir+"/.git\n"), 0o666),
		copyFile(index, filepath.Join(sl.gitDir(), "index")), sl.writeGitFile())
}

func (sl *slot) writeGitFile() error {
	path := filepath.Join(sl.Dir, ".git")
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return nil // a repository of the child's, which Release reports
	}
	return errors.Join(removeAll(path), os.WriteFile(path, []byte("gitdir: "+sl.gitDir()+"\n"), 0o666))
}
