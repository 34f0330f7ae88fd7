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
