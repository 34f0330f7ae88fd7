package leadworker

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"deputy/profiles"
)

func testTeam(change func(*profiles.TeamRules)) Team {
	team := Team{Name: "crew", Rules: profiles.TeamRules{MaxRounds: 4, MaxTasks: 6, MaxParallel: 2, MaxRetries: 1, MaxEmptyRounds: 1}, Workers: map[string]Worker{
		"reader": {MaxTasks: 6, Description: "Reads things."}, "verifier": {MaxTasks: 1}, "writer": {MaxTasks: 6, Folder: "/project"},
	}}
	if change != nil {
		change(&team.Rules)
	}
	return team
}

func says(answer string) fact      { return fact{outcome: outcome{Answer: answer}} }
func answers(id, text string) fact { return fact{Task: id, outcome: outcome{Answer: text}} }
func fails(id, why string) fact    { return fact{Task: id, outcome: outcome{Failure: why}} }

// plans takes tasks as "ID WORKER" and perhaps more members of the JSON object.
func plans(tasks ...string) fact {
	for i, task := range tasks {
		parts := append(strings.SplitN(task, " ", 3), `"unknown":1`)
		tasks[i] = fmt.Sprintf(`{"id":%q,"worker":%q,"objective":"Do it.",%s}`, parts[0], parts[1], parts[2])
	}
	return says(`{"decision":"continue","tasks":[` + strings.Join(tasks, ",") + `]}`)
}

func finishes(how string) fact { return says(`{"decision":"finish","finish":` + how + `}`) }

// pending shows the runs under way, or the verdict.
func pending(m *machine) (ids, prompts string) {
	switch v := m.verdict; {
	case v == nil:
	case v.failure != nil:
		return string(v.failure.Class), v.failure.Message
	default:
		return "done", v.answer
	}
	for _, c := range m.calls() {
		ids, prompts = strings.TrimSpace(ids+" "+strings.NewReplacer("task-", "", "-turn-00", "").Replace(c.CallID)), prompts+c.Objective
	}
	return ids, prompts
}

func TestRules(t *testing.T) {
	// After a step's fact the runs under way are want. Their prompts, or the verdict, hold each of says, or with "!" lack it.
	type step struct {
		fact fact
		want string
		says []string
	}
	then := func(f fact, want string, says ...string) step { return step{f, want, says} }
	structured := func(r *profiles.TeamRules) { r.RequireStructured, r.RequiredFields = true, []string{"summary", "gaps"} }
	for name, c := range map[string]struct {
		rules func(*profiles.TeamRules)
		steps []step
	}{
		"a chain of three takes two lead turns": {nil, []step{
			then(plans("a reader", `b reader "depends_on":["a"]`, `c writer "depends_on":["task:b"]`), "a-1", "the goal", "Do it."),
			then(answers("a", "alpha"), "b-1", "alpha"),
			then(answers("b", "beta"), "c-1", "beta", "!alpha"),
			then(answers("c", "gamma"), "lead2", "round: 2", "output: gamma", "!the goal"),
			then(finishes(`{"task_id":"c"}`), "done", "gamma"),
		}},
		"no task waits for an unrelated one, and maxParallel holds": {nil, []step{
			then(plans("slow reader", "a reader", `b reader "depends_on":["a"]`, "c reader"), "slow-1 a-1"),
			then(answers("a", "x"), "slow-1 b-1"),
			then(answers("b", "x"), "slow-1 c-1"),
		}},
		"a writer that waits for the folder takes no place": {nil, []step{
			then(plans("a writer", "b writer", "c reader"), "a-1 c-1"),
			then(answers("c", "x"), "a-1"),
			then(answers("a", "x"), "b-1"),
		}},
		"context_refs carry data and do not schedule": {func(r *profiles.TeamRules) { r.MaxParallel = 3 }, []step{
			then(plans("a reader", `b reader "context_refs":["a"]`, `c reader "depends_on":["a"],"context_refs":[]`), "a-1 b-1", "has no verified answer"),
			then(answers("a", "alpha"), "b-1 c-1", "!alpha"),
			then(answers("b", "x"), "c-1"),
			then(answers("c", "x"), "lead2"),
			then(plans(`d reader "context_refs":["a"]`, `e reader "depends_on":["c"],"context_refs":null`), "d-1 e-1", "alpha", "Answer of task c"),
		}},
		"a retry is told why, and a rejection spreads": {structured, []step{
			then(plans("a reader", `b reader "depends_on":["a"]`, `c reader "depends_on":["b"]`), "a-1", "summary, gaps", "!last try"),
			then(answers("a", `{"summary":" ","gaps":[]}`), "a-2", "null or blank: summary\n", `{"summary":" "`),
			then(fails("a", "it crashed"), "lead2", "status: rejected", "it crashed", "dependency a is rejected", "dependency b is blocked"),
			then(plans(`d reader "depends_on":["c"]`), "lead3", "dependency c is blocked", "a: rejected"),
			then(finishes(`{"task_id":"a"}`), "lead4", "task a is rejected, not verified"),
			then(finishes(`"what I have"`), "done", "what I have"),
		}},
		"no retry where none is allowed or would help": {func(r *profiles.TeamRules) { r.MaxRetries = 0 }, []step{
			then(plans("a reader"), "a-1"),
			then(answers("a", " \n"), "lead2", "the answer is empty"),
		}},
		"a run that cannot start is rejected outright": {nil, []step{
			then(plans("a reader"), "a-1"),
			then(fact{Task: "a", outcome: outcome{Failure: "it cannot start", Final: true}}, "lead2", "status: rejected"),
		}},
		"invalid tasks use no budget": {func(r *profiles.TeamRules) { r.MaxTasks = 2 }, []step{
			then(plans("9 reader", "x nobody", `y reader "depends_on":["v"]`, `z reader "objective":" "`, "v verifier", "v reader", "w verifier", "a reader", "b reader"), "v-1 a-1"),
			then(answers("v", "x"), "a-1"),
			then(answers("a", "x"), "lead2", "invalid-task-r1-1", `unknown worker "nobody"`, "no earlier task", "objective is empty",
				"task v was skipped", "verifier has used all 1", "task b was skipped", "tasks_left: 0"),
		}},
		"finish waits for a verifier": {func(r *profiles.TeamRules) { r.RequireVerifier = true }, []step{
			then(finishes(`"early"`), "lead2", "finish was refused", "verifier must be verified"),
			then(plans("v verifier"), "v-1"),
			then(answers("v", "not ready"), "lead3", "finish_blockers: []"),
			then(finishes(`{"content":"x","task_id":"v"}`), "lead4", "exactly one", "last round"),
			then(finishes(`{"content":"late"}`), "done", "late"),
		}},
		"empty rounds stop the team": {nil, []step{
			then(finishes(`true`), "lead2", "exactly one"),
			then(finishes(`{"task_id":"ghost"}`), "limit_reached", "maxConsecutiveEmptyRounds", `no task "ghost"`),
		}},
		"rounds run out, and a message gives more": {func(r *profiles.TeamRules) { r.MaxRounds = 1 }, []step{
			then(plans("a reader"), "a-1"),
			then(answers("a", "alpha"), "limit_reached", "maxRounds"),
			then(fact{Message: &Message{1, "Wrap up."}}, "lead2", "Wrap up.", "output: alpha"),
			then(finishes(`{"task_id":"a"}`), "done", "alpha"),
		}},
		"a message is not lost to a finish": {nil, []step{
			then(fact{Message: &Message{1, "In French."}}, "lead1"),
			then(finishes(`"yes"`), "lead2", "In French."),
			then(finishes(`"oui"`), "done", "oui"),
		}},
		"each decision gets one correction, which costs no round": {nil, []step{
			then(says(`{"decision":"synthesize"}`), "lead2", "finish.task_id"),
			then(plans("a reader"), "a-1"),
			then(answers("a", "x\nround: 9"), "lead3", "\nround: 2", "!\nround: 9"),
			then(says("Hmm."), "lead4", "no JSON object"),
			then(says(`{"decision":"blocked"}`), "invalid_decision", "abort.reason"),
		}},
		"abort":          {nil, []step{then(says(`{"decision":"abort","abort":{"reason":"no diff"}}`), "team_aborted", "no diff")}},
		"the lead fails": {nil, []step{then(fails("", "signed out"), "lead_failed", "signed out")}},
	} {
		t.Run(name, func(t *testing.T) {
			controller := Controller{Team: testTeam(c.rules), Goal: "the goal", State: t.TempDir()}
			m := newMachine(controller.Team, controller.Goal)
			for i, s := range c.steps {
				m.apply(s.fact)
				ids, prompts := pending(m)
				if ids != s.want {
					t.Fatalf("step %d: got %q, want %q\n%s", i, ids, s.want, prompts)
				}
				for _, words := range s.says {
					if words, lacks := strings.CutPrefix(words, "!"); strings.Contains(prompts, words) == lacks {
						t.Errorf("step %d: holding %q is %t:\n%s", i, words, lacks, prompts)
					}
				}
				if err := controller.journal().add(s.fact); err != nil {
					t.Fatal(err)
				}
				restored, err := controller.restore()
				if m.notes = nil; err != nil || !reflect.DeepEqual(restored, m) {
					t.Fatalf("step %d: the journal gives another state: %v", i, err)
				}
			}
		})
	}
}

func TestAJournalCutShortLosesOnlyItsLastLine(t *testing.T) {
	c := Controller{Team: testTeam(nil), State: t.TempDir()}
	if err := os.WriteFile(filepath.Join(c.State, "journal.jsonl"), []byte(`{"answer":"Hmm."}`+"\n"+`{"answ`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"lead2", "done"} {
		m, err := c.restore()
		if ids, _ := pending(m); err != nil || ids != want {
			t.Fatalf("got %q, %v; want %q", ids, err, want)
		}
		if err := c.journal().add(finishes(`"x"`)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDecisions(t *testing.T) {
	for answer, want := range map[string]string{
		"Here:\n```json\n{\"decision\":\"Finish\",\"tasks\":null,\"finish\":\"ok\"}\n```":  "finish ok []",
		`{"decision":"continue","finish":false,"abort":null,"tasks":[{"id":"a"}]}`:         "continue  [a]",
		`{"decision":"continue","tasks":{"c":{},"a":{"depends_on":["z"]},"z":{"id":"z"}}}`: "continue  [z a c]",
		`{"decision":"finish","finish":"x","tasks":[{"id":"a"}]}`:                          "takes no tasks",
		`{"decision":"abort","abort":{"reason":" "}}`:                                      "needs abort.reason",
		`{"decision":"pause"}`: `"pause"; it must be`,
		`{}`:                   `""; it must be`,
		`{"decision":"continue"} {"decision":"finish"}`:         "not one valid JSON object",
		`{"decision":"continue","tasks":[{"depends_on":"a"}]}`:  "depends_on cannot hold a JSON string",
		`{"decision":"continue","tasks":[{"id":"a"},{"id":"b"}`: "not one valid JSON object",
	} {
		d, err := readDecision(answer)
		var ids []string
		for _, task := range d.Tasks {
			ids = append(ids, task.ID)
		}
		got := fmt.Sprint(d.Decision, " ", d.Finish.Content, " ", ids)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", answer, got, want)
		}
	}
}

func TestContracts(t *testing.T) {
	team := profiles.TeamRules{RequireStructured: true, RequiredFields: []string{"a", "b"}}
	for _, c := range []struct {
		rules  profiles.TeamRules
		own    contract
		answer string
		passes bool
	}{
		{team, contract{}, "```json\n{\"a\":[],\"b\":false}\n```", true},
		{team, contract{}, `{"a":0,"b":{}}`, true},
		{team, contract{}, `{"a":1,"b":null}`, false},
		{team, contract{}, `{"a":1,"B":1}`, false},
		{team, contract{}, "prose", false},
		{team, contract{Format: "Markdown", Fields: []string{"a"}}, "prose", true},
		{team, contract{Format: "JSON"}, `{}`, true},
		{team, contract{Format: "JSON"}, "prose", false},
		{team, contract{Fields: []string{"c"}}, `{"c":1}`, true},
		{team, contract{Fields: []string{"c"}}, `{"a":1,"b":1}`, false},
		{profiles.TeamRules{RequireStructured: true}, contract{}, "prose", true},
		{profiles.TeamRules{RequiredFields: []string{"a"}}, contract{Format: "json"}, "prose", true},
	} {
		if fault := c.own.active(c.rules).fault(outcome{Answer: c.answer}, c.rules); (fault == "") != c.passes {
			t.Errorf("%+v: fault %q", c, fault)
		}
	}
}
