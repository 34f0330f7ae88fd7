package worktree

import "context"

// Tip returns the commit that a branch is at, or "" if there is no such branch.
func (r *Repo) Tip(ctx context.Context, branch string) (string, error) {
	id, err := r.at(r.settingsDir()).line(ctx, "rev-parse", "--quiet", "--verify", "refs/heads/"+branch+"^{commit}")
	if saidNo(err) {
		return "", nil
	}
	return id, err
}

// Attach puts the worktree on a branch. It must have been acquired with that branch's tip as its Head.
func (w *Worktree) Attach(ctx context.Context, branch string) error {
	g, err := w.repo.at(w.slot.gitDir()).withoutNamedHooks(ctx)
	if err != nil {
		return err
	}
	return g.run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch)
}
