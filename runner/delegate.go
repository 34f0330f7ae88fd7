package runner

import "context"

// Delegator is a [Host] that can run the child of an agent tool, or a team's member, as a task below the caller's.
type Delegator interface {
	// Delegate starts the child and blocks until it has ended. The same CallID
	// always names the same child, so a repeat after a crash starts no second one.
	// A child that fails is no error: its status tells. When ctx ends, Delegate
	// cancels the child, unless the host itself is stopping, and returns ctx's cause.
	Delegate(ctx context.Context, delegation Delegation) (Child, error)
}

// Delegation is one call of an agent tool, or one run of a member.
type Delegation struct {
	// CallID is unique within the calling task.
	CallID string
	// Tool names the agent tool in [Spec.Agent], or the team's member, and so the child's definition.
	Tool string
	// Continues, if set, is the CallID that started a child, which then takes Objective as its next turn.
	Continues string
	// Objective is the child's whole task.
	Objective string
	// Title says in a line what a member's run is for.
	Title string
}

// Child is how a [Delegation] ended.
type Child struct {
	TaskID string `json:"task_id"`
	// Status is a task's final status, such as "completed" or "failed".
	Status string `json:"status"`
	// Usage is for the record: the host has already counted it.
	Usage Usage `json:"usage"`
	// Answer is the child's final answer, and Error why it did not complete.
	Answer string `json:"-"`
	Error  string `json:"-"`
	// Unmerged is set if its changes to files are not in the caller's folder, and says so.
	Unmerged string `json:"-"`
}
