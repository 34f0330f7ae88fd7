package runner

import (
	"context"

	"deputy/runner/proc"
)

// Host is what an adapter needs from above. It is safe for concurrent use.
type Host interface {
	// Start starts the agent's process.
	Start(Command) (*proc.Process, error)
	// Emit records an event. It may end the turn's context before it returns,
	// as when a usage event exhausts a budget.
	Emit(Event)
	// Permit decides whether the agent may do something. It can block for
	// minutes while someone is asked, so an adapter keeps reading meanwhile,
	// and ends ctx if the agent withdraws the question.
	Permit(ctx context.Context, action Action) Decision
}

// Command is an agent's program.
type Command struct {
	// Args[0] is looked up on Env's PATH.
	Args []string
	Dir  string
	Env  []string
}

// ActionKind classes what an agent wants to do.
type ActionKind string

// The kinds of action.
const (
	// ActionWrite changes the files in Paths.
	ActionWrite ActionKind = "write"
	// ActionCommand runs the shell command in Text.
	ActionCommand ActionKind = "command"
	// ActionNetwork fetches the address, or searches for the words, in Text.
	ActionNetwork ActionKind = "network"
	// ActionQuestion asks the caller the question in Text.
	ActionQuestion ActionKind = "question"
	// ActionOther is any other tool call that the runtime asks about, with its input in Text.
	ActionOther ActionKind = "other"
)

// Action is something that an agent asks leave to do.
type Action struct {
	Kind  ActionKind `json:"kind"`
	Tool  string     `json:"tool,omitempty"`
	Text  string     `json:"text,omitempty"`
	Paths []string   `json:"paths,omitempty"`
	// Reason is the agent's own justification, if it gave one.
	Reason string `json:"reason,omitempty"`
}

// Decision answers an [Action]. Message is for the agent to read: the answer
// to a question, or the reason for a refusal.
type Decision struct {
	Allow   bool
	Message string
}
