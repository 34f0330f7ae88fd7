package mcpserver

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"
)

// wellFormed returns a line that the server wrote, having checked it against MCP's schema of a message.
func wellFormed(t *testing.T, line string) (m message) {
	t.Helper()
	var has map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(line), &has))
	decoder := json.NewDecoder(strings.NewReader(line))
	if strings.ContainsAny(string(has["id"]), "eE") || len(has["id"]) > 15 {
		decoder.UseNumber()
	}
	must(t, decoder.Decode(&m))
	isResult := has["id"] != nil && bytes.HasPrefix(has["result"], []byte("{")) && len(has) == 3
	isError := m.Error.Code != 0 && m.Error.Message != "" && has["result"] == nil && has["method"] == nil
	isNotification := m.Method != "" && has["id"] == nil
	if !utf8.ValidString(line) || string(has["jsonrpc"]) != `"2.0"` || has["id"] != nil && requestID(has["id"]).IsNil() ||
		!isResult && !isError && !isNotification || m.Error.Code == mcp.INTERNAL_ERROR {
		t.Fatalf("the server wrote %q", line)
	}
	return m
}

// repliesTo runs a server over the input to its end, and returns its responses.
func repliesTo(t *testing.T, options Options, input string) (replies []string) {
	t.Helper()
	var out strings.Builder
	must(t, ServeStdio(t.Context(), options, strings.NewReader(input), &out))
	for line := range strings.Lines(out.String()) {
		if wellFormed(t, line).Method == "" {
			replies = append(replies, line)
		}
	}
	return replies
}

// fuzzOptions has a daemon that answers every call at once.
func fuzzOptions(f *testing.F) Options {
	d := startDaemon(f)
	close(d.release)
	done := f.Context().Done()
	go func() {
		for {
			select {
			case <-d.seen:
			case <-done:
				return
			}
		}
	}()
	return d.options()
}

// owed says, by JSON-RPC's rules, whether a line must be answered and under which id.
// It is unsure of a line in which a member's name comes twice or in other letter case.
func owed(line string) (answered bool, id mcp.RequestId, sure bool) {
	var has map[string]json.RawMessage
	if json.Unmarshal([]byte(line), &has) != nil {
		return true, id, true
	}
	for name := range has {
		for _, known := range []string{"id", "method", "result", "error"} {
			if name != known && strings.EqualFold(name, known) {
				return false, id, false
			}
		}
	}
	var method string
	isNotification := json.Unmarshal(has["method"], &method) == nil && method != "" && has["id"] == nil
	isResponse := has["method"] == nil && (has["result"] != nil || has["error"] != nil)
	return !isNotification && !isResponse, requestID(has["id"]), true
}

func FuzzStdio(f *testing.F) {
	for _, test := range malformed {
		f.Add(test.line)
	}
	f.Add(initializeLine + "\r\n\n" + callLine(`"a"`, "wait", slowWait) + "\n" + cancelLine(7) + "\n" + pingLine)
	f.Add(callLine(1, "list", `{},`+newestMeta) + "\n" + callLine(1, "nope", `{},"task":{}`))
	f.Add(`{"jsonrpc":"2.0","id":1e400,"method":"tools/list","params":{"cursor":"?"}}`)
	f.Add(`{"jsonrpc":"2.0","id":1.5,"method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":["a"]},` + newestMeta + `}}`)
	options := fuzzOptions(f)
	f.Fuzz(func(t *testing.T, input string) {
		// Whether a cancellation or a repeated id meets an open call is a race.
		want, asked, cancels, sure := 0, map[string]int{}, 0, true
		for line := range strings.Lines(input) {
			if line = strings.TrimSpace(line); line == "" {
				continue
			}
			answered, id, known := owed(line)
			if sure = sure && known; answered {
				want++
				asked[id.String()]++
			} else if e, _ := readEnvelope([]byte(line)); asked[e.cancels.String()] > 0 && !e.cancels.IsNil() {
				cancels++
			}
		}
		replies := repliesTo(t, options, input)
		if !sure {
			return
		}
		got := map[string]int{}
		for _, reply := range replies {
			got[idOf([]byte(reply)).String()]++
		}
		if len(replies) > want || len(replies) < want-cancels {
			t.Fatalf("%d requests got %q", want, replies)
		}
		for id, n := range asked {
			if got[id] == 0 && cancels == 0 || got[id] > n && id != (mcp.RequestId{}).String() {
				t.Fatalf("%d requests with the id %s got %q", n, id, replies)
			}
		}
	})
}

func FuzzToolArguments(f *testing.F) {
	all := tools()
	for i := range all {
		f.Add(uint8(i), `{"kind":"team","team_id":"a","task_ids":"a, b"}`)
	}
	f.Add(uint8(0), `{"objective":"x","wait_ms":"6e5","apply":"true","variables":{"a":1},"inputs":{"ref":"a"},"budget":"{\"max_cost_usd\":0.5}","metadata":{"a":[]},"timeout_ms":null}`)
	f.Add(uint8(1), `"{\"tasks\":[{\"objective\":\"x\",\"checks\":\"true\",\"depends_on\":[null]}],\"race\":true}"`)
	f.Add(uint8(2), `{"task_ids":["slow"],"mode":"any","timeout_ms":-9223372036854775808}`)
	options := fuzzOptions(f)
	f.Fuzz(func(t *testing.T, which uint8, arguments string) {
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(arguments)) != nil {
			return
		}
		replies := repliesTo(t, options, callLine(7, all[int(which)%len(all)].name, compact.String()))
		if len(replies) != 1 {
			t.Fatalf("got %q", replies)
		}
		m := wellFormed(t, replies[0])
		var result struct {
			Content           []struct{ Text string }
			StructuredContent json.RawMessage
		}
		if m.Result != nil {
			must(t, json.Unmarshal(m.Result, &result))
			if text := result.Content[0].Text; canonical(t, []byte(text)) != canonical(t, result.StructuredContent) || strings.Contains(text, `"code":"internal"`) {
				t.Fatalf("got %s", m.Result)
			}
		}
		// Only a message that cannot be decoded at all may lose its id.
		if m.ID != 7.0 && m.Error.Code != mcp.PARSE_ERROR {
			t.Fatalf("got %s", replies[0])
		}
	})
}
