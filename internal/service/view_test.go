package service

import (
	"testing"

	"deputy/internal/api"
	"deputy/runner"
	"deputy/tasks"
)

func TestAViewsStatusAgreesWithItsRequestsWhenTheRowIsStale(t *testing.T) {
	l := &live{Task: tasks.Task{ID: "t_1"}, run: &run{}}
	asked := []*request{{id: "r_1", task: l, action: runner.Action{Kind: runner.ActionQuestion}}}
	for _, c := range []struct {
		row, want tasks.Status
		requests  []*request
	}{
		{tasks.Queued, tasks.InputRequired, asked},
		{tasks.Running, tasks.InputRequired, asked},
		{tasks.InputRequired, tasks.Running, nil},
	} {
		s := &Service{open: map[string]*live{l.ID: l}, requests: c.requests}
		view, err := s.view(api.Caller{}, tasks.Task{ID: l.ID, Status: c.row}, 0)
		if err != nil || view.Status != c.want || len(view.Requests) != len(c.requests) {
			t.Errorf("a row that says %s gives %+v, %v; want %s", c.row, view, err, c.want)
		}
	}
}
