package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"deputy/internal/text"
	"deputy/runner"
)

// chunk is one event of a stream.
type chunk struct {
	Choices []struct {
		Delta struct {
			openai.ChatCompletionStreamChoiceDelta
			Details []Detail `json:"reasoning_details"`
		}
		FinishReason openai.FinishReason `json:"finish_reason"`
	}
	Error *openai.APIError
	Usage *struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		CacheHits  int64 `json:"prompt_cache_hit_tokens"`
		Details    struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

// assembler puts a reply together from its chunks.
type assembler struct {
	text, reasoning strings.Builder
	details         details
	calls           []*partialCall
	finish          openai.FinishReason
	usage           runner.Usage
}

type partialCall struct {
	index     int
	id, name  string
	arguments strings.Builder
}

func (a *assembler) add(data []byte) error {
	if data == nil { // how the library reports an error event that follows a comment
		return &openai.APIError{Message: "the stream ended with an error"}
	}
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return malformed("it sent an event that is not a chat completion: " + text.Excerpt(string(data), 200))
	}
	if c.Error != nil {
		return c.Error
	}
	if u := c.Usage; u != nil {
		a.usage = runner.Usage{InputTokens: u.Prompt, CachedTokens: cmp.Or(u.CacheHits, u.Details.Cached), OutputTokens: u.Completion}
	}
	for _, choice := range c.Choices {
		a.text.WriteString(choice.Delta.Content + choice.Delta.Refusal)
		a.reasoning.WriteString(choice.Delta.ReasoningContent)
		for _, piece := range choice.Delta.Details {
			a.details.add(piece)
		}
		for _, piece := range choice.Delta.ToolCalls {
			call := a.callOf(piece)
			call.id, call.name = cmp.Or(call.id, piece.ID), cmp.Or(call.name, piece.Function.Name)
			call.arguments.WriteString(piece.Function.Arguments)
		}
		if reason := choice.FinishReason; reason == "error" || reason == "insufficient_system_resource" {
			return &openai.APIError{Message: "the reply ended with " + string(reason)}
		}
		a.finish = cmp.Or(choice.FinishReason, a.finish)
	}
	return nil
}

// callOf finds the call that a piece goes on with. Some servers give every
// call the same index, or none, so a name under a new id also starts a call.
func (a *assembler) callOf(piece Call) *partialCall {
	index := 0
	if piece.Index != nil {
		index = *piece.Index
	}
	for _, call := range slices.Backward(a.calls) {
		if call.index != index {
			continue
		}
		if piece.Function.Name == "" || piece.ID == "" || piece.ID == call.id {
			return call
		}
		break
	}
	a.calls = append(a.calls, &partialCall{index: index})
	return a.calls[len(a.calls)-1]
}

func (a *assembler) reply() Reply {
	message := Message{Role: Assistant, Text: a.text.String(), Reasoning: a.reasoning.String(), Details: a.details.whole()}
	for _, call := range a.calls {
		message.Calls = append(message.Calls, newCall(call.id, call.name, call.arguments.String()))
	}
	return Reply{Message: message, Finish: a.finish, Usage: a.usage, Estimated: a.usage.Tokens() == 0}
}

func newCall(id, name, arguments string) Call {
	return Call{ID: id, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: name, Arguments: arguments}}
}
