package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"deputy/internal/cluster"
	"deputy/internal/cluster/parcel"
)

// repository is the worker's copy of a remote: a checkout with no files, whose HEAD is the last commit that a task started from.
type repository struct {
	url, dir string
	// first is held until the copy has a HEAD, so that the history is fetched once.
	first sync.Mutex
	// checkTurn is for a project whose checks take turns.
	checkTurn chan struct{}
}

func repositoriesOf(urls []string, parent string) (map[string]*repository, error) {
	if len(urls) == 0 {
		return nil, errors.New("give --repository with the URL of each git remote that this worker may use")
	}
	all := map[string]*repository{}
	for _, url := range urls {
		if !parcel.IsURL(url) {
			return nil, fmt.Errorf("--repository %q is not a URL or an absolute path", url)
		}
		name := parcel.Name(url)
		all[name] = &repository{url: url, dir: filepath.Join(parent, digest(name), path.Base(path.Clean("/"+name))), checkTurn: make(chan struct{}, 1)}
	}
	return all, nil
}

// routeOf takes the repository's format from one of its commits.
func (w *worker) routeOf(repo *repository, key, commit string) parcel.Route {
	return parcel.Route{GitDir: repo.gitDir(), SHA256: parcel.IsSHA256(commit), URL: repo.url, Key: key, Env: w.Env, Scratch: w.scratch()}
}

func (r *repository) gitDir() string { return filepath.Join(r.dir, ".git") }

func (r *repository) head() string {
	content, _ := os.ReadFile(filepath.Join(r.gitDir(), "HEAD"))
	if id := strings.TrimSpace(string(content)); parcel.IsCommit(id) {
		return id
	}
	return ""
}

// fetch gets the order at a commit.
func (r *repository) fetch(ctx context.Context, route parcel.Route, commit string, order *cluster.Order) error {
	r.first.Lock()
	var have []string
	if head := r.head(); head != "" {
		have = append(have, head)
		r.first.Unlock()
	} else {
		defer r.first.Unlock()
		if err := parcel.Init(ctx, route.Env, r.dir, route.SHA256); err != nil {
			return err
		}
	}
	if err := route.Fetch(ctx, parcel.Main, commit, have...); err != nil {
		return err
	}
	commits, err := route.Decode(ctx, commit, cluster.OrderFile, order)
	head := order.Stage.Change.Base
	switch {
	case err != nil:
		return err
	case !slices.Contains(commits, head): // a HEAD that is not here would fail every later fetch
		return parcel.Malformed("its files did not come with it")
	case head == r.head():
		return nil
	}
	return renameio.WriteFile(filepath.Join(r.gitDir(), "HEAD"), []byte(head+"\n"), 0o600)
}
