package attempt

import (
	"slices"
	"strings"
)

// Remark is something said earlier in a task, by its caller unless FromAgent.
type Remark struct {
	FromAgent bool
	Text      string
}

// MaxRemark bounds an earlier answer that is told again.
const MaxRemark = 64 << 10

const goOnNote = "Carry on with the task from where you stopped. When it is done, give your whole final answer."

// paragraphs joins the parts that are not empty.
func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// replay tells an agent that has no memory of them the earlier remarks.
func replay(history []Remark) string {
	var parts []string
	for _, remark := range history {
		switch {
		case remark.Text == "":
		case remark.FromAgent:
			parts = append(parts, "## You answered\n"+remark.Text)
		default:
			parts = append(parts, "## You were told\n"+remark.Text)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return paragraphs("# This task so far", paragraphs(parts...), "# Now")
}

func conflictNote(files []string) string {
	if len(files) == 0 {
		return ""
	}
	return "The project changed while you worked, and your changes have been merged onto its current state. " +
		"They clash in these files:\n- " + strings.Join(files, "\n- ") + "\n" + resolveNote
}

const resolveNote = "Resolve each so that both sides' intent is kept, and leave no conflict marker. Where a file cannot hold markers, " +
	"your version is set aside as FILE~deputy-incoming, or the project's as FILE~deputy-current: move it into place, or delete it if it is not wanted."
