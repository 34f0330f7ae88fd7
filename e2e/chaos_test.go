package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"deputy/internal/api"
	"deputy/profiles"
	"deputy/tasks"
)

var (
	chaosTasks = flag.Int("chaos.tasks", 96, "how many tasks the chaos test submits")
	chaosSeed  = flag.Uint64("chaos.seed", 1, "the seed of the random tests")
)

// front is a host's stdio server, which the host starts again when it dies.
type front struct {
	w       *world
	mu      sync.Mutex
	cmd     *exec.Cmd
	in      io.WriteCloser
	replies *json.Decoder
}

func (w *world) front() *front {
	f := &front{w: w}
	f.start()
	w.t.Cleanup(f.stop)
	return f
}

func (f *front) start() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cmd = exec.Command(f.w.binary, "mcp", "--max-wait", patience.String())
	f.cmd.Dir, f.cmd.Env = f.w.dir, f.w.env
	in, inErr := f.cmd.StdinPipe()
	out, outErr := f.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, f.cmd.Start()); err != nil {
		panic(err)
	}
	f.in, f.replies = in, json.NewDecoder(out)
}

func (f *front) kill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.cmd.Process.Kill()
}

func (f *front) stop() {
	f.kill()
	_ = f.cmd.Wait()
}

// tool calls a tool, again on a new front if this one dies.
func tool[T any](f *front, name string, arguments any) (out T, failure *api.Error) {
	for {
		var reply struct {
			Result struct {
				IsError bool
				Content []struct{ Text string }
			}
		}
		_, _ = io.WriteString(f.in, toolCallLine(1, name, arguments))
		if f.replies.Decode(&reply) != nil {
			f.stop()
			f.start()
			continue
		}
		var failed api.Failure
		var into any = &out
		if reply.Result.IsError {
			into = &failed
		}
		if err := json.Unmarshal([]byte(reply.Result.Content[0].Text), into); err != nil {
			return out, api.AsError(err)
		}
		// A call gives up on a daemon that dies a dozen times in quick succession.
		if failed.Error == nil || !strings.Contains(failed.Error.Message, "keeps going away") {
			return out, failed.Error
		}
	}
}

func mustTool[T any](f *front, name string, arguments any) T {
	out, failure := tool[T](f, name, arguments)
	if failure != nil {
		f.w.t.Errorf("%s %s: %v", name, asJSON(arguments), failure)
	}
	return out
}

// statusesOf returns every status that a task has had, and fails the test on a step that the documented state machine lacks.
func statusesOf(f *front, id string) (statuses []string) {
	const endings = "completed failed cancelled timed_out"
	legal := map[string]string{"queued": "running failed blocked cancelled", "running": "queued input_required " + endings, "input_required": "queued running " + endings}
	statuses = []string{"queued"}
	for page := (api.Listing{HasMore: true}); page.HasMore; {
		page = mustTool[api.Listing](f, "list", api.ListRequest{Kind: api.ListEvents, TaskID: id, Cursor: page.NextCursor})
		for _, event := range page.Events {
			if event.Kind != tasks.EventStatus {
				continue
			}
			next, open := legal[statuses[len(statuses)-1]]
			if statuses = append(statuses, event.Text); open && !slices.Contains(strings.Fields(next), event.Text) || !open && event.Text != "queued" {
				f.w.t.Errorf("%s took an illegal step: %v", id, statuses)
			}
		}
	}
	return statuses
}

// chaosTask is one task of the chaos test. Each run of it leaves a line with its pid, and answers with that.
type chaosTask struct {
	key, id string
	inPlace bool
	writes  bool
	// seen is the view and the runs when a client first saw that it had ended.
	seen     api.View
	runsSeen string
}

func (c *chaosTask) request(random *rand.Rand) api.SubmitRequest {
	task := api.Task{AgentKind: "sh", IdempotencyKey: c.key, Settings: profiles.Settings{Access: profiles.ReadOnly}}
	work := "sleep 600 & "
	if roll := random.IntN(12); roll < 3 {
		c.writes, c.inPlace = true, roll == 0
		task.Access, task.Apply, work = profiles.Workspace, new(true), work+"echo "+c.key+" >> "+c.key+".txt; "
		if c.inPlace {
			task.Isolation = profiles.InPlace
		}
	}
	task.Objective = fmt.Sprintf("$ echo $$ >> $SHARED/%s; %ssleep 0.0%d; echo $$", c.key, work, random.IntN(10))
	return api.SubmitRequest{Task: task}
}

func TestChaos(t *testing.T) {
	t.Parallel()
	const clients, atOnce = 8, 3
	w := newWorld(t)
	w.config("limits: {retries: 50}")
	runsOf := func(c *chaosTask) string { return w.read(filepath.Join(w.shared, c.key)) }
	all := make([]*chaosTask, *chaosTasks)
	fronts := make([]*front, clients)
	progress := make(chan struct{}, 2*len(all))
	var working sync.WaitGroup
	for client := range fronts {
		f := w.front()
		fronts[client] = f
		working.Go(func() {
			random := rand.New(rand.NewPCG(*chaosSeed, uint64(client)))
			var open []*chaosTask
			for i := client; i < len(all) || len(open) > 0; i += clients {
				if i < len(all) {
					all[i] = &chaosTask{key: fmt.Sprint("task", i)}
					all[i].id = mustTool[api.Submitted](f, "submit_task", all[i].request(random)).TaskID
					open = append(open, all[i])
				}
				if len(open) == atOnce || i >= len(all) {
					if waited := mustTool[api.Waited](f, "wait", api.WaitRequest{TaskIDs: []string{open[0].id}}); waited.Done {
						open[0].seen, open[0].runsSeen = waited.Tasks[0], runsOf(open[0])
					}
					open = open[1:]
					progress <- struct{}{}
				}
			}
		})
	}
	go func() { working.Wait(); close(progress) }()

	random, kills := rand.New(rand.NewPCG(*chaosSeed, clients)), map[string]int{}
	for range progress {
		switch roll := random.IntN(16); roll {
		case 0:
			if pid := w.daemonPID(); pid > 0 && syscall.Kill(pid, syscall.SIGKILL) == nil {
				kills["daemon"]++
			}
		case 1, 2:
			fronts[random.IntN(clients)].kill()
			kills["front"]++
		case 3, 4:
			for pid, command := range w.taskProcesses() {
				// Killing one of its subshells instead would only empty its prompt, and it would truly succeed.
				if group, _ := syscall.Getpgid(pid); group == pid && strings.Contains(command, "agent.sh") && syscall.Kill(pid, syscall.SIGKILL) == nil {
					kills["child"]++
					break
				}
			}
		}
	}

	f, ends := w.front(), map[string]int{}
	for _, c := range all {
		view := mustTool[api.Waited](f, "wait", api.WaitRequest{TaskIDs: []string{c.id}}).Tasks[0]
		runs, statuses := strings.Fields(runsOf(c)), statusesOf(f, c.id)
		ends[fmt.Sprint(view.Status, " after ", min(len(runs), 3), " runs")]++
		var problem string
		switch file := w.read(c.key + ".txt"); {
		case asJSON(view) != asJSON(c.seen) || runsOf(c) != c.runsSeen || slices.Index(statuses, string(view.Status)) != len(statuses)-1:
			problem = "it changed after it had ended"
		case c.inPlace && len(runs) > 1:
			problem = "a writer in place ran twice"
		case view.Status != tasks.Completed && (view.Error == nil || view.Error.Code != "crashed" && view.Error.Code != "interrupted"):
			problem = "no kill explains its end"
		case view.Status == tasks.Completed && (len(runs) == 0 || view.Result.Summary != runs[len(runs)-1]):
			problem = "its answer is not its last run's"
		case view.Status == tasks.Completed && c.writes && file != c.key+"\n", view.Status != tasks.Completed && !c.inPlace && file != "":
			problem = fmt.Sprintf("its file holds %q", file)
		}
		if problem != "" {
			t.Errorf("%s: %s: runs %v, statuses %v, %s", c.key, problem, runs, statuses, asJSON(view))
		}
	}
	stored := 0
	for page := (api.Listing{HasMore: true}); page.HasMore; stored += len(page.Tasks) {
		page = mustTool[api.Listing](f, "list", api.ListRequest{Limit: 1000, Cursor: page.NextCursor})
	}
	equal(t, stored, len(all))
	equal(t, len(w.taskProcesses()), 0)
	t.Logf("kills: %v; ends: %v", kills, ends)
	if kills["daemon"] == 0 || kills["front"] == 0 {
		t.Error("too few tasks for this seed to kill each kind of process")
	}
}

func TestConcurrentCancelSteerTimeoutAndCompletionKeepToTheStateMachine(t *testing.T) {
	t.Parallel()
	const taskCount, clients, steps = 6, 4, 60
	w := newWorld(t)
	w.config("  noter: {protocol: command, command: [sh, -c, 'cat >> $SHARED/$DEPUTY_TASK_ID; sleep 0.03'], state: [" + w.shared + "]}\nlimits: {concurrency: 4}")
	var ids []string
	for i := range taskCount {
		ids = append(ids, w.submit("begin", "--agent-kind", "noter", "--access", "read-only", "--timeout-ms", asJSON([]int{0, 45, 0, 10}[i%4])))
	}
	var accepted sync.Map
	var working sync.WaitGroup
	for client := range clients {
		f, random := w.front(), rand.New(rand.NewPCG(*chaosSeed, uint64(client)))
		working.Go(func() {
			for step := range steps {
				id, message := ids[random.IntN(taskCount)], fmt.Sprintf("<%d.%d>", client, step)
				switch roll := random.IntN(6); roll {
				case 0:
					if status := mustTool[api.Cancelled](f, "cancel_tasks", api.CancelRequest{TaskIDs: []string{id}}).Tasks[0].Status; !status.Ended() {
						t.Errorf("%s is %s after its cancel", id, status)
					}
				case 1, 2:
					mustTool[api.Waited](f, "wait", api.WaitRequest{TaskIDs: []string{id}, TimeoutMS: new(int64(50))})
				default:
					if _, failure := tool[api.Steered](f, "steer", api.SteerRequest{TaskID: id, Message: message, Interrupt: roll == 3}); failure == nil {
						accepted.Store(message, id)
					} else if failure.Code != api.InvalidState {
						t.Error(failure)
					}
				}
			}
		})
	}
	working.Wait()

	f, reached := w.front(), map[string]bool{}
	for i, id := range ids {
		// A cancel or a timeout leaves messages for the next run, so a task with no timeout is given one.
		if w.wait(id).Status != tasks.Completed && i%2 == 0 {
			w.steer(id, "once more")
		}
		completed := w.wait(id).Status == tasks.Completed
		for _, status := range statusesOf(f, id) {
			reached[status] = true
		}
		told := w.read(filepath.Join(w.shared, id))
		accepted.Range(func(message, to any) bool {
			if to == id && completed && !strings.Contains(told, message.(string)) {
				t.Errorf("%s completed without being told %s", id, message)
			}
			return true
		})
	}
	equal(t, reached["completed"] && reached["cancelled"] && reached["timed_out"], true)
}
