package api

// HandOver gives a person the conversation of a task that no agent is running.
// The caller must already hold the task's attach lock.
var HandOver = Op[StatusRequest, Conversation]{"hand_over"}

// Conversation is a task's history, as its vendor saved it.
type Conversation struct {
	AgentKind string `json:"agent_kind"`
	ID        string `json:"id"`
	Model     string `json:"model,omitempty"`
	// Program is the vendor's CLI, with any arguments that the config gives it.
	Program []string `json:"program"`
	// Dir is the task's folder in the user's own checkout.
	Dir string `json:"dir"`
	// InWorktree is true if the agent worked in a copy of Dir, and Unapplied if its changes have not reached Dir.
	InWorktree bool `json:"in_worktree,omitempty"`
	Unapplied  bool `json:"unapplied,omitempty"`
}
