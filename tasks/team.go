package tasks

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"math"
	"slices"
	"time"
)

// Team is a group of tasks.
type Team struct {
	// Seq orders teams by creation.
	Seq         int64
	ID, Project string
	// ParentID is the task that made the team, and LeadID the member that leads it, if there are such.
	ParentID, LeadID string
	Title, Objective string
	Strategy         string
	// Metadata is a JSON object, or empty.
	Metadata string
	// Told is the sequence of the last note that the leading task was given.
	Told      int64
	CreatedAt time.Time
}

// InsertTeam adds a team, unless it exists. One that lacks a leading task takes that of t.
func (tx Tx) InsertTeam(t Team) error {
	return tx.exec(`INSERT INTO teams (id, project, parent_id, lead_id, title, objective, strategy, metadata, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET lead_id = excluded.lead_id WHERE lead_id = ''`,
		t.ID, t.Project, t.ParentID, t.LeadID, t.Title, t.Objective, t.Strategy, t.Metadata, now())
}

const teamColumns = `seq, id, project, parent_id, lead_id, title, objective, strategy, metadata, told, created_at`

func scanTeam(rows *sql.Rows) (Team, error) {
	var t Team
	var createdAt int64
	err := rows.Scan(&t.Seq, &t.ID, &t.Project, &t.ParentID, &t.LeadID, &t.Title, &t.Objective, &t.Strategy, &t.Metadata, &t.Told, &createdAt)
	t.CreatedAt = time.UnixMilli(createdAt)
	return t, err
}

// Team returns the team with that id, or [ErrNotFound].
func (r reads) Team(id string) (Team, error) {
	return one(r.pool, scanTeam, `SELECT `+teamColumns+` FROM teams WHERE id = ?`, id)
}

// TeamFilter selects teams. An empty field selects all.
type TeamFilter struct {
	Project string
	// TaskID selects the teams that this task made or leads.
	TaskID string
	// Before selects teams with a lower Seq.
	Before int64
}

// Teams returns at most limit of the selected teams, newest first.
func (r reads) Teams(f TeamFilter, limit int) ([]Team, error) {
	inProject := "?1 = ''"
	if f.Project != "" {
		inProject = "project = ?1"
	}
	return all(r.pool, scanTeam, `SELECT `+teamColumns+` FROM teams WHERE `+inProject+` AND ?2 IN ('', parent_id, lead_id) AND seq < ?3 ORDER BY seq DESC LIMIT ?4`,
		f.Project, f.TaskID, cmp.Or(f.Before, math.MaxInt64), limit)
}

// Standings returns a team's members, oldest first, with only their ID, Status, ErrorCode and Resting.
func (r reads) Standings(teamID string) ([]Task, error) {
	return all(r.pool, func(rows *sql.Rows) (t Task, err error) {
		err = rows.Scan(&t.ID, &t.Status, &t.ErrorCode, &t.Resting)
		return t, err
	}, `SELECT id, status, error_code, resting FROM tasks WHERE team_id = ? AND team_id != '' ORDER BY seq`, teamID)
}

// DeleteTeamIfEmpty removes a team that has no members, with its notes.
func (tx Tx) DeleteTeamIfEmpty(id string) error {
	return tx.exec(`DELETE FROM teams WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE team_id = ?1 AND team_id != '')`, id)
}

// Stage is how far a team has come.
type Stage int

// The stages, in order.
const (
	Started Stage = iota + 1
	Finished
)

// Reach records a team's stage, and reports whether it has come that far for the first time.
func (tx Tx) Reach(teamID string, stage Stage) (bool, error) {
	moved, err := all(tx.pool, scanValue[string], `UPDATE teams SET stage = ?1 WHERE id = ?2 AND stage < ?1 RETURNING id`, stage, teamID)
	return len(moved) > 0, err
}

// Note is an entry of a team's blackboard.
type Note struct {
	Sequence int64           `json:"-"`
	TaskID   string          `json:"task_id,omitempty"`
	Position string          `json:"position,omitempty"`
	Type     string          `json:"event_type"`
	Message  string          `json:"message"`
	Payload  json.RawMessage `json:"payload,omitempty"`
}

// AddNote puts a note on a team's blackboard, unless one with that nonce is there.
func (tx Tx) AddNote(teamID, nonce string, n Note) error {
	return tx.exec(`INSERT INTO notes (team_id, nonce, task_id, position, type, message, payload) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		teamID, nonce, n.TaskID, n.Position, n.Type, n.Message, string(n.Payload))
}

// LastNotes returns the last n of a team's notes after a sequence number, oldest first.
func (r reads) LastNotes(teamID string, after int64, n int) ([]Note, error) {
	notes, err := all(r.pool, func(rows *sql.Rows) (Note, error) {
		var note Note
		var payload string
		err := rows.Scan(&note.Sequence, &note.TaskID, &note.Position, &note.Type, &note.Message, &payload)
		note.Payload = json.RawMessage(payload)
		return note, err
	}, `SELECT seq, task_id, position, type, message, payload FROM notes WHERE team_id = ? AND seq > ? ORDER BY seq DESC LIMIT ?`, teamID, after, n)
	slices.Reverse(notes)
	return notes, err
}

// SetTold records the last note that a team's leading task was given.
func (tx Tx) SetTold(teamID string, sequence int64) error {
	return tx.exec(`UPDATE teams SET told = max(told, ?) WHERE id = ?`, sequence, teamID)
}
