package model

import (
	"cmp"
	"encoding/json"
	"net"
	"strings"

	"github.com/sashabaranov/go-openai"

	"deputy/profiles"
)

// settings is a request without its messages and tools.
type settings struct {
	Model               string                               `json:"model"`
	Stream              bool                                 `json:"stream"`
	StreamOptions       openai.StreamOptions                 `json:"stream_options"`
	Temperature         *float64                             `json:"temperature,omitempty"`
	MaxTokens           int                                  `json:"max_tokens,omitempty"`
	MaxCompletionTokens int                                  `json:"max_completion_tokens,omitempty"`
	Thinking            thinking                             `json:"thinking,omitzero"`
	Effort              string                               `json:"reasoning_effort,omitempty"`
	Format              *openai.ChatCompletionResponseFormat `json:"response_format,omitempty"`
}

type thinking struct {
	Type string `json:"type"`
}

// body returns a request's JSON in pieces, so that the history is not copied.
func (c *chat) body(request Request, format *openai.ChatCompletionResponseFormat) net.Buffers {
	p := c.provider
	s := settings{Model: p.Model, Stream: true, StreamOptions: openai.StreamOptions{IncludeUsage: true}, Temperature: p.Temperature, Format: format}
	switch p.Preset {
	case profiles.PresetDeepSeek, profiles.PresetOllama, profiles.PresetOpenRouter:
		s.MaxTokens = p.MaxOutputTokens
	default:
		s.MaxCompletionTokens = p.MaxOutputTokens
	}
	if (p.Preset == profiles.PresetDeepSeek || p.Preset == profiles.PresetMiMo) && p.Thinking != "auto" {
		s.Thinking.Type = p.Thinking
	}
	if p.Preset != profiles.PresetMiMo {
		s.Effort = p.Effort
	}

	start, comma := encode(s), []byte(",")
	body := append(make(net.Buffers, 0, 2*len(request.Messages)+5), start[:len(start)-1])
	if request.Tools != nil {
		body = append(body, []byte(`,"tool_choice":"auto","tools":`), request.Tools)
	}
	body = append(body, []byte(`,"messages":[`))
	for i, message := range request.Messages {
		if i > 0 {
			body = append(body, comma)
		}
		body = append(body, message)
	}
	return append(body, []byte("]}"))
}

// format returns how to have the server enforce the request's schema, if it can.
// Most servers do so with a grammar, under which the model cannot call a tool.
func (c *chat) format(request Request) *openai.ChatCompletionResponseFormat {
	if request.Schema == nil || c.refusesFormat {
		return nil
	}
	var schema struct{ Type string }
	_ = json.Unmarshal(request.Schema, &schema) // any other shape is not a plain object
	besideTools := c.provider.Preset == profiles.PresetMiMo || strings.HasPrefix(c.provider.BaseURL, "https://api.openai.com/")
	switch {
	case schema.Type != "object", request.Tools != nil && !besideTools:
		return nil
	case c.provider.Preset == profiles.PresetDeepSeek:
		return &openai.ChatCompletionResponseFormat{Type: openai.ChatCompletionResponseFormatTypeJSONObject}
	}
	return &openai.ChatCompletionResponseFormat{
		Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
		JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: cmp.Or(request.SchemaName, "answer"), Schema: request.Schema, Strict: true},
	}
}
