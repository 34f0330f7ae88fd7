package acp

import (
	"os"
	"path/filepath"
	"testing"
)

// FuzzGeminiChat checks that a chat file adds up to the same whether it is read at once or while it is written.
func FuzzGeminiChat(f *testing.F) {
	f.Add(`{"id":"a","tokens":{"input":9,"outp`, `ut":2,"cached":3}}`+"\n"+`{"id":"a","tokens":{"input":10}}`+"\n"+`{"$set":{}}`+"\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		home := t.TempDir()
		path := filepath.Join(home, "tmp", "project", "chats", "session-12345678.jsonl")
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		following := &geminiChat{home: home, id: "123456789"}
		for _, content := range []string{first, first + second} {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			got, _ := following.total()
			if want, _ := (&geminiChat{home: home, id: following.id}).total(); got != want {
				t.Errorf("%+v bit by bit, %+v at once", got, want)
			}
		}
	})
}
