// Package runner runs one agent. An [Adapter] translates one vendor's protocol
// into turns and [Event] values, and gets all else from the [Host] handed to it.
// The adapters are in the packages below this one. None needs a daemon.
package runner

import (
	"context"
	"errors"
	"io"

	"deputy/profiles"
	"deputy/runner/proc"
)

// Adapter starts one kind of agent.
type Adapter interface {
	Traits() Traits
	// Open starts the agent and returns once it can take a turn. ctx bounds
	// only the start. A failure that the adapter understands is an [*Error].
	Open(ctx context.Context, spec Spec, host Host) (Session, error)
}

// Traits are the facts about a runtime that are needed before it starts.
type Traits struct {
	// Program is the executable that must be installed, and Install the command that installs it.
	Program, Install string
	// Resumes is true when [Spec.Conversation] can continue an earlier conversation.
	Resumes bool
	// TakesInstructions is true when the runtime has a place for a system
	// prompt. Otherwise the instructions must be put into the first prompt.
	TakesInstructions bool
	// TakesTools is true when the runtime connects to [Spec.Servers].
	TakesTools bool
	// CountsTokens and CountsCost tell what its usage events hold.
	CountsTokens, CountsCost bool
	// MaxPromptChars is the runtime's own limit on one prompt, or 0.
	MaxPromptChars int
}

// Spec says how to start an agent.
type Spec struct {
	// Dir is the working directory, and Env the whole environment.
	Dir string
	Env []string
	// Scratch is a private folder for the adapter's own files. The agent's commands cannot write it.
	Scratch      string
	Instructions string
	// Model is empty for the runtime's default.
	Model string
	// Conversation, if set, is the id from an earlier [EventConversation].
	Conversation string
	// Spent is that conversation's usage so far, for runtimes that report only running totals.
	Spent Usage
	// MaxCostUSD, if set, is what is left of the budget, for runtimes that can stop themselves.
	MaxCostUSD float64
	// PreferAPIKey pays with an inherited key even where a subscription is signed in.
	PreferAPIKey bool
	Access       profiles.Access
	// Servers are the only MCP servers that the agent gets; their tools run unasked.
	Servers []Server
}

// Server is an MCP server on stdio.
type Server struct {
	Name    string
	Command []string
	// Env holds NAME=value entries to add. They are no secrets, so may be written to a file.
	Env []string
}

// Session is one running agent. Only Steer may be called while another method runs.
type Session interface {
	// Turn sends a prompt, blocks until the agent is idle again, and writes
	// its final answer, or after a failure whatever it had said last. It
	// returns nil only if the runtime reported success.
	//
	// When ctx ends, Turn interrupts the agent and its running command, and
	// returns ctx's cause within a few seconds whether or not the agent
	// answers. The session then takes another turn, or fails it as [Crashed].
	Turn(ctx context.Context, prompt string, answer io.Writer) error
	// Steer adds a message to the running turn. After a nil return, that turn
	// does not succeed until the model has been given the message.
	// Otherwise the error is [ErrNoTurn] and the agent will never see it.
	Steer(message string) error
	// Close ends the agent, letting it save its conversation, and every
	// process that it started. It returns within a few seconds.
	Close()
}

// ErrNoTurn reports that no running turn can take a message.
var ErrNoTurn = errors.New("no running turn can take the message")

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
