package api

import (
	"strings"
	"unicode"
)

// MaxNoteBytes bounds a note's message and payload together.
const MaxNoteBytes = 4 << 10

// Validate refuses a note that is empty or too long.
func (n Note) Validate() error {
	const maxType = 40
	switch word := n.Type(); {
	case word == "" || len(word) > maxType || strings.ContainsFunc(word, unicode.IsSpace):
		return Errorf(InvalidInput, "event_type must be one short word, such as progress, finding, decision, blocker or question")
	case strings.TrimSpace(n.Message) == "":
		return Errorf(InvalidInput, "message is empty; say what there is to report")
	case len(n.Message)+len(n.Payload) > MaxNoteBytes:
		return Errorf(LimitExceeded, "a report holds at most %d KiB; put the rest in your answer", MaxNoteBytes>>10)
	}
	return nil
}
