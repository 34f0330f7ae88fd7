package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"deputy/internal/api"
	"deputy/profiles"
	"deputy/tasks"
)

// steerTeam gives a message to a team's open members, or to those of one position. With none open, it reopens the leading task.
func (s *Service) steerTeam(ctx context.Context, caller api.Caller, in api.SteerRequest) (out api.Steered, err error) {
	if in.TaskID != "" || strings.TrimSpace(in.Message) == "" {
		return out, invalid("with team_id, give message and no task_id")
	}
	team, err := s.visibleTeam(caller, in.TeamID)
	if err = cmp.Or(oneOf("position", in.Position, api.Positions()...), err); err != nil {
		return out, err
	}
	members, err := s.selected(caller, nil, team.ID)
	if err != nil {
		return out, err
	}
	targets, err := addressees(team, members, in)
	if err != nil {
		return out, err
	}
	for _, member := range targets {
		var steered api.Steered
		notes, err := s.blackboardFor(member)
		if err == nil {
			steered, err = s.steer(ctx, caller, api.SteerRequest{TaskID: member.ID, Message: in.Message + notes, Interrupt: in.Interrupt, NoAnswer: in.NoAnswer})
		}
		if errors.Is(err, errRestarting) || err != nil && len(targets) == 1 {
			return out, err
		}
		if err != nil {
			steered = api.Steered{TaskID: member.ID, Error: s.Explain(err)}
		}
		out.Steered = append(out.Steered, steered)
	}
	return out, nil
}

// addressees returns the members that a message to their team is for.
func addressees(team tasks.Team, members []tasks.Task, in api.SteerRequest) ([]tasks.Task, error) {
	for _, id := range in.TaskIDs {
		if indexOf(members, id) < 0 {
			return nil, invalid("%.80q is no member of %s, so nothing was sent; the team's status lists them", id, team.ID)
		}
	}
	lead := indexOf(members, team.LeadID)
	controlled := lead >= 0 && members[lead].AgentKind == profiles.LeadWorker
	members = slices.DeleteFunc(members, func(member tasks.Task) bool {
		return in.Position != "" && member.Position != string(in.Position) || len(in.TaskIDs) > 0 && !slices.Contains(in.TaskIDs, member.ID)
	})
	open := slices.DeleteFunc(slices.Clone(members), func(member tasks.Task) bool { return member.Status.Ended() })
	switch lead = indexOf(members, team.LeadID); {
	case len(open) > 0 && !controlled:
		return open, nil
	case lead >= 0:
		return members[lead : lead+1], nil
	case controlled:
		return nil, api.Errorf(api.InvalidState, "an AgentTeam's members answer to its lead; leave position and task_ids out to tell the lead")
	}
	return nil, api.Errorf(api.InvalidState, "team %s has no such open member; to reopen an ended one, steer it by task_id", team.ID)
}
