package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"deputy/internal/attempt"
	"deputy/internal/cluster"
	"deputy/internal/cluster/parcel"
	"deputy/profiles"
	"deputy/runner"
	"deputy/tasks"
)

// send puts the attempt's files and its order on the remote.
func (a *away) send(ctx context.Context) error {
	env, id, pools := a.env(), a.record.TaskID, a.state.Cluster
	_, missing := cluster.Locate(a.Program, env)
	_, keyless := cluster.ServerOf(pools, env)
	if failure, ok := errors.AsType[*runner.Error](cmp.Or(missing, keyless)); ok {
		return &runner.Error{Class: failure.Class, Message: failure.Message + ", then steer this task to start it"}
	}
	// One turn lasts from the snapshot to the push, so that no task's snapshot delays an earlier one's start.
	a.wait("its files to reach the git remote", "")
	leave, err := a.pools.takeTurn(ctx, a.live.Project)
	if err != nil {
		return err
	}
	defer leave()
	url, err := parcel.Resolve(ctx, env, a.live.Project, pools.Remote)
	if err != nil {
		return err
	}
	stage, repo, err := a.machine.Stage(ctx, env, id, a.plan.Place)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	// The remote is on record before anything is put there.
	if err := a.commit(func(h *handoff) { h.URL, h.SHA256 = url, parcel.IsSHA256(stage.Change.Base) }, func(tx tasks.Tx) error {
		return cmp.Or(tx.SetCommits(id, a.record.Number, stage.Commits()), tx.SetWorker(id, ""))
	}); err != nil {
		return err
	}
	a.record.Commits = stage.Commits()
	order, err := a.orderFrom(stage)
	if err != nil {
		return a.Explain(err)
	}
	route := a.routeOf(a.key, url, a.state.SHA256, env)
	route.GitDir = repo.GitDir()
	commits := slices.DeleteFunc([]string{stage.Change.Base, stage.Change.Result, stage.Head}, func(commit string) bool { return commit == "" })
	commit, err := route.Pack(ctx, parcel.Content{Name: cluster.OrderFile, Value: order, Commits: commits})
	if err != nil {
		return err
	}
	push := func() error { return route.Push(ctx, parcel.Main, commit, "") }
	err = push()
	if leave(); !parcel.IsFinal(err) {
		err = a.insist(ctx, a.theRemote(), func() error { return a.pools.inTurn(ctx, url, push) })
	}
	if err != nil {
		return err
	}
	a.wait("Temporal to take it", "")
	return a.commit(func(h *handoff) { h.Ticket.Repository, h.Ticket.Order = parcel.Name(url), commit }, func(tasks.Tx) error { return nil })
}

// orderFrom names each thing that leaves this machine.
func (a *away) orderFrom(stage attempt.Stage) (cluster.Order, error) {
	plan, cfg := a.plan, a.spec.Config
	order := cluster.Order{
		TaskID: plan.TaskID, Number: plan.Number, Kind: plan.Kind, Model: plan.Agent.Model,
		Instructions: plan.Agent.Instructions, Options: plan.Agent.Options, Settings: plan.Settings,
		Brief: plan.Brief, History: plan.History, Note: plan.Note, Messages: plan.Messages, Resume: plan.Agent.Conversation, Reports: a.spec.Reports,
		Stage: stage, SetUp: cfg.Worktree.Setup, ExclusiveChecks: cfg.Checks.Exclusive,
		Repairs: cfg.Limits.Repairs, IdleTimeoutMS: cfg.Limits.IdleTimeoutMS, RequestTimeoutMS: cfg.Limits.RequestTimeoutMS,
		Prices: cfg.Prices, Used: plan.Used, Gauge: plan.Gauge,
	}
	order.TimeLeft, order.Overtime = a.timeLeft()
	lineage, err := a.DB.Lineage(plan.TaskID)
	order.Left = budgetLeft(lineage, plan.Agent.MaxCostUSD)
	order.Shared = slices.ContainsFunc(lineage, func(t tasks.Task) bool { return t.ID != plan.TaskID && t.Budget != profiles.Budget{} })
	return order, err
}

// budgetLeft returns the least that any cap on tokens in a lineage has left, with the cost.
func budgetLeft(lineage []tasks.Task, cost float64) profiles.Budget {
	left := profiles.Budget{MaxCostUSD: cost}
	for _, task := range lineage {
		if tokens := max(task.Budget.MaxTokens-task.Usage.Tokens(), 1); task.Budget.MaxTokens > 0 && (left.MaxTokens == 0 || tokens < left.MaxTokens) {
			left.MaxTokens = tokens
		}
	}
	return left
}
