package model

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"deputy/internal/text"
	"deputy/runner"
)

// ErrTooLong reports that the server found a request too large for the model's window.
var ErrTooLong = errors.New("the request does not fit the model's window")

var errCut = errors.New("the reply was cut off before its end")

// malformed is an answer that no Chat Completions server gives.
type malformed string

func (m malformed) Error() string { return string(m) }

// tooLong knows OpenAI's code, llama.cpp's type, and the words of other servers, which put them in errors of any shape.
func tooLong(err error, status int) bool {
	if refusal, ok := errors.AsType[*openai.APIError](err); ok && (refusal.Code == "context_length_exceeded" || refusal.Type == "exceed_context_size_error") {
		return true
	}
	said := strings.ToLower(err.Error())
	return status == http.StatusRequestEntityTooLarge || slices.ContainsFunc([]string{
		"maximum context length", "context size has been exceeded", "exceeds the context", "context length of only", "prompt is too long",
	}, func(words string) bool { return strings.Contains(said, words) })
}

func (c *chat) classify(err error, call exchange) *runner.Error {
	failure, said := &runner.Error{Class: runner.Connection}, err.Error()
	refusal, refused := errors.AsType[*openai.APIError](err)
	if refused {
		failure.Class, said = runner.Outage, refusal.Message
		if status, ok := refusal.Code.(int); ok && status >= http.StatusBadRequest { // an error inside a stream
			failure.Class = runner.ClassOfStatus(status)
		}
	}
	if other, ok := errors.AsType[*openai.RequestError](err); ok {
		said = string(other.Body)
	}
	_, isMalformed := errors.AsType[malformed](err)
	_, isEndless := errors.AsType[*http.MaxBytesError](err)
	switch {
	case call.status >= http.StatusBadRequest:
		failure.Class, failure.RetryAt = runner.ClassOfStatus(call.status), retryAt(call.retryAfter)
		said = fmt.Sprintf("HTTP %d: %s", call.status, said)
	case isEndless:
		failure.Class, said = runner.Failed, fmt.Sprintf("its reply passed %d MiB", maxStream>>20)
	case isMalformed:
		failure.Class = runner.Failed
	}
	if refused && (refusal.Type == "insufficient_quota" || refusal.Code == "insufficient_quota") {
		failure.Class = runner.Quota
	}

	failure.Message = fmt.Sprintf("provider %s (%s): %s", c.name, c.written.BaseURL, text.Excerpt(c.conceal(said), 1000))
	switch {
	case failure.Class == runner.Auth && c.key == "":
		failure.Message += "; it needs a key: name the key's variable in the provider"
	case failure.Class == runner.Auth:
		failure.Message += "; check the key in " + c.written.KeyEnv
	case isMalformed, call.status == http.StatusNotFound:
		failure.Message += "; check the provider's address and model"
	}
	return failure
}

// conceal strikes out what came from variables, which servers and the network repeat in errors.
func (c *chat) conceal(said string) string {
	if c.key != "" {
		said = strings.ReplaceAll(said, c.key, "[key]")
	}
	if address, err := url.Parse(c.provider.BaseURL); err == nil && !strings.Contains(c.written.BaseURL, address.Host) {
		said = strings.NewReplacer(address.Host, "[host]", address.Hostname(), "[host]").Replace(said)
	}
	return said
}

// retryAt reads a Retry-After header. It returns the zero time for any that is missing or makes no sense.
func retryAt(header string) time.Time {
	const longest = 31 * 24 * time.Hour
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds >= 0 && seconds <= longest.Seconds() {
		return time.Now().Add(time.Duration(seconds * float64(time.Second)))
	}
	date, _ := http.ParseTime(header)
	return date
}
