package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"deputy/runner"
	"deputy/runner/duplex"
)

// call is a tool call, as its updates and its request for leave have told it so far.
type call struct {
	id          sdk.ToolCallId
	name, title string
	kind        sdk.ToolKind
	status      sdk.ToolCallStatus
	locations   []sdk.ToolCallLocation
	content     []sdk.ToolCallContent
	rawInput    json.RawMessage
	rawOutput   json.RawMessage
	// input gathers the fields of every rawInput, since a request may hold only some.
	input toolInput

	announced, ended bool
	// request is open until it is answered, and done is what to call once the tool has run.
	request *request
	done    func()
}

// toolInput holds the fields that agents' tools have in common.
type toolInput struct {
	Command, Description, URL, Query string
	Files                            []struct{ FilePath, MovePath string }
}

// merge applies an update to its call, which need not have been announced.
func (a *agent) merge(update json.RawMessage) *call {
	u := duplex.Decode[sdk.ToolCallUpdate](update)
	c := a.turn.calls[u.ToolCallId]
	if status, _ := u.Status.Value(); c == nil || c.ended && status == sdk.ToolCallStatusPending {
		c = &call{id: u.ToolCallId}
		a.turn.calls[c.id] = c
		a.endMessage()
		a.turn.unfinished = ""
		a.progressed()
		a.count()
	}
	if c.ended {
		return c
	}
	set(&c.title, u.Title)
	set(&c.name, u.Name)
	meta, _ := u.Meta.Value()
	c.name = cmp.Or(duplex.Decode[string](meta["toolName"]), c.name) // where Qwen Code has it
	set(&c.kind, u.Kind)
	set(&c.status, u.Status)
	set(&c.content, u.Content)
	set(&c.rawOutput, u.RawOutput)
	// opencode 1 leaves these empty in a request, though an update has given them.
	if locations, _ := u.Locations.Value(); len(locations) > 0 {
		c.locations = locations
	}
	if input, _ := u.RawInput.Value(); len(input) > len("{}") {
		c.rawInput = input
		_ = json.Unmarshal(input, &c.input) // a field of another type is skipped
	}
	return c
}

func set[T any](field *T, patch sdk.Patch[T]) {
	if value, ok := patch.Value(); ok {
		*field = value
	}
}

// follow acts on a call's update.
func (a *agent) follow(c *call) {
	switch {
	case c.ended:
	case c.status == sdk.ToolCallStatusCompleted, c.status == sdk.ToolCallStatusFailed:
		a.announce(c)
		a.withdraw(c)
		exit := duplex.Decode[struct{ Metadata struct{ Exit int } }](c.rawOutput).Metadata.Exit
		result := runner.Event{Kind: runner.EventToolResult, Tool: c.tool(), CallID: string(c.id), Text: c.text(), Failed: c.status == sdk.ToolCallStatusFailed || exit != 0}
		c.end()
		a.turn.hasResults = true
		a.host.Emit(result)
		a.count()
	case c.status == sdk.ToolCallStatusInProgress:
		a.announce(c)
		a.decide(c)
		a.deliver()
	}
}

// announce emits a call once. A pending one may still lack its input.
func (a *agent) announce(c *call) {
	if !c.announced {
		c.announced = true
		action := c.action()
		a.host.Emit(runner.Event{Kind: runner.EventToolCall, Tool: c.tool(), CallID: string(c.id), Text: cmp.Or(action.Text, strings.Join(action.Paths, " "))})
	}
}

// end keeps only enough of a call to know its late updates.
func (c *call) end() {
	if c.done != nil {
		c.done()
	}
	*c = call{id: c.id, ended: true}
}

func (a *agent) endCalls() {
	for _, c := range a.turn.calls {
		c.end()
	}
}

func (a *agent) runsTool() bool {
	for _, c := range a.turn.calls {
		if c.announced {
			return true
		}
	}
	return false
}

// hasOpenCall also counts a call that the model has made and that has not begun to run.
func (a *agent) hasOpenCall() bool {
	for _, c := range a.turn.calls {
		if !c.ended {
			return true
		}
	}
	return false
}

func (c *call) tool() string { return cmp.Or(c.name, string(c.kind), string(sdk.ToolKindOther)) }

func (c *call) text() string {
	var texts []string
	for _, item := range c.content {
		if item.Content != nil && item.Content.Content.Text != nil {
			texts = append(texts, item.Content.Content.Text.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func (c *call) paths() (paths []string) {
	for _, location := range c.locations {
		paths = append(paths, location.Path)
	}
	for _, item := range c.content {
		if item.Diff != nil {
			paths = append(paths, item.Diff.Path)
		}
	}
	for _, file := range c.input.Files {
		paths = append(paths, file.FilePath, file.MovePath)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

func (c *call) action() runner.Action {
	in, paths := c.input, c.paths()
	action := runner.Action{Kind: runner.ActionOther, Tool: c.tool()}
	switch {
	case c.kind == sdk.ToolKindExecute:
		// Gemini CLI sends no input, and has the whole command as the title.
		action.Kind, action.Text, action.Reason = runner.ActionCommand, cmp.Or(in.Command, c.title), in.Description
	case c.kind == sdk.ToolKindFetch && in.URL != "":
		action.Kind, action.Text = runner.ActionNetwork, in.URL
	case c.kind == sdk.ToolKindFetch:
		// The prefix keeps words from passing for an allowed address.
		action.Kind, action.Text = runner.ActionNetwork, "look up: "+cmp.Or(in.Query, c.title)
	case len(paths) > 0 && c.kind == sdk.ToolKindRead:
		action.Kind, action.Paths = runner.ActionRead, paths
	case len(paths) > 0 && slices.Contains([]sdk.ToolKind{sdk.ToolKindEdit, sdk.ToolKindDelete, sdk.ToolKindMove}, c.kind):
		action.Kind, action.Paths = runner.ActionWrite, paths
	default:
		action.Text = strings.TrimSpace(c.title + " " + string(c.rawInput))
	}
	return action
}
