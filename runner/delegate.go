package runner

import "context"

// Delegator is a [Host] that can run the child of an agent tool as a task below the caller's.
type Delegator interface {
	// Delegate starts the child and blocks until it has ended. The same CallID
	// always names the same child, so a repeat after a crash starts no second one.
	// A child that fails is no error: its status tells. When ctx ends, Delegate
	// cancels the child, unless the host itself is stopping, and returns ctx's cause.
	Delegate(ctx context.Context, delegation Delegation) (Child, error)
}

// Delegation is one call of an agent tool.
type Delegation struct {
	// CallID is unique within the calling task.
	CallID string
	// Tool names the agent tool in [Spec.Agent], and so the child's definition.
	Tool string
	// Objective is the child's whole task.
	Objective string
}

// Child is how the child of an agent tool ended.
type Child struct {
	TaskID string `json:"task_id"`
	// Status is a task's final status, such as "completed" or "failed".
	Status string `json:"status"`
	// Usage is for the record: the host has already counted it.
	Usage Usage `json:"usage"`
	// Answer is the child's final answer, and Error why it did not complete.
	Answer string `json:"-"`
	Error  string `json:"-"`
}
