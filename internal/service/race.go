package service

import (
	"fmt"
	"slices"

	"deputy/tasks"
)

// didTheJob reports a completed attempt that can win a race. A writer that changed nothing cannot, whatever the checks say.
func didTheJob(sp spec, a tasks.Attempt) bool {
	return !sp.writes() || mergeOf(sp, a) != tasks.NoChanges
}

// isDecided reports whether a task's race has been won.
func (s *Service) isDecided(id string) bool {
	winner, err := s.DB.Winner(id)
	return err == nil && winner != ""
}

// withoutLosers leaves out the tasks that lost a race to another of them, and says so.
func (s *Service) withoutLosers(ids []string) (kept, notes []string, err error) {
	for _, id := range ids {
		winner, err := s.DB.Winner(id)
		if err != nil {
			return nil, nil, err
		}
		if winner != id && slices.Contains(ids, winner) {
			notes = append(notes, fmt.Sprintf("%s was skipped, since %s won the race", id, winner))
		} else {
			kept = append(kept, id)
		}
	}
	return kept, notes, nil
}
