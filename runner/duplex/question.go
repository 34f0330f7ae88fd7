package duplex

import (
	"strings"

	"deputy/runner"
)

// Question is one of the questions that an agent puts to its user in one go.
type Question struct {
	ID       string
	Question string
	Options  []struct{ Label, Description string }
}

// Questions words them all as one action, which gets one answer.
func Questions(tool string, questions []Question) runner.Action {
	var lines []string
	for _, q := range questions {
		lines = append(lines, q.Question)
		for _, option := range q.Options {
			lines = append(lines, strings.TrimSuffix("- "+option.Label+": "+option.Description, ": "))
		}
	}
	return runner.Action{Kind: runner.ActionQuestion, Tool: tool, Text: strings.Join(lines, "\n")}
}
