package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"deputy/internal/api"
	"deputy/tasks"
)

// strategyTeam has a coordinator start n writers, whose changes are merged into its worktree.
func strategyTeam(t *trial, _ *rand.Rand, n int) []step {
	w := t.newWorld("submit: {agent: sh}\nstrategies: {spread: {intent: Spread the work}}")
	c := w.serve(stdio)
	script := fmt.Sprintf(`$ test -e file1 || { for i in $(seq %d); do '%s' task submit "\$ echo $i >file$i"; done; '%[2]s' task wait; }`, n, t.deputy)
	var team api.TeamRequest
	return []step{
		{"start to result", withInput, whole(func() {
			started := decode[api.TeamStarted](c.call("start_team_strategy", api.TeamStart{Strategy: "spread", Objective: script}).text)
			view := await(c, started.CoordinatorTaskID)
			answerOf(view)
			expectFiles(view, n)
			team.TeamID = started.TeamID
		})},
		{"get_team_result", withInput, func() time.Duration { return c.call("get_team_result", team).took }},
	}
}

// agentTeam has a mock lead give out n tasks, and then finish.
func agentTeam(t *trial, random *rand.Rand, n int) []step {
	var given []string
	for i := range n {
		given = append(given, fmt.Sprintf(`{"id":"task%d","worker":"hand","objective":%q}`, i, sentence(random, 30)))
	}
	w := t.newWorld(fmt.Sprintf("providers: {default: {type: mock, model: m, script: ~/lead.json}}\nlimits: {tasks_per_tree: %d}", 2*n+10))
	w.write(filepath.Join(w.home.User, "lead.json"), fmt.Sprintf(`[{"replies":[{"text":%q},{"text":%q}]}]`,
		`{"decision":"continue","tasks":[`+strings.Join(given, ",")+`]}`, fmt.Sprintf(`{"decision":"finish","finish":{"task_id":"task%d"}}`, n-1)))
	w.write(".deputy/agents/crew.team.yaml", fmt.Sprintf(`apiVersion: jeju/v1alpha1
kind: AgentTeam
metadata: {name: crew}
lead: {agent: planner, agentKind: native}
workers: {hand: {agent: scout, agentKind: instant}}
runtime: {maxTasks: %d}
`, n))
	return []step{{"team run", withInput, w.running("done", "team", "run", "crew", "Look into it.")}}
}

func batchOfTasks(t *trial, random *rand.Rand, n int) []step {
	c, batch := t.newWorld("").serve(stdio), batchOf(n, false, func(int) api.Task { return readerOf(random) })
	return []step{
		{"accepted", withInput, func() time.Duration {
			_, accepted := runBatch(c, batch)
			return accepted
		}},
		{"all results read", withInput, whole(func() { runBatch(c, batch) })},
	}
}

func chainOfReaders(t *trial, random *rand.Rand, n int) []step {
	c, chain := t.newWorld("").serve(stdio), batchOf(n, true, func(int) api.Task { return readerOf(random) })
	return []step{{"all results read", withInput, whole(func() { runBatch(c, chain) })}}
}

func readerOf(random *rand.Rand) api.Task {
	task := instantTask()
	task.Objective = sentence(random, 50)
	return task
}

// batchOf returns n tasks. If chained, each depends on the one before.
func batchOf(n int, chained bool, task func(i int) api.Task) (batch api.Batch) {
	for i := range n {
		next := api.BatchTask{Task: task(i), Key: strconv.Itoa(i)}
		if chained && i > 0 {
			next.DependsOn = []string{strconv.Itoa(i - 1)}
		}
		batch.Tasks = append(batch.Tasks, next)
	}
	return batch
}

// runBatch reads every task's result, and returns their ids and how long they took to be accepted.
func runBatch(c *client, batch api.Batch) (ids []string, accepted time.Duration) {
	r := c.call("submit_team_tasks", batch)
	submitted := decode[api.BatchSubmitted](r.text)
	expect(len(submitted.Accepted) == len(batch.Tasks), "not all were accepted: %.500s", must(json.Marshal(submitted.Rejected)))
	for _, task := range submitted.Accepted {
		ids = append(ids, task.TaskID)
	}
	for completed := map[string]bool{}; len(completed) < len(ids); {
		for _, view := range decode[api.Waited](c.call("wait", api.WaitRequest{TeamID: submitted.TeamID}).text).Tasks {
			expect(!view.Status.Ended() || view.Status == tasks.Completed, "task %s is %s: %v", view.TaskID, view.Status, view.Error)
			if view.Result != nil {
				completed[view.TaskID] = true
			}
		}
	}
	return ids, r.took
}
