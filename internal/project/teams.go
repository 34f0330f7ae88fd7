package project

import (
	"maps"
	"slices"

	"deputy/internal/config/yamldoc"
	"deputy/profiles"
)

// holdStrategyChecks gives the project's strategies the checks of the user's
// own of that name, or none, and returns the lines that said otherwise.
func (s *sources) holdStrategyChecks() (held []Line) {
	file := *s.file
	file.Values.Strategies = maps.Clone(file.Values.Strategies)
	for _, entry := range s.entries {
		strategy, lower := file.Values.Strategies[entry.Name], s.user.Strategies[entry.Name]
		skips := len(lower.Checks) > 0 && isTrue(strategy.Autonomy.AllowSkipChecks) && !isTrue(lower.Autonomy.AllowSkipChecks)
		if entry.Section != "strategies" || slices.Equal(strategy.Checks, lower.Checks) && !skips {
			continue
		}
		held = append(held, Line{file.Path, entry.Line, entry.Key() + ".checks", yamldoc.Show(strategy.Checks)})
		if strategy.Checks = lower.Checks; skips {
			held = append(held, Line{file.Path, entry.Line, entry.Key() + ".autonomy.allow_skip_checks", "true"})
			strategy.Autonomy.AllowSkipChecks = nil
		}
		file.Values.Strategies[entry.Name] = strategy
	}
	s.file = &file
	return held
}

// teamRolesAreSafe keeps a project from handing a whole position the openings of a role such as pr-finisher.
func (s sources) teamRolesAreSafe(lower map[string][]*profiles.Definition) bool {
	for position, role := range s.file.Values.Teams.Roles {
		own := s.rightsOf(lower[role])
		if position == "finisher" || role == s.user.Teams.Roles[position] {
			continue
		}
		if own.claims || own.Access == profiles.Full || !slices.Equal(own.Allow, s.user.Submit.Allow) {
			return false
		}
	}
	return true
}
