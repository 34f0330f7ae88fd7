package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"deputy/internal/api"
	"deputy/internal/text"
	"deputy/tasks"
)

// show prints a reply as JSON, or for a person with plain.
func (a *app) show(reply any, plain func()) error {
	if a.json {
		return a.printJSON(reply)
	}
	plain()
	return nil
}

func (a *app) printJSON(v any) error {
	encoded, err := api.Marshal(v)
	if err != nil {
		return err
	}
	// JSON leaves some characters that a terminal obeys as they are.
	var safe strings.Builder
	for _, r := range string(encoded) {
		if r >= '\x7f' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err = fmt.Fprintln(a.stdout, safe.String())
	return err
}

// say prints a line of results, and tell a line about them.
func (a *app) say(format string, args ...any)  { printLine(a.stdout, format, args...) }
func (a *app) tell(format string, args ...any) { printLine(a.stderr, format, args...) }

func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, text.Printable(fmt.Sprintf(format, args...)))
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(a.stderr, paint(a.stderr, yellow, "warning:"), text.Printable(warning))
	}
}

// table prints aligned columns.
func (a *app) table(header []string, rows [][]string) {
	rows = append([][]string{header}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(oneLine(cell), "-")
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i])+2)
		}
	}
	for n, row := range rows {
		line := ""
		for i, cell := range row {
			h := noHue
			if n == 0 {
				h = bold
			} else if header[i] == "STATUS" {
				h = hueOf(cell)
			}
			line += padded(a.stdout, h, cell, widths[i])
		}
		fmt.Fprintln(a.stdout, strings.TrimRight(line, " "))
	}
}

// fields prints name and value pairs, leaving out those with no value.
func (a *app) fields(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i] == "status" {
			fmt.Fprintf(a.stdout, "%-13s %s\n", "status:", paint(a.stdout, hueOf(pairs[i+1]), pairs[i+1]))
		} else if pairs[i+1] != "" {
			a.say("%-13s %s", pairs[i]+":", strings.ReplaceAll(pairs[i+1], "\n", "\n"+strings.Repeat(" ", 14)))
		}
	}
}

func (a *app) printView(view api.View) {
	role := view.Role
	if role != "" {
		role = fmt.Sprintf("%s (%s; %s)", role, view.RoleSource, view.RoleSelectionReason)
	}
	a.fields("task", view.TaskID, "status", string(view.Status), "objective", view.Objective, "role", role,
		"agent", strings.TrimSpace(view.AgentKind+" "+view.Model), "access", string(view.Access),
		"team", strings.TrimSpace(view.TeamID+" "+string(view.Position)), "parent", view.ParentTaskID,
		"worktree", view.Worktree, "waiting for", view.WaitingFor, "error", errorLine(view.Error),
		"usage", usageLine(view.Usage), "metadata", string(view.Metadata), "activity", strings.Join(view.Activity, "\n"))
	for _, request := range view.Requests {
		a.fields("request", request.RequestID+" "+requestLine(request))
	}
	if result := view.Result; result != nil {
		a.fields("result", strings.Join(resultLines(result), "\n"), "answer", result.Summary+string(result.Output))
		if result.NextOffset > 0 {
			a.fields("more", "deputy task result "+view.TaskID)
		}
	}
}

func errorLine(err *api.Error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%s: %s", err.Code, err.Message)
}

func usageLine(usage *api.Usage) string {
	if usage == nil {
		return ""
	}
	line := fmt.Sprintf("%d tokens in, %d out", usage.InputTokens, usage.OutputTokens)
	if usage.CostUSD != nil {
		line += fmt.Sprintf(", $%.4f", *usage.CostUSD)
	}
	if usage.Partial {
		line += " (partial)"
	}
	return line
}

func requestLine(request api.Request) string {
	line := fmt.Sprintf("%s: %s", request.Kind, strings.TrimSpace(request.Text+" "+strings.Join(request.Paths, " ")))
	if request.Reason != "" {
		line += " (" + request.Reason + ")"
	}
	return line
}

func verdict(passed bool) string { return cmp.Or(mark(passed, "passed"), "failed") }

// resultLines describes all of a result but its answer.
func resultLines(result *api.Result) (lines []string) {
	for _, check := range result.Checks {
		lines = append(lines, fmt.Sprintf("check %s: %s", verdict(check.Passed), check.Command))
	}
	if result.Evaluation != nil {
		for _, grade := range result.Evaluation.Grades {
			why := cmp.Or(grade.Error, grade.Reason)
			lines = append(lines, fmt.Sprintf("evaluator %s %s, score %.2g%s", grade.Name, verdict(grade.Passed), grade.Score, mark(why != "", ": "+text.Excerpt(why, 300))))
		}
	}
	if len(result.FilesChanged) > 0 {
		files := strings.Join(result.FilesChanged, ", ")
		if result.MoreFiles > 0 {
			files += fmt.Sprintf(" and %d more", result.MoreFiles)
		}
		lines = append(lines, "changed "+files)
	}
	if result.Changes != "" {
		lines = append(lines, "changes "+strings.Replace(result.Changes, "apply_changes", "`deputy task apply`", 1))
	}
	if result.Usage != nil {
		lines = append(lines, usageLine(result.Usage))
	}
	return lines
}

// printPart prints a whole answer or diff: byte for byte into a pipe or file, and as mere text on a terminal.
func (a *app) printPart(ctx context.Context, request api.ResultRequest) error {
	last := byte('\n')
	for {
		chunk, err := api.ReadPart.Call(ctx, a.client, a.caller, request)
		if err != nil {
			return err
		}
		if isTerminal(a.stdout) {
			chunk.Bytes = []byte(text.Printable(string(chunk.Bytes)))
		}
		if _, err := a.stdout.Write(chunk.Bytes); err != nil {
			return err
		}
		if n := len(chunk.Bytes); n > 0 {
			last = chunk.Bytes[n-1]
		}
		if request.Offset = chunk.NextOffset; request.Offset == 0 {
			break
		}
	}
	if last != '\n' {
		fmt.Fprintln(a.stdout)
	}
	return nil
}

// printResult prints an ended task's answer on standard output, and the rest on standard error.
func (a *app) printResult(ctx context.Context, id string, result *api.Result, failure *api.Error) error {
	if result != nil {
		if result.Output != nil {
			if err := a.printJSON(result.Output); err != nil {
				return err
			}
		} else if err := a.printPart(ctx, api.ResultRequest{TaskID: id}); err != nil {
			return err
		}
		for _, line := range resultLines(result) {
			a.tell("%s", line)
		}
	}
	if failure != nil {
		a.tell("%s: %s", id, errorLine(failure))
	}
	return nil
}

// statusOf is how a command exits that reports on tasks in these statuses.
func statusOf(statuses ...tasks.Status) (err error) {
	for _, status := range statuses {
		switch {
		case !status.Ended():
			err = exitStatus(exitPending)
		case status != tasks.Completed:
			return exitStatus(exitFailed)
		}
	}
	return err
}
