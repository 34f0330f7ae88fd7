package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"deputy/internal/api"
	"deputy/internal/suggest"
	"deputy/internal/text"
	"deputy/profiles"
	"deputy/runner"
	"deputy/tasks"
)

func (a *app) runCommand() *cobra.Command {
	var task api.Task
	var from, output string
	var runs *runsDir
	cmd := &cobra.Command{
		Use:   "run [ROLE] PROMPT",
		Short: "Run one task here, with progress on stderr and the answer on stdout",
		Long: "Run one task in this folder, with progress on stderr and the answer on stdout.\nPROMPT - reads standard input. Ctrl-C cancels the task.\n" +
			"ROLE is an id, the path of a role or a manifest, or a package ref. A path or a remote ref is your consent to all that it does.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if output != "live" && output != "final" {
				return usageError("%s", suggest.Unknown("--output", output, []string{"live", "final"}))
			}
			if err := a.readRunArguments(cmd.Context(), &task, args, from); err != nil {
				return err
			}
			if err := a.fetchRole(cmd.Context(), &task); err != nil {
				return err
			}
			if task.Isolation == "" {
				task.Isolation = cmp.Or(a.roleOf(task).RequiredIsolation(), profiles.InPlace)
			}
			if err := runs.open(); err != nil {
				return err
			}
			return a.runInForeground(cmd.Context(), task, output == "live", runs, nil)
		},
	}
	a.taskFlags(cmd.Flags(), &task)
	cmd.Flags().StringVar(&task.Cwd, "workspace", "", "the same as --cwd; it replaces a manifest's workspace.path")
	cmd.Flags().StringVar(&from, "from", "", "add to the prompt the text of a file, stdin or clipboard")
	cmd.Flags().StringVar(&output, "output", "live", "live shows progress; final does not")
	runs = runsDirFlag(cmd.Flags())
	return cmd
}

// runInForeground runs a task to its end. footer, if set, is told the usage, which is then left out of the result's lines.
func (a *app) runInForeground(ctx context.Context, task api.Task, live bool, runs *runsDir, footer func(*api.Usage)) error {
	// The handler is there before the task, so that no interrupt can leave it running.
	following, unhook := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer unhook()
	submitted, err := api.Submit.Call(ctx, a.client, a.caller, task)
	if err != nil {
		return err
	}
	id := submitted.TaskID
	a.warn(submitted.Warnings)
	a.tell("%s: %s on %s, %s", id, cmp.Or(submitted.Role, "task"), submitted.AgentKind, submitted.Access)
	if submitted.WaitingFor != "" {
		a.tell("waiting for %s", submitted.WaitingFor)
	}

	err = a.followLive(following, id, live)
	if following.Err() != nil {
		unhook()
		_, err = api.Cancel.Call(ctx, a.client, a.caller, api.CancelRequest{TaskIDs: []string{id}})
	}
	if err != nil {
		return err
	}
	waited, err := api.Wait.Call(ctx, a.client, a.caller, api.WaitRequest{TaskIDs: []string{id}})
	if err != nil {
		return err
	}
	view := waited.Tasks[0]
	if a.json {
		submitted.View = view
		err = a.printJSON(submitted)
	} else {
		if footer != nil && view.Result != nil {
			defer footer(view.Result.Usage)
			view.Result.Usage = nil
		}
		err = a.printResult(ctx, id, view.Result, view.Error)
	}
	if !a.recordRun(ctx, runs, id) {
		return cmp.Or(err, error(exitStatus(exitFailed)))
	}
	if view.Status == tasks.InputRequired && view.Result != nil {
		a.tell("%s stays open; steer or cancel it", id)
		return err
	}
	return cmp.Or(err, statusOf(view.Status))
}

// followLive gets a task's requests answered and, if live, shows its progress, until it ends.
func (a *app) followLive(ctx context.Context, id string, live bool) error {
	var typed <-chan string
	// The last thing said may be the answer, which belongs on standard output alone.
	var held string
	return a.follow(ctx, api.FollowRequest{TaskID: id}, func(event tasks.Event) {
		if !live || !event.Tells() || event.Kind == runner.EventEvaluation || event.Kind == runner.EventToolResult && !event.Failed || event.Kind == tasks.EventRequest {
			return
		}
		if held != "" && event.Kind != runner.EventNotice && event.Kind != runner.EventThreshold && event.Kind != runner.EventHook {
			a.tell("  %s", held)
			held = ""
		}
		if line := text.Excerpt(event.String(), 200); event.Kind == runner.EventText {
			held = strings.TrimPrefix(line, "text: ")
		} else {
			a.tell("  %s", line)
		}
	}, func(request api.Request) {
		a.tell("%s asks for %s", cmp.Or(request.TaskID, id), requestLine(request))
		answer := api.SteerRequest{RequestID: request.RequestID, Decision: api.Deny, Message: "Nobody is there to answer. Go on without it if you can, and say in your answer what you needed."}
		if a.caller.AtTerminal {
			if typed == nil {
				typed = a.typedLines()
			}
			answer = a.askPerson(ctx, request, typed)
		}
		if _, err := api.Steer.Call(ctx, a.client, a.caller, answer); err != nil && ctx.Err() == nil {
			a.tell("%v", err)
		}
	})
}

func (a *app) typedLines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(a.stdin); scanner.Scan(); {
			lines <- strings.TrimSpace(scanner.Text())
		}
	}()
	return lines
}

func (a *app) askPerson(ctx context.Context, request api.Request, typed <-chan string) api.SteerRequest {
	question := request.Kind == runner.ActionQuestion
	if question {
		fmt.Fprint(a.stderr, "Your answer: ")
	} else {
		fmt.Fprint(a.stderr, "Allow it once? [y/N, or say why not] ")
	}
	answer := api.SteerRequest{RequestID: request.RequestID, Decision: api.Deny}
	select {
	case answer.Message = <-typed:
	case <-ctx.Done():
	}
	switch word := strings.ToLower(answer.Message); {
	case question && word != "":
		answer.Decision = api.Allow
	case word == "y", word == "yes", strings.TrimPrefix(word, "/") == "approve":
		answer.Decision, answer.Message = api.Allow, ""
	case word == "n", word == "no":
		answer.Message = ""
	}
	return answer
}

// follow hands over a task's events and, once each, its requests, until it ends or, with NoWait, until there are no more.
func (a *app) follow(ctx context.Context, request api.FollowRequest, onEvent func(tasks.Event), onRequest func(api.Request)) error {
	for {
		followed, err := api.Follow.Call(ctx, a.client, a.caller, request)
		if err != nil {
			return err
		}
		for _, event := range followed.Events {
			onEvent(event)
		}
		for _, open := range followed.Requests {
			if !slices.Contains(request.KnownRequests, open.RequestID) {
				request.KnownRequests = append(request.KnownRequests, open.RequestID)
				onRequest(open)
			}
		}
		if request.After = followed.Cursor; followed.Drained && (request.NoWait || followed.Status.Ended() || followed.Idle) {
			return nil
		}
	}
}
