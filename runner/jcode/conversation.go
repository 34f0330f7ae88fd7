package jcode

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"deputy/runner"
	"deputy/runner/duplex"
)

// conversation is one of jcode's saved sessions: a snapshot, and a journal of what came after it.
//
// Prompts are added to it directly. The command line, jcode's only other way
// in, is short and shows in process lists, and on a resume its folder and model are ignored.
type conversation struct {
	id, snapshot, journal string
}

// fields is a JSON object of jcode's, of which we change a part.
type fields map[string]json.RawMessage

func (f fields) set(name string, value any) { f[name], _ = json.Marshal(value) } // only plain values come here

type entry struct {
	Meta     fields    `json:"meta"`
	Messages []message `json:"append_messages"`
}

type message struct {
	ID      string  `json:"id"`
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// findConversation names a new conversation if id is empty.
func findConversation(state, id string) (conversation, error) {
	c := conversation{id: cmp.Or(id, fmt.Sprintf("session_deputy_%d_%s", time.Now().UnixMilli(), strings.ToLower(rand.Text())))}
	base := filepath.Join(state, "sessions", c.id)
	c.snapshot, c.journal = base+".json", base+".journal.jsonl"
	if _, err := os.Stat(c.snapshot); id != "" && (filepath.Base(id) != id || errors.Is(err, fs.ErrNotExist)) {
		return c, &runner.Error{Class: runner.NoConversation, Message: fmt.Sprintf("jcode has no conversation %q", id)}
	}
	return c, nil
}

// add appends a prompt, and moves the conversation to the task's folder and model.
func (c conversation) add(prompt string, spec runner.Spec) error {
	journal, err := os.ReadFile(c.journal)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A line that a kill left unfinished would hide ours.
	journal = journal[:bytes.LastIndexByte(journal, '\n')+1]
	meta, err := c.latest(journal)
	if err != nil {
		return err
	}
	meta.set("working_dir", spec.Dir)
	if spec.Model != "" {
		// With none saved, the flag decides.
		meta.set("model", nil)
		meta.set("provider_key", nil)
	}
	line, err := json.Marshal(entry{meta, []message{{"message_" + rand.Text(), "user", []block{{"text", prompt}}}}})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(c.journal, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err = file.Truncate(int64(len(journal))); err == nil {
		_, err = file.Write(append(line, '\n'))
	}
	return errors.Join(err, file.Close())
}

// latest returns the conversation's settings, which each entry repeats whole.
func (c conversation) latest(journal []byte) (fields, error) {
	last := journal[bytes.LastIndexByte(bytes.TrimSpace(journal), '\n')+1:]
	if meta := duplex.Decode[struct{ Meta fields }](last).Meta; meta != nil {
		return meta, nil
	}
	snapshot, err := os.ReadFile(c.snapshot)
	if errors.Is(err, fs.ErrNotExist) {
		snapshot = fmt.Appendf(nil, `{"id":%q,"created_at":%[2]q,"updated_at":%[2]q,"messages":[],"status":"Closed","is_canary":false,"is_debug":false,"saved":false}`,
			c.id, time.Now().UTC().Format(time.RFC3339))
		err = errors.Join(os.MkdirAll(filepath.Dir(c.snapshot), 0o700), os.WriteFile(c.snapshot, snapshot, 0o600))
	}
	meta := fields{}
	if err == nil {
		err = json.Unmarshal(snapshot, &meta)
	}
	if err == nil && meta == nil {
		err = fmt.Errorf("%s holds no session", c.snapshot)
	}
	delete(meta, "messages")
	return meta, err
}
