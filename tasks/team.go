package tasks

import "database/sql"

// Team is a group of tasks.
type Team struct {
	ID, Project string
	// ParentID is the task that made the team, if one did.
	ParentID string
}

// InsertTeam adds a team, unless it exists.
func (tx Tx) InsertTeam(t Team) error {
	return tx.exec(`INSERT INTO teams (id, project, parent_id, created_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`, t.ID, t.Project, t.ParentID, now())
}

// Team returns the team with that id, or [ErrNotFound].
func (r reads) Team(id string) (Team, error) {
	return one(r.pool, func(rows *sql.Rows) (Team, error) {
		var t Team
		err := rows.Scan(&t.ID, &t.Project, &t.ParentID)
		return t, err
	}, `SELECT id, project, parent_id FROM teams WHERE id = ?`, id)
}
