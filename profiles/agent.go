package profiles

import "encoding/json"

// Agent is what the built-in loop runs: a compiled kind: Agent manifest, with
// defaults filled in, paths absolute and the files that it names read. It must
// not be changed. The system prompt, access, output schema and time limit are
// in the [Profile] that holds it.
type Agent struct {
	Name string `json:"name"`
	// Dir is the manifest's folder.
	Dir       string              `json:"dir,omitempty"`
	Providers map[string]Provider `json:"providers,omitempty"`
	// Provider is the key of the one that the loop talks to.
	Provider string `json:"provider,omitempty"`
	Limits   Limits `json:"limits"`
	// CompressionThreshold is the share of the context window at which history
	// is compressed, and RecentTokenBudget how much of its end is kept as it is.
	CompressionThreshold float64 `json:"compression_threshold"`
	RecentTokenBudget    int     `json:"recent_token_budget"`
	// Workspace is the folder to work in when the caller names none. It may not exist yet.
	Workspace string   `json:"workspace,omitempty"`
	Tools     []Tool   `json:"tools,omitempty"`
	Skills    []Skill  `json:"skills,omitempty"`
	Approval  Approval `json:"approval"`
	// DeniesByLabel refuses every tool with a capability other than
	// [WorkspaceRead] and [AgentRun]. It is a manifest's readOnly.
	DeniesByLabel bool `json:"denies_by_label,omitempty"`
	// OutputName names the profile's output schema.
	OutputName string `json:"output_name,omitempty"`
	// Evaluators is empty unless they are enabled.
	Evaluators []Evaluator `json:"evaluators,omitempty"`
}

// Limits stop the loop. Here 0 means no limit; a manifest's 0 has become the default.
type Limits struct {
	MaxSteps             int `json:"max_steps,omitempty"`
	MaxToolCalls         int `json:"max_tool_calls,omitempty"`
	MaxConsecutiveErrors int `json:"max_consecutive_errors,omitempty"`
}

// Approval says which tool calls wait for the caller's leave.
type Approval string

// The approval modes. Under the last two, a tool with any capability but [WorkspaceRead] asks.
const (
	ApproveNever     Approval = "never"
	ApproveOnRequest Approval = "onRequest"
	ApproveAlways    Approval = "always"
)

// Capability is something that a tool is declared or inferred to do.
type Capability string

// The capabilities.
const (
	WorkspaceRead  Capability = "workspaceRead"
	WorkspaceWrite Capability = "workspaceWrite"
	RunCommand     Capability = "command"
	NetworkRead    Capability = "networkRead"
	NetworkWrite   Capability = "networkWrite"
	AgentRun       Capability = "agentRun"
)

// Uses is what implements a tool.
type Uses string

// The implementations.
const (
	UsesRead    Uses = "builtin:read"
	UsesSearch  Uses = "builtin:search"
	UsesWrite   Uses = "builtin:write"
	UsesEdit    Uses = "builtin:edit"
	UsesShell   Uses = "builtin:shell"
	UsesCommand Uses = "command"
	UsesHTTP    Uses = "http"
	UsesAgent   Uses = "agent"
)

// Tool is one function that the model can call.
type Tool struct {
	Name string `json:"name"`
	Uses Uses   `json:"uses"`
	// Description and Schema are empty where the loop's stock ones apply. A Schema compiles.
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	// Capabilities is never empty.
	Capabilities []Capability `json:"capabilities"`
	// Env is added for a shell or command tool; only a command tool's values have $VAR expanded.
	Env map[string]string `json:"env,omitempty"`
	// TimeoutMS limits a call of a shell, command or http tool. It is 0 only for a shell, where the loop's default applies.
	TimeoutMS int64 `json:"timeout_ms,omitempty"`
	// Command is set for [UsesCommand], HTTP for [UsesHTTP] and Child for [UsesAgent].
	Command *Command `json:"command,omitempty"`
	HTTP    *HTTP    `json:"http,omitempty"`
	Child   *Profile `json:"child,omitempty"`
}

// Command is a program that runs without a shell.
type Command struct {
	// Run is an absolute path, a name on PATH, or ./name in the working directory.
	Run string `json:"run"`
	// Args may hold {{key}} templates, in a tool.
	Args []string `json:"args,omitempty"`
}

// HTTP is a request. Query values, header values, Text and the strings in JSON
// may hold {{key}} templates, and header values $VAR too; URL holds neither.
type HTTP struct {
	// Method is in upper case.
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Query   map[string]string `json:"query,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// At most one of JSON and Text is set.
	JSON json.RawMessage `json:"json,omitempty"`
	Text string          `json:"text,omitempty"`
}

// Skill is a SKILL.md file. All are listed to the model, and the active ones given in full.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// AllowedTools is shown, not enforced.
	AllowedTools string `json:"allowed_tools,omitempty"`
	Path         string `json:"path"`
	Active       bool   `json:"active,omitempty"`
	// Body is set only for an active skill.
	Body string `json:"body,omitempty"`
}

// The kinds of evaluator.
const (
	EvaluateRules   = "rules"
	EvaluateCommand = "command"
	EvaluateLLM     = "llm"
)

// The rules that an evaluator can name.
const (
	RuleFinalAnswerExists       = "finalAnswerExists"
	RuleRunCompleted            = "runCompleted"
	RuleNoModelError            = "noModelError"
	RuleNoPermissionDenied      = "noPermissionDenied"
	RuleMaxStepsNotExceeded     = "maxStepsNotExceeded"
	RuleMaxToolCallsNotExceeded = "maxToolCallsNotExceeded"
)

// Evaluator scores a run. It never changes the run's status.
type Evaluator struct {
	Name  string   `json:"name"`
	Uses  string   `json:"uses"`
	Rules []string `json:"rules,omitempty"`
	// Command and TimeoutMS are for [EvaluateCommand].
	Command   *Command `json:"command,omitempty"`
	TimeoutMS int64    `json:"timeout_ms,omitempty"`
	// Provider (a key of the agent's), Prompt (the file's text) and Threshold are for [EvaluateLLM].
	Provider  string  `json:"provider,omitempty"`
	Prompt    string  `json:"prompt,omitempty"`
	Threshold float64 `json:"threshold,omitempty"`
}

const (
	defaultCompressionThreshold = 0.8
	defaultRecentTokenBudget    = 20_000
)

// DefaultAgent returns how a role without a manifest runs on the built-in
// loop: with every builtin tool, unasked, bounded by the task's access, time and budget.
func DefaultAgent(name, providerName string, provider Provider) *Agent {
	agent := &Agent{
		Name: name, Provider: providerName, Providers: map[string]Provider{providerName: provider},
		Limits:               Limits{MaxConsecutiveErrors: 8},
		CompressionThreshold: defaultCompressionThreshold, RecentTokenBudget: defaultRecentTokenBudget,
		Approval: ApproveNever,
	}
	for _, name := range builtinTools() {
		uses := Uses("builtin:" + name)
		agent.Tools = append(agent.Tools, Tool{Name: name, Uses: uses, Capabilities: []Capability{uses.capability("")}})
	}
	return agent
}

func builtinTools() []string { return []string{"read", "search", "write", "edit", "shell"} }

// capability is what a tool that declares none is taken to do.
func (u Uses) capability(method string) Capability {
	switch {
	case u == UsesRead, u == UsesSearch:
		return WorkspaceRead
	case u == UsesWrite, u == UsesEdit:
		return WorkspaceWrite
	case u == UsesAgent:
		return AgentRun
	case u != UsesHTTP:
		return RunCommand
	case method == "POST", method == "PUT", method == "PATCH", method == "DELETE":
		return NetworkWrite
	}
	return NetworkRead
}

// Inferred returns what the tool does by its implementation, whatever it is labelled.
func (t Tool) Inferred() Capability {
	if t.HTTP != nil {
		return t.Uses.capability(t.HTTP.Method)
	}
	return t.Uses.capability("")
}
