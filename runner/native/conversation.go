package native

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"deputy/runner/native/model"
	"deputy/runner/native/tools"
)

// conversation is the state that the records of a journal add up to.
type conversation struct {
	*journal
	history []entry
	// open holds the last reply's calls until all have results, which then join the history in the calls' order.
	open  []openCall
	tally tally
	// callIDs holds every id used so far.
	callIDs map[string]bool
}

type entry struct {
	role string
	model.Encoded
}

func entryOf(message model.Message) entry { return entry{message.Role, message.Encode()} }

type openCall struct {
	model.Call
	started bool
	result  *entry
}

// record is one line of a journal. Besides the tally, it has at most one field.
type record struct {
	Message *model.Message `json:"message,omitempty"`
	// Started is the id of a call that may have had an effect from now on.
	Started string `json:"started,omitempty"`
	// History replaces all earlier messages.
	History []model.Message `json:"history,omitempty"`
	Tally   tally           `json:"tally,omitzero"`
}

// openConversation continues the conversation with that id, or with none starts one.
func openConversation(folder, id string, redact *strings.Replacer) (c *conversation, err error) {
	c = &conversation{callIDs: map[string]bool{}}
	if id == "" {
		c.journal, err = newJournal(folder, redact)
	} else {
		c.journal, err = reopenJournal(folder, id, redact, func(r record) {
			c.tally = r.Tally
			c.apply(r)
		})
	}
	return c, err
}

// add saves a record, with the tally as it is now.
func (c *conversation) add(r record) error {
	r.Tally = c.tally
	if err := c.write(r); err != nil {
		return err
	}
	c.apply(r)
	return nil
}

func (c *conversation) tell(text string) error {
	return c.add(record{Message: &model.Message{Role: model.User, Text: text}})
}

// replace saves another history.
func (c *conversation) replace(history []entry) error {
	var r record
	for _, e := range history {
		r.History = append(r.History, e.Decode())
	}
	return c.add(r)
}

// start makes sure that a call is never run twice, even after a loss of power.
func (c *conversation) start(callID string) error {
	if err := c.add(record{Started: callID}); err != nil {
		return err
	}
	return c.sync()
}

func (c *conversation) apply(r record) {
	for i, open := range c.open {
		switch {
		case open.ID == r.Started:
			c.open[i].started = true
		case r.Message != nil && open.ID == r.Message.CallID:
			c.open[i].result = new(entryOf(*r.Message))
		}
	}
	if !slices.ContainsFunc(c.open, func(open openCall) bool { return open.result == nil }) {
		for _, open := range c.open {
			c.history = append(c.history, *open.result)
		}
		c.open = nil
	}
	if r.History != nil {
		c.history = nil
		for _, message := range r.History {
			c.history = append(c.history, entryOf(message))
		}
	}
	if r.Message != nil && r.Message.Role != model.Tool {
		c.history = append(c.history, entryOf(*r.Message))
		for _, call := range r.Message.Calls {
			c.open, c.callIDs[call.ID] = append(c.open, openCall{Call: call}), true
		}
	}
}

// admit makes a reply's calls fit to keep, and returns them with the names and arguments
// that the model gave. Servers give no ids, or the same ones again, and refuse
// for good a history with an odd name, or with arguments that are no JSON object.
func (c *conversation) admit(calls []model.Call) (given []model.Call) {
	for i := range calls {
		call := &calls[i]
		for n := i + 1; !isPlainID(call.ID) || c.callIDs[call.ID]; n++ {
			call.ID = fmt.Sprintf("call_%d_%d", c.tally.Step+1, n)
		}
		c.callIDs[call.ID] = true
		given = append(given, *call)
		if name := call.Function.Name; name == "" || tools.FunctionName(name) != name {
			call.Function.Name = "unknown"
		}
		if arguments := call.Function.Arguments; !strings.HasPrefix(arguments, "{") || !json.Valid([]byte(arguments)) {
			call.Function.Arguments = "{}"
		}
	}
	return given
}

// isPlainID reports whether id is safe in a log and as a file's name.
func isPlainID(id string) bool {
	return id != "" && len(id) <= 128 && id[0] != '.' && id[0] != '-' && !strings.ContainsFunc(id, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:", r)
	})
}
