package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"deputy/internal/api"
	"deputy/internal/trajectory"
)

// runsDir is where a command writes a run folder, if anywhere.
type runsDir struct {
	path string
	root *os.Root
}

// runsDirFlag is for a command that runs a task.
func runsDirFlag(flags *pflag.FlagSet) *runsDir {
	runs := &runsDir{}
	flags.StringVar(&runs.path, "runs-dir", "", "write the run's trajectory.jsonl below this folder (default $JEJU_RUNS_DIR)")
	return runs
}

// open comes before the task, so that a bad folder costs no run and the task cannot put a link in its place.
func (r *runsDir) open() (err error) {
	if r.path = cmp.Or(r.path, os.Getenv("JEJU_RUNS_DIR")); r.path == "" {
		return nil
	}
	if err = os.MkdirAll(r.path, 0o755); err == nil {
		r.root, err = os.OpenRoot(r.path)
	}
	if err != nil {
		return usageError("cannot use the folder for runs (%v); give another with --runs-dir", err)
	}
	return nil
}

// writeRun returns the path of the task's new run folder.
func (a *app) writeRun(ctx context.Context, runs *runsDir, taskID string) (string, error) {
	id, err := trajectory.Write(ctx, a.client, a.caller, runs.root, taskID)
	if err != nil {
		return "", fmt.Errorf("cannot write the run folder: %w", err)
	}
	return filepath.Join(runs.path, id), nil
}

// recordRun writes the folder of a task that has just run, if one was asked for. A failure loses nothing, and says so.
func (a *app) recordRun(ctx context.Context, runs *runsDir, taskID string) (ok bool) {
	if runs.root == nil {
		return true
	}
	path, err := a.writeRun(ctx, runs, taskID)
	if err != nil {
		a.Tell("%v; `deputy task logs %s --runs-dir DIR` tries again", err, taskID)
		return false
	}
	a.Tell("run folder %s", path)
	return true
}

// exportRun writes the folder of a stored task, if need be once it has ended.
func (a *app) exportRun(ctx context.Context, runs *runsDir, taskID string, awaitEnd bool) error {
	if err := runs.open(); err != nil {
		return err
	}
	if awaitEnd {
		if err := a.client.EachPage(ctx, a.caller, api.FollowRequest{TaskID: taskID}, func(api.Followed, []api.Request) error { return nil }); err != nil {
			return err
		}
	}
	path, err := a.writeRun(ctx, runs, taskID)
	if err != nil {
		return err
	}
	return a.showPath(path)
}
