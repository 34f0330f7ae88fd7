package runner

import (
	"cmp"
	"context"
	"encoding/json"

	"deputy/profiles"
)

// Function is a tool that this process serves. It runs unasked, whatever the tool rules say.
type Function struct {
	// Server groups functions, as an MCP server does its tools.
	Server, Name, Description string
	// Schema describes the arguments. Nil takes any object.
	Schema json.RawMessage
	// Call may run concurrently, and must return when ctx ends. The model reads the result, or else the error.
	Call func(ctx context.Context, arguments json.RawMessage) (string, error)
}

// Tool is the function's name in events.
func (f Function) Tool() string { return profiles.MCPTool(f.Server, f.Name) }

// Parameters is the schema, never nil.
func (f Function) Parameters() json.RawMessage {
	return json.RawMessage(cmp.Or(string(f.Schema), `{"type":"object","properties":{}}`))
}

// The kinds of event that a role's options ask for.
const (
	// EventPartial has in Text the next piece of what an [EventText] will hold whole.
	EventPartial EventKind = "partial"
	// EventHook says in Text that the hook named in Tool has started, or how it ended.
	EventHook EventKind = "hook"
	// EventReplay has in Text a message to the agent, as the runtime took it in.
	EventReplay EventKind = "replay"
	// EventThreshold has a Threshold, and in Text a line about it.
	EventThreshold EventKind = "threshold"
)

// Metric is what a threshold measures.
type Metric string

// The metrics.
const (
	Cost   Metric = "cost"
	Turns  Metric = "turns"
	Tokens Metric = "tokens"
)

// Threshold is one of [profiles.Thresholds] that has been reached.
type Threshold struct {
	Metric    Metric  `json:"metric"`
	Threshold float64 `json:"threshold"`
	Current   float64 `json:"current_value"`
}
