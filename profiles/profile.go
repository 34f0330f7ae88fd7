// Package profiles reads role definitions from the builtin, user and project
// scopes, merges them, and picks one for an objective. It needs no daemon.
package profiles

// Auto is the reserved role id that asks for a role to be picked from the objective.
const Auto = "auto"

// Scope is where a definition was found. A later scope overrides an earlier one.
type Scope string

// The scopes, in merge order.
const (
	Builtin Scope = "builtin"
	User    Scope = "user"
	Project Scope = "project"
	// Path is the scope of a file that was named by its path. It merges with no other.
	Path Scope = "path"
)

// Native is the agent kind of the built-in loop.
const Native = "native"

// Profile is a role after its scopes have been merged.
type Profile struct {
	ID           string   `json:"id"`
	Description  string   `json:"description"`
	AgentKind    string   `json:"agent_kind,omitempty"`
	Model        string   `json:"model,omitempty"`
	Tags         []string `json:"tags"`
	Instructions string   `json:"instructions,omitempty"`
	// Delegates lets a task in this role start tasks of its own.
	Delegates bool `json:"delegates,omitempty"`
	Settings
	// Servers are the role's own MCP servers, by name. The map is shared and must not be changed.
	Servers map[string]Server `json:"mcpServers,omitempty"`
	// Agent is set for a role from a kind: Agent manifest. It is shared and must not be changed.
	Agent *Agent `json:"agent,omitempty"`
	// Team is set for a kind: AgentTeam manifest, whose ID is "team:" and its name.
	Team *Team `json:"team,omitempty"`
	Foreign
	// Format is that of the file that the others are laid over.
	Format Format `json:"format"`
	// Source is the highest scope that defines the role; Sources and FilePaths list all, in merge order.
	Source    Scope    `json:"source"`
	Sources   []Scope  `json:"sources"`
	FilePaths []string `json:"file_paths"`
}
