package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"deputy/profiles"
	"deputy/runner"
)

// Handler serves a declared tool, with arguments that match its schema. It runs in
// this process, unconfined and perhaps concurrently, and must return when ctx ends.
// The model reads the result, or else the error or the panic.
type Handler func(ctx context.Context, arguments json.RawMessage) (string, error)

// Typed returns a handler that decodes the arguments for f.
func Typed[T any](f func(context.Context, T) (string, error)) Handler {
	return func(ctx context.Context, arguments json.RawMessage) (string, error) {
		var in T
		if err := json.Unmarshal(arguments, &in); err != nil {
			return "", fmt.Errorf("the arguments do not fit: %w", err)
		}
		return f(ctx, in)
	}
}

// functions pairs the declared tools with their handlers, and takes out of servers those that the handlers stand in for.
func (c Config) functions(role profiles.Profile, servers map[string]profiles.Server) (functions []runner.Function, err error) {
	for _, tool := range role.Declared {
		handler := c.Handlers[tool.Name]
		if handler == nil {
			continue
		}
		f := runner.Function{Server: tool.Server, Name: tool.Name, Description: tool.Description, Schema: tool.Schema}
		schema, err := profiles.CompileSchema(f.Parameters())
		if err != nil {
			return nil, fmt.Errorf("the schema of tool %s: %w", tool.Name, err)
		}
		f.Call = handler.checked(schema)
		functions = append(functions, f)
		delete(servers, tool.Server)
	}
	handled := slices.DeleteFunc(slices.Collect(maps.Keys(c.Handlers)), func(name string) bool { return c.Handlers[name] == nil })
	role.Servers = servers
	return functions, role.CheckDeclared(handled)
}

func (h Handler) checked(schema *jsonschema.Schema) Handler {
	return func(ctx context.Context, arguments json.RawMessage) (_ string, err error) {
		// This goroutine is not the program's, which so could not recover.
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("the tool's handler panicked: %v", fault)
			}
		}()
		if len(arguments) == 0 || string(arguments) == "null" {
			arguments = json.RawMessage("{}")
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(arguments))
		if err == nil {
			err = schema.Validate(value)
		}
		if err != nil {
			return "", fmt.Errorf("the arguments do not match the tool's schema: %w", err)
		}
		return h(ctx, arguments)
	}
}
