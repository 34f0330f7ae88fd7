package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"deputy/internal/attempt"
	"deputy/internal/cluster"
	"deputy/internal/cluster/parcel"
	"deputy/internal/worktree"
	"deputy/runner"
	"deputy/tasks"
)

// collect fetches a delivery into the repository, the log and the task's folder.
func (a *away) collect(ctx context.Context, commit string) (result attempt.Outcome, err error) {
	if !parcel.IsCommit(commit) {
		return result, &runner.Error{Class: interrupted, Message: "its receipt names no commit"}
	}
	var route parcel.Route
	if err := a.byGit(ctx, func(found parcel.Route) error {
		route = found
		return route.Fetch(ctx, parcel.Main, commit, a.record.Commits.Result)
	}); errors.Is(err, parcel.ErrFenced) {
		return result, &runner.Error{Class: interrupted, Message: "its delivery is not on " + a.theRemote()}
	} else if err != nil {
		return result, err
	}
	var delivery cluster.Delivery
	err = a.insist(ctx, "its delivery to be stored", func() (err error) {
		if err = route.Decode(ctx, commit, cluster.DeliveryFile, &delivery); err == nil {
			result, err = a.unpack(ctx, route, commit, delivery)
		}
		return err
	})
	if err != nil {
		return result, err
	}
	a.record.Ran = delivery.Ran
	a.Resumable(when(delivery.Resumable, a.key))
	return result, nil
}

// unpack can be repeated.
func (a *away) unpack(ctx context.Context, route parcel.Route, commit string, delivery cluster.Delivery) (attempt.Outcome, error) {
	result := attempt.Outcome{Err: delivery.Err, Commits: a.record.Commits, Product: delivery.Product, LastTried: delivery.LastTried}
	if a.spec.writes() && delivery.Result != "" && delivery.Result != result.Commits.Result {
		repo, err := a.machine.Pool.Find(ctx, route.Env, a.live.Project)
		if repo == nil {
			return result, cmp.Or(err, fmt.Errorf("%s is no longer a git repository", a.live.Project))
		}
		result.Commits.Result = delivery.Result
		if err := repo.Keep(ctx, a.record.TaskID, worktree.Change{Base: result.Commits.Base, Result: delivery.Result}); err != nil {
			return result, err
		}
	}
	if result.Product.AnswerFile != "" {
		result.Product.AnswerFile = fmt.Sprint("answer-", a.record.Number)
		if err := a.storeAnswer(ctx, route, commit, result.Product.AnswerFile); err != nil {
			return result, err
		}
	}
	return result, a.readJournal(ctx, route, commit)
}

func (a *away) storeAnswer(ctx context.Context, route parcel.Route, commit, name string) error {
	folder := a.Home.Task(a.record.TaskID)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(route.Copy(ctx, commit, cluster.AnswerFile, file), file.Sync(), file.Close())
}

// readJournal takes the updates that were not heard, and puts whole events in the place of excerpts.
func (a *away) readJournal(ctx context.Context, route parcel.Route, commit string) error {
	journal, writer := io.Pipe()
	defer journal.Close()
	go func() { writer.CloseWithError(route.Copy(ctx, commit, cluster.JournalFile, writer)) }()
	over, end := context.WithCancel(ctx)
	end()
	for decoder := json.NewDecoder(journal); ; {
		var u cluster.Update
		err := decoder.Decode(&u)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case u.N > a.heard:
			u.Cut, u.Trouble = false, ""
			err = a.take(over, u)
		case u.Cut && u.Event != nil:
			err = a.DB.Note(func(tx tasks.Tx) error { return tx.RestoreEvent(a.key, u.N, *u.Event) })
		}
		if err != nil {
			return err
		}
	}
}
