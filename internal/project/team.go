package project

import (
	"slices"

	"deputy/profiles"
)

// holdTeam returns the lines of a team and of its members' files that need trust. With any, the team is refused whole.
func (s sources) holdTeam(team *profiles.Definition) []Line {
	held, lower := s.heldClaims(team), indexByID(s.lower())
	for _, member := range team.Members {
		for _, line := range s.holdRole(&member, lower[member.ID]) {
			if !slices.Contains(held, line) {
				held = append(held, line)
			}
		}
	}
	if len(held) > 0 {
		team.Problems = waiting(team.ID, held, "the user can review and allow it with `deputy trust`")
	}
	return held
}
