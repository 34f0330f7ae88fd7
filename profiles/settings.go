package profiles

import "encoding/json"

// Access is what a child and its processes may write.
type Access string

// The access levels, narrowest first.
const (
	ReadOnly  Access = "read-only"
	Workspace Access = "workspace"
	Full      Access = "full"
)

// Isolation is where a child works.
type Isolation string

// The isolation modes.
const (
	Worktree Isolation = "worktree"
	InPlace  Isolation = "none"
)

// Priority orders the queue.
type Priority string

// The priorities.
const (
	Low    Priority = "low"
	Normal Priority = "normal"
	High   Priority = "high"
)

// Budget caps a task together with all its descendants. Zero means no cap.
type Budget struct {
	MaxCostUSD float64 `json:"max_cost_usd,omitempty" yaml:"max_cost_usd"`
	MaxTokens  int64   `json:"max_tokens,omitempty" yaml:"max_tokens"`
}

// Settings are the submit fields for which a role or the config can give a
// default. A zero or nil field is unset; an empty list is set.
type Settings struct {
	Priority Priority `json:"priority,omitempty"`
	// TimeoutMS limits the running time; 0 means no limit.
	TimeoutMS  *int64   `json:"timeout_ms,omitempty"`
	Access     Access   `json:"access,omitempty"`
	WritePaths []string `json:"write_paths,omitzero"`
	// Allow holds "network", "git" or a local service such as "localhost:5432".
	Allow        []string        `json:"allow,omitzero"`
	Isolation    Isolation       `json:"isolation,omitempty"`
	Apply        *bool           `json:"apply,omitempty"`
	Checks       []string        `json:"checks,omitzero"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	Budget       *Budget         `json:"budget,omitempty"`
	Fallback     []string        `json:"fallback,omitzero"`
}
