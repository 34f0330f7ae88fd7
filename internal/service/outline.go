package service

import (
	"context"
	"slices"

	"deputy/internal/api"
	"deputy/profiles"
	"deputy/tasks"
)

func (s *Service) outline(_ context.Context, caller api.Caller, in api.StatusRequest) (out api.Outline, err error) {
	task, err := s.visible(caller, in.TaskID)
	if err != nil {
		return out, err
	}
	sp, err := s.specOf(task.ID)
	if err != nil {
		return out, err
	}
	brief, err := s.DB.Brief(task.ID)
	if err != nil {
		return out, err
	}
	if out.Objective = brief[:sp.ObjectiveBytes]; task.AgentKind == profiles.Native && sp.Agent != nil {
		out.Provider = sp.Agent.Provider
	}
	children, err := s.DB.List(tasks.Filter{ParentID: task.ID})
	slices.Reverse(children)
	out.Children = idsOf(children)
	return out, err
}
