package runner

import (
	"fmt"
	"maps"
	"slices"

	"deputy/profiles"
)

// LaunchServers returns how to start a role's MCP servers. The error names a variable that is not set.
func LaunchServers(named map[string]profiles.Server, getenv func(string) string) (servers []Server, err error) {
	for _, name := range slices.Sorted(maps.Keys(named)) {
		command, err := named[name].Launch(getenv)
		if err != nil {
			return nil, fmt.Errorf("MCP server %s: %w", name, err)
		}
		servers = append(servers, Server{Name: name, Command: command})
	}
	return servers, nil
}
