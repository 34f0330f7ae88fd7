package tasks

import "strings"

// Filter selects tasks. An empty field selects all.
type Filter struct {
	Status                   Status
	Project, AgentKind, Role string
	TeamID, ParentID, RootID string
	// UnreadBy selects that owner's unread results.
	UnreadBy string
	// UnseenIn selects that project's results that nobody has been given.
	UnseenIn string
	// Before selects tasks with a lower Seq.
	Before int64
	Limit  int
}

// List returns the selected tasks, newest first.
func (r reads) List(f Filter) ([]Task, error) {
	conditions, args := []string{"TRUE"}, []any{}
	// The extra terms let SQLite use the partial indexes.
	for _, term := range []struct{ condition, value string }{
		{"status = ?", string(f.Status)},
		{"project = ?", f.Project},
		{"agent_kind = ?", f.AgentKind},
		{"role = ?", f.Role},
		{"team_id = ? AND team_id != ''", f.TeamID},
		{"parent_id = ? AND parent_id != ''", f.ParentID},
		{"root_id = ? AND root_id != ''", f.RootID},
		{"owner = ? AND unread", f.UnreadBy},
		{"project = ? AND unseen", f.UnseenIn},
	} {
		if term.value != "" {
			conditions, args = append(conditions, term.condition), append(args, term.value)
		}
	}
	if f.Before > 0 {
		conditions, args = append(conditions, "seq < ?"), append(args, f.Before)
	}
	if f.Limit == 0 {
		f.Limit = -1
	}
	return all(r.pool, scanTask, `SELECT `+taskColumns+` FROM tasks WHERE `+strings.Join(conditions, " AND ")+` ORDER BY seq DESC LIMIT ?`, append(args, f.Limit)...)
}

// OpenTasks returns the tasks that have not ended, oldest first.
func (r reads) OpenTasks() ([]Task, error) {
	return all(r.pool, scanTask, `SELECT `+taskColumns+` FROM tasks WHERE status IN ('queued', 'running', 'input_required') ORDER BY seq`)
}

// TreeSize counts a root task and its descendants.
func (r reads) TreeSize(rootID string) (int, error) {
	return one(r.pool, scanValue[int], `SELECT 1 + count(*) FROM tasks WHERE root_id = ? AND root_id != ''`, rootID)
}
