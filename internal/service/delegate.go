package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"deputy/internal/api"
	"deputy/internal/project"
	"deputy/profiles"
	"deputy/runner"
	"deputy/tasks"
)

// maxChildAnswer bounds what an agent tool returns to the parent's loop.
const maxChildAnswer = 256 << 10

// Delegate implements [runner.Delegator]. It is called without the lock.
func (j *job) Delegate(ctx context.Context, call runner.Delegation) (runner.Child, error) {
	j.mu.Lock()
	parent := j.live.Task
	caller := api.Caller{TaskID: parent.ID, Owner: parent.ID, Kind: parent.AgentKind, Dir: j.spec.Dir, Env: j.live.env}
	j.mu.Unlock()

	id := idFrom("t_", "tool", parent.ID, call.CallID)
	task, err := j.DB.Task(id)
	if errors.Is(err, tasks.ErrNotFound) {
		task, err = j.startChild(ctx, caller, id, call, parent.Project)
	}
	if err == nil {
		w := waiter{Service: j.Service, caller: caller, named: true, tasks: []tasks.Task{task}}
		_, _, err = w.await(ctx, nil)
		task = w.tasks[0]
	}
	if errors.Is(err, errRestarting) {
		<-ctx.Done() // The call must stay open, so that the next daemon makes it again.
	}
	if ctx.Err() != nil {
		j.abandon(id)
		return runner.Child{}, context.Cause(ctx)
	}
	if err != nil {
		return runner.Child{}, j.Explain(err)
	}
	j.markRead(caller, task)
	return j.outcomeOf(task)
}

// startChild stores the child of an agent tool, from the definition that was frozen with its parent.
func (j *job) startChild(ctx context.Context, caller api.Caller, id string, call runner.Delegation, root string) (tasks.Task, error) {
	at := slices.IndexFunc(j.spec.Agent.Tools, func(tool profiles.Tool) bool { return tool.Name == call.Tool && tool.Child != nil })
	if at < 0 {
		return tasks.Task{}, invalid("%q is no agent tool", call.Tool)
	}
	r, err := j.newResolver(caller)
	if err != nil {
		return tasks.Task{}, err
	}
	role, in := *j.spec.Agent.Tools[at].Child, api.Task{Objective: call.Objective}
	if err := validate(in); err != nil {
		return tasks.Task{}, err
	}
	// The child's changes must be in the parent's files when it answers. A
	// worktree does not outlast the parent, so there they are applied instead.
	if in.Isolation = profiles.InPlace; j.spec.isolated() && role.Access != profiles.ReadOnly {
		in.Isolation, in.Apply = profiles.Worktree, new(true)
	}
	e := &entry{}
	if e.draft, err = r.resolveAs(ctx, in, role, &project.Project{Root: root, Config: j.spec.Config}, j.spec.Dir, false); err != nil {
		return tasks.Task{}, err
	}
	e.task.ID, e.task.RoleReason = id, "agent tool "+call.Tool
	err = r.store(nil, e)
	return e.task, err
}

// abandon cancels a child whose parent waits no longer, unless the next daemon will resume both.
func (j *job) abandon(id string) {
	if j.life.Err() == nil {
		_, _ = j.stopAndWait(j.life, &runner.Error{Class: cancelled, Message: fmt.Sprintf("its parent %s stopped waiting for it", j.record.TaskID)}, []string{id})
	}
}

func (j *job) outcomeOf(task tasks.Task) (runner.Child, error) {
	child := runner.Child{TaskID: task.ID, Status: string(task.Status), Usage: task.Usage, Error: task.ErrorMessage}
	last, err := j.DB.LastAttempt(task.ID)
	switch {
	case errors.Is(err, tasks.ErrNotFound):
		return child, nil
	case err != nil:
		return child, j.Explain(err)
	case last.Product.Output != nil && len(last.Product.Output) <= maxChildAnswer:
		child.Answer = string(last.Product.Output)
	default:
		child.Answer = j.answerExcerpt(last, maxChildAnswer)
	}
	if task.Merge.Pending() {
		child.Answer += "\n\n[Its changes to files are not in your folder. " + task.MergeNote + "]"
	}
	return child, nil
}
