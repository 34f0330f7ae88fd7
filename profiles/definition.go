package profiles

import "fmt"

// Definition is what one file says of a role, whatever its format. A zero or
// nil field inherits from the definitions below it.
type Definition struct {
	ID    string
	Scope Scope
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
	// Lines gives the line of each key that the file sets.
	Lines map[string]int
	// Problem is set for a broken file, of which only ID, Scope and File are known.
	Problem *Problem
}

// Problem is why a role cannot be used.
type Problem struct {
	ID      string `json:"id"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) Error() string {
	return fmt.Sprintf("role %q cannot be used: %s:%d: %s", p.ID, p.File, p.Line, p.Message)
}

func broken(id, file string, line int, message string) Definition {
	return Definition{ID: id, File: file, Problem: &Problem{ID: id, File: file, Line: line, Message: message}}
}
