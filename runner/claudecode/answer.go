package claudecode

import (
	"strings"

	"deputy/runner"
)

// answer is the agent's last reply, whole. A result holds only the last block of
// text, though a reply may have several, and Claude Code has the model go on
// in a new message when one is cut off by the output limit or a broken stream.
type answer struct {
	text string
	// open is true until the message with that id has ended by itself. start is the text that came before it.
	open      bool
	id, start string
}

func (a *answer) add(messageID, text string) {
	if !a.open || messageID != a.id {
		a.text = a.start
	}
	a.open, a.id, a.text = true, messageID, a.text+text
}

func (a *answer) stopped(reason string) {
	if reason != "" && runner.StopOf(reason) != runner.CutOff {
		a.open, a.start = false, ""
	}
}

// resume is for when Claude Code prompts the model by itself.
func (a *answer) resume() {
	if a.open {
		a.start = a.text
	}
}

// conclude takes the text of a successful result.
func (a *answer) conclude(result string) {
	if !strings.HasSuffix(strings.TrimSpace(a.text), strings.TrimSpace(result)) {
		a.text = result
	}
	a.stopped("end_turn")
}
