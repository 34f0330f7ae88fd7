package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"deputy/runner"
)

const maxScript = 1 << 20

// mock is a script file. It keeps no state: the history tells which reply is next.
type mock []scene

// scene is the replies to a prompt that contains When.
type scene struct {
	When    string      `yaml:"when"`
	Replies []mockReply `yaml:"replies"`
}

type mockReply struct {
	Text    string     `yaml:"text"`
	Calls   []mockCall `yaml:"calls"`
	Usage   mockUsage  `yaml:"usage"`
	DelayMS int64      `yaml:"delay_ms"`
}

type mockCall struct {
	Tool string        `yaml:"tool"`
	Args mockArguments `yaml:"args"`
}

type mockUsage struct {
	InputTokens  int64 `yaml:"input_tokens"`
	CachedTokens int64 `yaml:"cached_tokens"`
	OutputTokens int64 `yaml:"output_tokens"`
}

// mockArguments is any YAML value, as JSON.
type mockArguments string

func (a *mockArguments) UnmarshalYAML(node *yaml.Node) error {
	var value any
	if err := node.Decode(&value); err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("line %d: args cannot be written as JSON: %w", node.Line, err)
	}
	*a = mockArguments(data)
	return nil
}

func openMock(path string) (Model, error) {
	if path == "" {
		return mock{}, nil
	}
	script, err := readScript(path)
	if err != nil {
		return nil, &runner.Error{Class: runner.Failed, Message: fmt.Sprintf("the mock's script %s: %v", path, err)}
	}
	return script, nil
}

func readScript(path string) (script mock, err error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxScript) {
		return nil, fmt.Errorf("it must be a file of at most %d MiB", maxScript>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	if err := decoder.Decode(&script); err != nil {
		return nil, fmt.Errorf("it must be a list of {when, replies}: %w", err)
	}
	if i := slices.IndexFunc(script, func(s scene) bool { return len(s.Replies) == 0 }); i >= 0 {
		return nil, fmt.Errorf("entry %d has no replies", i+1)
	}
	return script, nil
}

func (m mock) Complete(ctx context.Context, request Request) (Reply, error) {
	next := m.next(request.Messages)
	if err := sleep(ctx, time.Duration(next.DelayMS)*time.Millisecond); err != nil {
		return Reply{}, err
	}
	reply := Reply{Message: Message{Role: Assistant, Text: next.Text}}
	reply.Usage = runner.Usage{InputTokens: next.Usage.InputTokens, CachedTokens: next.Usage.CachedTokens, OutputTokens: next.Usage.OutputTokens}
	for _, call := range next.Calls {
		reply.Calls = append(reply.Calls, newCall("", call.Tool, string(call.Args)))
	}
	return reply, nil
}

// next finds the newest prompt that a scene is for, and counts the replies given
// since. The first prompt includes the instructions; only it suits a scene with no When.
func (m mock) next(history []Encoded) mockReply {
	given, latest := 0, ""
	for i, encoded := range slices.Backward(history) {
		if encoded.isFrom(Assistant) {
			given++
		}
		if !encoded.isFrom(User) {
			continue
		}
		message := encoded.Decode()
		latest = cmp.Or(latest, message.Text)
		first := i == 1
		if first {
			message.Text = history[0].Decode().Text + "\n" + message.Text
		}
		at := slices.IndexFunc(m, func(s scene) bool { return (first || s.When != "") && strings.Contains(message.Text, s.When) })
		if at < 0 {
			continue
		}
		replies := m[at].Replies
		if next := replies[min(given, len(replies)-1)]; given < len(replies) || len(next.Calls) == 0 {
			return next
		}
		break
	}
	return mockReply{Text: "This is a mock: no model was called. It was asked:\n\n" + latest}
}

// isFrom reads only the role, which is a message's first member, so that a step does not decode the whole history.
func (e Encoded) isFrom(role string) bool { return bytes.HasPrefix(e, []byte(`{"role":"`+role+`"`)) }
