package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"deputy/internal/api"
)

func (a *app) teamCommand() *cobra.Command {
	return group("team", "Run several tasks together",
		a.teamStartCommand(), a.teamRunCommand(), a.teamCreateCommand(), a.teamSubmitCommand(), a.teamStatusCommand(), a.teamResultCommand(), a.teamListCommand(),
		a.teamSteerCommand(), a.teamReportCommand(),
		forTeam(a.waitCommand(), "wait TEAM", "Wait for a team's members, later ones included"),
		forTeam(a.cancelCommand(), "cancel TEAM", "End a team's members"),
		forTeam(a.cleanupCommand(), "cleanup TEAM", "Delete a team's ended members, and the team with the last"))
}

// fill gives the arguments, in order, to those of the values that no flag has set. All are required.
func fill(cmd *cobra.Command, args []string, values ...*string) error {
	values = slices.DeleteFunc(values, func(value *string) bool { return *value != "" })
	if err := argCount(len(values), len(values))(cmd, args); err != nil {
		return err
	}
	for i, value := range values {
		if *value = args[i]; *value == "" {
			return usageError("an argument is empty; use `%s`", cmd.UseLine())
		}
	}
	return nil
}

// forTeam turns a task command that takes --team-id into one whose argument is a team.
func forTeam(cmd *cobra.Command, use, short string) *cobra.Command {
	run := cmd.RunE
	cmd.Use, cmd.Short = use, short
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("team-id") && len(args) == 0 {
			return run(cmd, nil)
		}
		var id string
		if err := fill(cmd, args, &id); err != nil {
			return err
		}
		if err := cmd.Flags().Set("team-id", id); err != nil {
			return err
		}
		return run(cmd, nil)
	}
	return cmd
}

func teamFlag(cmd *cobra.Command, id *string) {
	cmd.Flags().StringVar(id, "team-id", "", "the same as TEAM")
}

func (a *app) teamStartCommand() *cobra.Command {
	var request api.TeamStart
	cmd := &cobra.Command{Use: "start STRATEGY OBJECTIVE", Short: "Start a team from a strategy and print its id; OBJECTIVE - reads standard input"}
	flags := cmd.Flags()
	flags.StringVar(&request.Strategy, "strategy", "", "the same as STRATEGY")
	flags.StringVar(&request.Objective, "objective", "", "the same as OBJECTIVE")
	flags.StringVar(&request.Title, "title", "", "the team's name")
	flags.StringVar(&request.Cwd, "cwd", "", "folder to work in")
	flags.StringVar(&a.caller.Typed.Provider, "provider", "", "a provider in the config, to replace all of the team's")
	flags.Var(a.document(&request.Budget), "budget", `hard cap for the whole team: {"max_cost_usd","max_tokens"}`)
	flags.BoolVar(&request.Notify, "notify", false, "wake the calling agent when the team ends")
	flags.Var(a.document(&request.Coordinator), "coordinator", `{"role","agent_kind","model","timeout_ms"}`)
	flags.StringVar(&request.CoordinatorRole, "coordinator-role", "", "the coordinator's role")
	flags.StringVar(&request.CoordinatorAgentKind, "coordinator-agent-kind", "", "the coordinator's agent kind")
	flags.StringVar(&request.CoordinatorModel, "coordinator-model", "", "the coordinator's model")
	flags.Var(milliseconds(&request.CoordinatorTimeoutMS), "coordinator-timeout-ms", "limit on the team's running time")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := fill(cmd, args, &request.Strategy, &request.Objective); err != nil {
			return err
		}
		if request.Objective, err = a.textArgument(request.Objective); err != nil {
			return err
		}
		started, err := api.StartTeam.Call(cmd.Context(), a.client, a.caller, request)
		if err != nil {
			return err
		}
		return a.show(started, func() { a.warn(started.Warnings); a.say("%s", started.TeamID) })
	}
	return cmd
}

func (a *app) teamCreateCommand() *cobra.Command {
	var request api.NewTeam
	cmd := &cobra.Command{Use: "create TITLE", Short: "Make an empty team and print its id"}
	cmd.Flags().StringVar(&request.Title, "title", "", "the same as TITLE")
	cmd.Flags().StringVar(&request.Objective, "objective", "", "what the team is for")
	cmd.Flags().StringVar(&request.Cwd, "cwd", "", "a folder of the team's project")
	cmd.Flags().Var(a.document(&request.Metadata), "metadata", "an object of your own")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := fill(cmd, args, &request.Title); err != nil {
			return err
		}
		team, err := api.CreateTeam.Call(cmd.Context(), a.client, a.caller, request)
		if err != nil {
			return err
		}
		return a.show(team, func() { a.say("%s", team.TeamID) })
	}
	return cmd
}

func (a *app) teamSubmitCommand() *cobra.Command {
	var batch api.Batch
	submit := &cobra.Command{Use: "submit --tasks JSON", Short: "Queue several tasks as a team", Args: noArgs}
	submit.Flags().Var(a.document(&batch.Tasks), "tasks", "a JSON array of tasks, @FILE, or - for standard input")
	submit.Flags().StringVar(&batch.TeamID, "team-id", "", "add to this team instead of making one")
	submit.Flags().BoolVar(&batch.Race, "race", false, "the first to complete wins, and the others are cancelled")
	submit.RunE = func(cmd *cobra.Command, _ []string) error {
		submitted, err := api.SubmitBatch.Call(cmd.Context(), a.client, a.caller, batch)
		if err == nil {
			err = a.show(submitted, func() {
				a.warn(submitted.Warnings)
				a.fields("team", submitted.TeamID)
				for _, task := range submitted.Accepted {
					a.say("%d %s", task.Index, task.TaskID)
				}
				for _, task := range submitted.Rejected {
					a.say("%d rejected: %s", task.Index, errorLine(task.Error))
				}
			})
		}
		return failIf(err, len(submitted.Rejected) > 0)
	}
	return submit
}

func (a *app) teamStatusCommand() *cobra.Command {
	var request api.TeamRequest
	cmd := &cobra.Command{Use: "status TEAM", Short: "Show a team's members, notes and what needs attention"}
	teamFlag(cmd, &request.TeamID)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := fill(cmd, args, &request.TeamID); err != nil {
			return err
		}
		team, err := api.GetTeamStatus.Call(cmd.Context(), a.client, a.caller, request)
		if err != nil {
			return err
		}
		return a.show(team, func() { a.printTeam(team) })
	}
	return cmd
}

func (a *app) printTeam(team api.Team) {
	a.fields("team", team.TeamID, "status", string(team.Status), "title", team.Title, "strategy", team.Strategy, "usage", usageLine(team.Usage))
	for _, member := range team.Tasks {
		line := strings.Join(strings.Fields(fmt.Sprint(member.TaskID, " ", member.Status, " ", member.AgentKind, " ", member.Objective)), " ")
		a.fields(cmp.Or(string(member.Position), "member"), line+mark(member.Changes != "", "\nchanges "+member.Changes)+mark(member.Summary != "", "\n"+member.Summary))
	}
	if team.MoreTasks > 0 {
		a.fields("more", "deputy task list --team-id "+team.TeamID)
	}
	for _, item := range team.AttentionItems {
		a.fields("attention", fmt.Sprintf("%s %s: %s", cmp.Or(item.RequestID, item.TaskID), item.Type, item.Message))
	}
	for _, note := range team.Blackboard {
		a.fields("note", note.Type+": "+note.Message)
	}
}

func (a *app) teamResultCommand() *cobra.Command {
	var request api.TeamRequest
	cmd := &cobra.Command{Use: "result TEAM", Short: "Show a team's final answer, its members' outcomes, its changes and its cost"}
	teamFlag(cmd, &request.TeamID)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := fill(cmd, args, &request.TeamID); err != nil {
			return err
		}
		result, err := api.GetTeamResult.Call(cmd.Context(), a.client, a.caller, request)
		if err == nil {
			err = a.show(result, func() {
				work := &api.Result{FilesChanged: result.FilesChanged, MoreFiles: result.MoreFiles, Changes: result.Changes, Checks: result.Checks}
				a.printTeam(result.Team)
				a.fields("error", errorLine(result.Error), "result", strings.Join(resultLines(work), "\n"),
					"answer", result.FinalSummary+string(result.Output), "more", mark(result.NextOffset > 0, "deputy task result "+result.CoordinatorTaskID))
			})
		}
		return cmp.Or(err, statusOf(result.Status))
	}
	return cmd
}

func (a *app) teamListCommand() *cobra.Command {
	request := api.ListRequest{Kind: api.ListTeams}
	cmd := &cobra.Command{Use: "list", Short: "List teams, newest first", Args: noArgs}
	cmd.Flags().StringVar(&request.Cwd, "cwd", "", "only this folder's project")
	cmd.Flags().IntVar(&request.Limit, "limit", 0, "at most this many (default 20)")
	cmd.Flags().StringVar(&request.Cursor, "cursor", "", "an earlier page's next_cursor")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listing, err := api.List.Call(cmd.Context(), a.client, a.caller, request)
		if err != nil {
			return err
		}
		return a.show(listing, func() {
			var rows [][]string
			for _, team := range listing.Teams {
				rows = append(rows, []string{team.TeamID, string(team.Status), team.CreatedAt.Local().Format(time.DateTime), team.Title})
			}
			if a.table([]string{"ID", "STATUS", "CREATED", "TITLE"}, rows); listing.HasMore {
				a.tell("there are more; add --cursor %s", listing.NextCursor)
			}
		})
	}
	return cmd
}

func (a *app) teamSteerCommand() *cobra.Command {
	var request api.SteerRequest
	cmd := &cobra.Command{Use: "steer TEAM MESSAGE", Short: "Message a team's open members, or reopen its coordinator"}
	teamFlag(cmd, &request.TeamID)
	cmd.Flags().StringVar(&request.Message, "message", "", "the same as MESSAGE; - reads standard input")
	cmd.Flags().Var(word(&request.Position), "position", "only members of this position")
	cmd.Flags().Var(words(&request.TaskIDs, true), "task-ids", "only these members")
	cmd.Flags().BoolVar(&request.Interrupt, "interrupt", false, "end their running turns first")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := fill(cmd, args, &request.TeamID, &request.Message); err != nil {
			return err
		}
		if request.Message, err = a.textArgument(request.Message); err != nil {
			return err
		}
		steered, err := api.Steer.Call(cmd.Context(), a.client, a.caller, request)
		if err == nil {
			err = a.show(steered, func() {
				for _, member := range steered.Steered {
					a.say("%s %s%s", member.TaskID, member.Delivery, errorLine(member.Error))
				}
			})
		}
		return failIf(err, slices.ContainsFunc(steered.Steered, func(member api.Steered) bool { return member.Error != nil }))
	}
	return cmd
}

func (a *app) teamReportCommand() *cobra.Command {
	var note api.Note
	cmd := &cobra.Command{Use: "report TYPE MESSAGE", Short: "Put a note on a team's blackboard; from a task, a question prints its answer"}
	flags := cmd.Flags()
	flags.StringVar(&note.TeamID, "team-id", "", "the team; a member leaves it out")
	flags.StringVar(&note.EventType, "event-type", "", "the same as TYPE: finding, decision, progress, blocker or question")
	flags.StringVar(&note.Message, "message", "", "the same as MESSAGE")
	flags.StringVar(&note.TaskID, "task-id", "", "the member that it is about")
	flags.Var(word(&note.Position), "position", "the position that it is about")
	flags.Var(a.document(&note.Payload), "payload", "JSON of your own")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := fill(cmd, args, &note.EventType, &note.Message); err != nil {
			return err
		}
		reported, err := api.Report.Call(cmd.Context(), a.client, a.caller, note)
		if err == nil {
			err = a.show(reported, func() { a.say("%s", cmp.Or(reported.Answer, "reported")) })
		}
		return failIf(err, !reported.OK)
	}
	return cmd
}
