package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"deputy/profiles"
	"deputy/runner/bridge"
)

// Server is an MCP server on stdio.
type Server struct {
	Name    string
	Command []string
	// Env holds NAME=value entries to add. They are no secrets, so may be written to a file.
	Env []string
	// Optional lets an adapter go without the server where it could not otherwise run the task.
	Optional bool
}

// Variables returns Env by name. It is never nil.
func (s Server) Variables() map[string]string {
	variables := map[string]string{}
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	return variables
}

// LaunchServers returns how to start a role's MCP servers. The error names a variable that is not set.
func LaunchServers(named map[string]profiles.Server, getenv func(string) string) (servers []Server, err error) {
	for _, name := range slices.Sorted(maps.Keys(named)) {
		server, err := bridge.OnStdio(named[name])
		var command []string
		if err == nil {
			command, err = server.Launch(getenv)
		}
		if err != nil {
			return nil, fmt.Errorf("MCP server %s: %w", name, err)
		}
		servers = append(servers, Server{Name: name, Command: command})
	}
	return servers, nil
}
