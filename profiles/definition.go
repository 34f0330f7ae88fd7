package profiles

import "fmt"

// Definition is what one file says of a role, whatever its format. A zero or
// nil field inherits from the definitions below it, unless it [Definition.StandsAlone].
type Definition struct {
	ID     string
	Scope  Scope
	Format Format
	// File is the path, or "builtin:<id>".
	File         string
	Description  string
	AgentKind    string
	Model        string
	Tags         []string
	Instructions string
	// Append adds Instructions to the inherited ones instead of replacing them.
	Append    bool
	Delegates *bool
	Settings
	Servers map[string]Server
	Agent   *Agent
	Foreign
	Team *Team
	// Members are the definitions that a team names by their files.
	Members []Definition
	// Lines gives the line that sets each field, by the field's key in a Markdown role, and that of a manifest's tools.
	Lines  map[string]int
	Claims []Claim
	// Problems is set for a broken file, of which only ID, Scope and File are known.
	Problems []Problem
	// Warnings do not keep the role from being used.
	Warnings []Problem
}

// StandsAlone reports whether the definition replaces those below it whole.
func (d *Definition) StandsAlone() bool {
	return d.Team != nil || d.Agent != nil || d.Format.IsForeign()
}

// Claim is a line, other than a setting, with which a definition reaches beyond
// prompting a model: it runs a program, or chooses an address, a key or a path.
type Claim struct {
	// File is the definition's own, or a child agent's.
	File string
	Line int
	Key  string
	// Value is one line of JSON.
	Value string
	// Path is set, without symbolic links, if the line only names a file to read or a folder to work in.
	Path string
}

// Problem is why a role cannot be used.
type Problem struct {
	ID      string `json:"id"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	// Code is stable, and Path leads from $ to the value. Only a .agent.json file's problems have them.
	Code string `json:"code,omitempty"`
	Path string `json:"path,omitempty"`
	// Untrusted is true when the file is sound, and only lacks the user's trust.
	Untrusted bool `json:"-"`
}

func (p Problem) Error() string {
	return fmt.Sprintf("role %q cannot be used: %s:%d: %s", p.ID, p.File, p.Line, p.Message)
}

func broken(id, file string, line int, message string) Definition {
	return Definition{ID: id, File: file, Problems: []Problem{{ID: id, File: file, Line: line, Message: message}}}
}
