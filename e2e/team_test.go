package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"deputy/internal/api"
	"deputy/tasks"
)

// teamTools are for a coordinator on the "sh" agent. Each of its turns runs its script from the top.
const teamTools = `exec 2>&1
woken() { case $PROMPT in *"deputy woke you"*) ;; *) return 1; esac; }
news() { printf '%s\n' "$PROMPT" | grep -A1 'deputy woke you' | tail -n 1; }
member() { command=$1; shift; deputy task submit "\$ $command" "$@"; }
`

// teamWorld has the strategy "s" with the given keys, and runs everything on "sh".
func teamWorld(t *testing.T, strategy, more string) *world {
	t.Helper()
	w := newWorld(t)
	w.config("submit: {agent: sh}\nstrategies: {s: {" + strategy + "}}\n" + more)
	return w
}

func (w *world) startTeam(script string) api.TeamStarted {
	w.t.Helper()
	w.write(w.shared+"/lead.sh", teamTools+script)
	return call[api.TeamStarted](w, "team", "start", "s", "$ . $SHARED/lead.sh")
}

// teamEnds waits for a team, which must end in that status.
func (w *world) teamEnds(team api.TeamStarted, status tasks.Status) api.TeamResult {
	w.t.Helper()
	waited := call[api.Waited](w, "team", "wait", team.TeamID)
	result := call[api.TeamResult](w, "team", "result", team.TeamID)
	if !waited.Done || result.Status != status {
		w.t.Fatalf("want %s: %.3000s\n%.9000s", status, asJSON(result), w.run("task", "logs", team.CoordinatorTaskID).stdout)
	}
	equal(w.t, len(waited.Tasks), len(result.Tasks))
	return result
}

func TestATeamsChangesAreCheckedAndAppliedAsOne(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, `checks: ["cat a b c >joined"], autonomy: {require_reviewer: true}`, "limits: {concurrency: 1}")
	team := w.startTeam(`case $PROMPT in
*"since the changes of"*) member 'cat a b c' --position reviewer --wait-ms 99999 | grep -A3 answer: ;;
*"fails on your work"*) member 'echo C >c' --wait-ms 99999 ;;
*"no reviewer has completed"*) member 'cat a b' --role reviewer --wait-ms 99999 ;;
*"deputy woke you"*) news ;;
*) member 'echo A >a'; member 'echo B >b'; touch mine; true ;;
esac`)
	result := w.teamEnds(team, tasks.Completed)
	equal(t, fmt.Sprint(strings.Fields(result.FinalSummary)), "[answer: A B C]")
	equal(t, fmt.Sprint(result.FilesChanged, result.Checks[0].Passed, len(result.Tasks)), "[a b c] true 6")
	contains(t, result.Changes, "apply_changes of "+team.CoordinatorTaskID)
	equal(t, w.git("status", "--porcelain"), "")

	worker := result.Tasks[1].TaskID
	contains(t, w.wait(worker).Result.Changes, "merged into those of "+team.CoordinatorTaskID)
	w.refused([]string{"apply " + team.CoordinatorTaskID}, "task", "apply", worker)
	// With its coordinator gone, a member's new work must not land by itself.
	w.ok("task", "steer", worker, "$ echo late >late")
	contains(t, w.wait(worker).Result.Changes, "waiting")
	w.ok("task", "apply", team.CoordinatorTaskID)
	equal(t, w.git("status", "--porcelain"), "?? a\n?? b\n?? c")
	w.ok("team", "cleanup", team.TeamID, "--force")
	equal(t, len(call[api.Listing](w, "team", "list").Teams), 0)
}

func TestAConflictInATeamIsRedoneThere(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, "", "")
	g, lead := w.gate("g"), w.gate("lead")
	team := w.startTeam(`late=$(member 'echo late >README.md; hold g'); hold lead
member 'echo early >README.md' --wait-ms 99999; echo >$SHARED/g.open; deputy task wait $late
deputy team status $(deputy team list | grep -o 'tm_[0-9a-f]*'); deputy task steer $late '$ echo both >README.md'; deputy task wait $late`)
	g.reached()
	lead.open()
	result := w.teamEnds(team, tasks.Completed)
	contains(t, result.FinalSummary, "conflict: conflict in README.md")
	equal(t, len(result.AttentionItems), 0)
	contains(t, w.ok("task", "diff", team.CoordinatorTaskID), "-hello\n+both")
}

func TestARestingCoordinatorOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, "", "limits: {concurrency: 1}")
	g := w.gate("g")
	team := w.startTeam(`echo >>$SHARED/turns; if woken; then news; else first=$(member 'echo A >a'); member 'hold g; cat a >b; echo second' --depends-on $first; fi`)
	g.reached()
	for _, line := range w.taskProcesses() {
		contains(t, line, "agent.sh")
	}
	equal(t, len(w.taskProcesses()) <= 2, true) // the member, and its sandbox
	w.killDaemon()
	equal(t, call[api.Team](w, "team", "status", team.TeamID).Status, tasks.Running)
	g.reached()
	g.open()
	result := w.teamEnds(team, tasks.Completed)
	contains(t, result.FinalSummary, `"done":true`, "second")
	equal(t, fmt.Sprint(result.FilesChanged, len(w.read(w.shared+"/turns"))), "[a b] 2")
}

func TestAttentionEndsACoordinatorsWait(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, "", "")
	w.gate("never")
	team := w.startTeam(`slow=$(member 'hold never'); team=$(deputy team list | grep -o 'tm_[0-9a-f]*')
for command in 'exit 7' 'kill -9 $$' 'deputy team report blocker no-key; hold never'; do member "$command"; deputy team wait $team --json; done
member 'hold never' --timeout-ms 300; deputy team wait $team --json
asker=$(member 'deputy team report finding seen; deputy task list 2>&1; deputy team report question which?'); deputy team wait $team --json
deputy task steer $asker blue; deputy task wait $asker --json
deputy team cancel $team`)
	result := w.teamEnds(team, tasks.Completed)
	var replies []string
	for line := range strings.Lines(result.FinalSummary) {
		if strings.HasPrefix(line, "{") {
			replies = append(replies, line)
		}
	}
	for i, word := range []string{"agent_failed", "crashed", "no-key", "timed_out\",", "which?"} {
		contains(t, replies[i], `"done":false,"timed_out":false`, word)
	}
	contains(t, replies[5], "blue", "lacks `delegates: true`")
	equal(t, fmt.Sprint(len(result.AttentionItems), len(result.Blackboard)), "3 2")
}

func TestAQuestionWakesARestingCoordinatorAndNotItsCaller(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, "", "limits: {concurrency: 1}")
	team := w.startTeam(`if ! woken; then deputy team report decision tabs; member 'echo "$PROMPT" | grep decision; deputy team report question which?' >$SHARED/id
elif news | grep -q input_required; then deputy task steer $(cat $SHARED/id) blue; else news; fi`)
	contains(t, w.teamEnds(team, tasks.Completed).FinalSummary, "blue", "decision from coordinator: tabs")
}

func TestSlotsAndRulesAreEnforced(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, `recommended_team: {coordinator: {role: planner}, fixer: {position: worker, role: debugger, agent: cat}, reviewer: {}},
  autonomy: {allow_additional_workers: false, allow_parallel_reviewers: false}`, "")
	w.gate("never")
	team := w.startTeam(`deputy task submit x --slot fixr; deputy task submit x --position worker --wait-ms 99999 >/dev/null
member true --role worker --position observer; reviewer=$(member 'hold never' --slot reviewer); member true --slot reviewer; deputy task cancel $reviewer`)
	result := w.teamEnds(team, tasks.Completed)
	contains(t, result.FinalSummary, `did you mean "fixer"`, "allow_additional_workers", "allow_parallel_reviewers")
	equal(t, fmt.Sprintln(team.Role, len(result.Tasks), result.Tasks[1].Role, result.Tasks[1].AgentKind, result.Tasks[2].Role), "planner 3 debugger cat reviewer\n")

	w.config("submit: {agent: sh}\nstrategies: {s: {autonomy: {require_reviewer: true}}}")
	equal(t, w.teamEnds(w.startTeam("echo done"), tasks.Failed).Error.Code, "review_missing")
}

func TestAFinisherPublishesOnlyTheTeamsChanges(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, `checks: ["grep good fix"]`, "")
	remote := w.shared + "/remote.git"
	w.git("init", "-q", "--bare", remote)
	w.git("remote", "add", "origin", remote)
	w.write("README.md", "private edit\n")
	w.write("secret", "private\n")
	team := w.startTeam(`finish() { member 'git branch --show-current; ls; git add -A; git commit -qm more; git push -q origin HEAD' --role pr-finisher --wait-ms 99999; }
member 'echo bad >fix' --wait-ms 99999 >/dev/null; finish; worker=$(member 'echo good >fix'); finish; deputy task wait $worker`)
	result := w.teamEnds(team, tasks.Completed)
	equal(t, fmt.Sprint(result.Tasks[2].Status, result.Tasks[4].Status), "failedcompleted")
	branch := "deputy/" + result.Tasks[4].TaskID
	contains(t, result.FinalSummary, "it did not start, since the check", branch)
	equal(t, w.git("-C", remote, "for-each-ref", "--format=%(refname:short)"), branch)
	equal(t, w.git("diff", "--name-only", "main", "origin/"+branch), "fix")
	equal(t, w.git("rev-list", "--count", "origin/"+branch), "2")
	equal(t, w.git("status", "--porcelain", "--branch"), "## main\n M README.md\n?? secret")
	w.git("branch", "-D", branch) // no worktree holds it
}

func TestEndlessDelegationIsStopped(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, "", "limits: {tasks_per_tree: 4}")
	w.gate("g")
	failure := w.teamEnds(w.startTeam(`while :; do member 'hold g' --role scout; done`), tasks.Failed).Error
	contains(t, asJSON(failure), "limit_exceeded", "limits.tasks_per_tree")
	equal(t, len(w.taskProcesses()), 0)

	g := w.gate("deep")
	team := w.startTeam(`member '. $SHARED/lead.sh' --role coordinator || { setsid sleep 999 & hold deep; }`)
	g.reached()
	w.ok("team", "cancel", team.TeamID)
	w.teamEnds(team, tasks.Cancelled)
	equal(t, len(w.taskProcesses()), 0)
	listed := call[api.Listing](w, "task", "list").Tasks
	equal(t, fmt.Sprint(len(listed), slices.ContainsFunc(listed, func(v api.View) bool { return !v.Status.Ended() })), "7 false")
}

func TestAParentSessionStaysOpenWithNoProcess(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	g := w.gate("g")
	id := w.sh("hold g; echo one >one; echo first", "--role", "parent", "--metadata", `{"run_kind":"parent_session","long_lived":true}`)
	g.reached()
	equal(t, call[api.Waited](w, "task", "wait").Done, true)
	g.open()
	equal(t, w.ends(id, tasks.InputRequired).Result.Summary, "first")
	equal(t, fmt.Sprint(len(w.taskProcesses()), len(call[api.Waited](w, "task", "wait").Tasks)), "0 0")
	w.ok("task", "apply", id)
	w.killDaemon()
	contains(t, w.status(id).WaitingFor, "next message")
	equal(t, w.ok("task", "steer", id, "$ cat one"), "resumed")
	equal(t, w.ends(id, tasks.InputRequired).Result.Summary, "one")
	w.ok("task", "cancel", id)
	equal(t, w.status(id).Status, tasks.Cancelled)
}

func TestHooksGetValuesAsVariablesAndKeepToTheirTimeouts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	told, stuck := w.gate("told"), w.gate("stuck")
	tell := `{command: 'echo "$CUEKIT_EVENT $CUEKIT_STATUS $CUEKIT_STRATEGY $CUEKIT_OBJECTIVE" ''$CUEKIT_EVENT'' >>$SHARED/log; deputy team list >>$SHARED/log; echo 1 >$SHARED/told.reached'}`
	w.write(".cuekit.yaml", fmt.Sprintf(`multiplexer: tmux
submit: {agent: cat}
adapters: {claude-code: {permissions: bypass}}
teams: {roles: {coordinator: planner}}
strategies: {s: {intent: own-intent, checks: ["false"]}}
hooks:
  on_task_start: {command: 'trap "" TERM; setsid sleep 999 & echo $! >$SHARED/stuck.reached; wait', timeout: 1}
  on_task_fail: %[1]s
  on_team_start: %[1]s
  on_team_complete: [%[1]s]
`, tell))
	const objective = `"; touch $SHARED/x; $(touch $SHARED/x)`
	untrusted := call[api.TeamStarted](w, "team", "start", "s", objective)
	contains(t, asJSON(untrusted), `"role":"planner"`, "checks for this strategy will not run")
	w.teamEnds(untrusted, tasks.Completed)
	contains(t, w.ok("team", "result", untrusted.TeamID), "own-intent")
	equal(t, w.read(w.shared+"/log"), "")

	w.ok("trust", "grant")
	equal(t, w.teamEnds(call[api.TeamStarted](w, "team", "start", "s", objective), tasks.Failed).Error.Code, "checks_failed")
	for range 3 {
		told.reached()
	}
	log := w.read(w.shared + "/log")
	contains(t, log, "on_task_fail failed  "+objective+" $CUEKIT_EVENT", "on_team_start  s "+objective, "on_team_complete  s ", untrusted.TeamID)
	equal(t, strings.Count(log, "on_t"), 3)
	equal(t, w.exec("", "test", "-e", w.shared+"/x").code, 1)
	w.awaitGone(stuck.reached())
}

func TestATeamWithoutAStrategy(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, "", "teams: {roles: {reviewer: scout}}")
	g := w.gate("g")
	id := w.ok("team", "create", "--title", "plain")
	equal(t, call[api.Team](w, "team", "status", "--team_id", id).Status, api.TeamEmpty)
	w.ok("team", "report", "decision", "use tabs", "--team-id", id)
	w.refused([]string{"no such open member"}, "team", "steer", id, "x")
	reviewer := w.submit("$ hold g", "--team-id", id, "--position", "reviewer")
	equal(t, w.status(reviewer).Role, "scout")
	g.reached()
	equal(t, w.ok("team", "steer", id, `$ echo "$PROMPT" | tail -n 1`, "--position", "reviewer"), reviewer+" queued")
	g.open()
	contains(t, w.answer(reviewer), "use tabs")
	w.submit("$ deputy task result "+reviewer+"; deputy task submit '$ exit 1' --wait-ms 99999; true", "--team-id", id, "--position", "coordinator", "--role", "scout")
	result := w.teamEnds(api.TeamStarted{TeamID: id}, tasks.Completed)
	contains(t, result.FinalSummary, "use tabs", "team:         "+id)
}

func TestTheTeamToolsOverMCP(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, "", "")
	w.write(w.shared+"/lead.sh", teamTools+`member 'echo A >a' --wait-ms 99999 >/dev/null; echo first`)
	in, replies := w.serving(func(in io.Closer, _ int) error { return in.Close() }, "mcp")
	use := func(tool, arguments string) string {
		fmt.Fprint(in, toolCallLine(1, tool, json.RawMessage(arguments)))
		_, reply := nextToolReply[json.RawMessage](t, replies)
		return string(reply)
	}
	fmt.Fprintln(in, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"0"}}}`)
	nextToolReply[json.RawMessage](t, replies)
	var started api.TeamStarted
	_ = json.Unmarshal([]byte(use("start_team_strategy", `{"strategy":"s","objective":"$ . $SHARED/lead.sh"}`)), &started)
	team := `{"kind":"team","team_id":"` + started.TeamID + `"`
	contains(t, use("wait", team+"}"), `"done":true`, "first")
	contains(t, use("get_status", team+"}"), `"task_counts":{"completed":2}`)
	contains(t, use("steer", strings.Replace(team, "team", "team_position", 1)+`,"message":"x"}`), "needs position")
	// A second round goes on from the first one's changes.
	contains(t, use("steer", team+`,"message":"$ deputy task submit '$ cp a b' --wait-ms 99999"}`), started.CoordinatorTaskID, "resumed")
	contains(t, use("wait", team+"}"), `"files_changed":["a","b"]`)
	contains(t, use("list", `{"kind":"teams"}`), started.TeamID)
	contains(t, use("cleanup", team+`,"force":true}`), `"deleted":3`)
}

func TestABadStartLeavesNoTeam(t *testing.T) {
	t.Parallel()
	w := teamWorld(t, "recommended_team: {w: {role: nobody}}", "")
	w.refused([]string{`"bugfx"`, "bugfix, feature, research, review, s"}, "team", "start", "bugfx", "x")
	w.refused([]string{"objective is empty"}, "team", "start", "review", " ")
	w.refused([]string{"slot w", "nobody"}, "team", "start", "s", "x")
	w.refused([]string{"nowhere"}, "team", "start", "review", "x", "--coordinator_agent_kind", "nowhere")
	w.refused([]string{"no budget can be kept"}, "team", "start", "review", "x", "--budget", `{"max_tokens":5}`)
	w.refused([]string{"no team"}, "team", "result", "tm_0")
	w.refused([]string{"slot is for"}, "task", "submit", "x", "--slot", "worker")
	contains(t, w.ok("strategy", "list"), "bugfix", "research")
	contains(t, w.ok("strategy", "show", "review"), "second_reviewer")
	w.write(".cuekit.yaml", "strategies:\n  s:\n    recommended_team:\n      w: {position: wroker}\n")
	w.refused([]string{".cuekit.yaml:4", "worker"}, "team", "start", "s", "x")
	equal(t, len(call[api.Listing](w, "team", "list").Teams), 0)
}
