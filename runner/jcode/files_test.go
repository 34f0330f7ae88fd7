package jcode

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"deputy/runner"
	"deputy/runner/duplex"
)

// FuzzConversation checks that a prompt is either refused or added after every whole line that jcode had saved.
func FuzzConversation(f *testing.F) {
	f.Add(`{"id":"s","messages":[]}`, `{"meta":{"model":"m"}}`+"\n"+`{"meta":{"mo`)
	f.Add("null", "")
	f.Fuzz(func(t *testing.T, snapshot, journal string) {
		dir := t.TempDir()
		c := conversation{id: "s", snapshot: filepath.Join(dir, "snapshot"), journal: filepath.Join(dir, "journal")}
		if err := errors.Join(os.WriteFile(c.snapshot, []byte(snapshot), 0o600), os.WriteFile(c.journal, []byte(journal), 0o600)); err != nil {
			t.Fatal(err)
		}
		err := c.add("the prompt", runner.Spec{Dir: "/work"})
		saved, _ := os.ReadFile(c.journal)
		line, kept := strings.CutPrefix(string(saved), journal[:strings.LastIndexByte(journal, '\n')+1])
		added := duplex.Decode[entry]([]byte(line))
		if !kept || err == nil && (len(added.Messages) != 1 || added.Messages[0].Content[0].Text != "the prompt" || string(added.Meta["working_dir"]) != `"/work"`) {
			t.Errorf("the journal holds %q, error %v", saved, err)
		}
	})
}

func TestTheLogIsFoundInAnyTimeZone(t *testing.T) {
	s := &session{state: t.TempDir()}
	logs := filepath.Join(s.state, "logs")
	if err := errors.Join(os.Mkdir(logs, 0o700), os.WriteFile(logs+"/jcode-2001-01-09.log", []byte("old"), 0o600), os.WriteFile(logs+"/jcode-2001-01-10.log", []byte("new"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if tail := s.logTail(); tail != "new" {
		t.Errorf("read %q", tail)
	}
}
