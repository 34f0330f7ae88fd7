package service

import (
	"encoding/json"

	"deputy/tasks"
)

// marksSession reports the metadata of a parent session, which stays open between its turns.
func marksSession(metadata []byte) bool {
	var said struct {
		RunKind   string `json:"run_kind"`
		LongLived bool   `json:"long_lived"`
	}
	return json.Unmarshal(metadata, &said) == nil && said.RunKind == "parent_session" && said.LongLived
}

func (sp spec) longLived() bool { return marksSession(sp.Metadata) }

// neverCompletes reports a parent session, on which a dependant would wait for ever.
func neverCompletes(tx tasks.Tx, id string) bool {
	task, err := tx.Glance(id)
	return err == nil && marksSession(task.Metadata)
}

// orIdle keeps a parent session open where another task would complete.
func (sp spec) orIdle(move tasks.Move) tasks.Move {
	if move.To == tasks.Completed && sp.longLived() {
		return tasks.Move{To: tasks.InputRequired, Answered: true}
	}
	return move
}
