package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"mime"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/sashabaranov/go-openai"

	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/native/web"
)

const (
	firstBackoff = 500 * time.Millisecond
	// maxWait is the longest Retry-After that is sat out here. A longer one is left to the caller, which has other work.
	maxWait = 20 * time.Second
	// maxStream bounds a reply with its framing, which is about a hundred times its text.
	maxStream = 128 << 20
	// drainGrace is how long the end of a finished stream is awaited, to use its connection again.
	drainGrace = 100 * time.Millisecond
)

// chat is a provider that speaks Chat Completions.
type chat struct {
	name string
	// written may be shown. provider holds the values of variables, and may not.
	written, provider profiles.Provider
	key               string
	client            *http.Client
	// refusesFormat is set once the server has refused a request with response_format.
	refusesFormat bool
}

func newChat(name string, written, expanded profiles.Provider, key string, env []string) *chat {
	return &chat{name: name, written: written, provider: expanded, key: key, client: web.Client(env)}
}

func (c *chat) Complete(ctx context.Context, request Request) (Reply, error) {
	for retries := 0; ; {
		format := c.format(request)
		call := exchange{client: c.client, body: c.body(request, format)}
		reply, err := c.try(ctx, &call)
		switch {
		case err == nil:
			if reply.Estimated {
				reply.Usage = runner.Usage{InputTokens: int64(request.Tokens()), OutputTokens: int64(Tokens(reply.Encode()))}
			}
			return reply, nil
		case ctx.Err() != nil:
			return Reply{}, context.Cause(ctx)
		case tooLong(err):
			return Reply{}, ErrTooLong
		}
		failure := c.classify(err, call)
		if format != nil && call.status == http.StatusBadRequest {
			c.refusesFormat = true
			request.OnRetry(failure.Message + "; trying again without response_format")
			continue
		}
		wait := time.Until(failure.RetryAt)
		if failure.RetryAt.IsZero() {
			wait = firstBackoff<<retries + rand.N(firstBackoff/2)
		}
		if retries++; retries > retriesFor(failure) || wait > maxWait {
			return Reply{}, failure
		}
		request.OnRetry(fmt.Sprintf("%s; trying again in %s", failure.Message, max(wait, 0).Round(100*time.Millisecond)))
		if err := sleep(ctx, wait); err != nil {
			return Reply{}, err
		}
	}
}

// retriesFor is small because the caller retries too, later and perhaps elsewhere.
func retriesFor(failure *runner.Error) int {
	switch class := failure.Class; {
	case class == runner.RateLimit && failure.RetryAt.IsZero():
		return 1
	case class == runner.RateLimit, class == runner.Outage, class == runner.Connection:
		return 2
	}
	return 0
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// try makes one request. The provider's timeout limits silence, so that a slow model may take its time.
func (c *chat) try(ctx context.Context, call *exchange) (reply Reply, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	patience := time.Duration(c.provider.TimeoutMS) * time.Millisecond
	silence := time.AfterFunc(patience, func() { stop(fmt.Errorf("nothing came for %s, the provider's timeout", patience)) })
	defer silence.Stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()

	config := openai.DefaultConfig(c.key)
	config.BaseURL, config.HTTPClient, config.EmptyMessagesLimit = c.provider.BaseURL, call, math.MaxUint32
	stream, err := openai.NewClientWithConfig(config).CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})
	if err != nil {
		return Reply{}, err
	}
	defer stream.Close()
	var parts assembler
	for {
		data, err := stream.RecvRaw()
		if err == nil {
			silence.Reset(patience)
			err = parts.add(data)
		}
		switch {
		case err == nil:
		case parts.finish == "" && errors.Is(err, io.EOF):
			return Reply{}, errCut
		case parts.finish == "":
			return Reply{}, err
		default:
			silence.Reset(drainGrace)
			_, _ = io.Copy(io.Discard, call.response)
			return parts.reply(), nil
		}
	}
}

// exchange stands between the library and the network for one request. It
// sends our own body, which the library would encode anew on each step and
// could not give vendors' fields, and keeps the headers that the library drops.
type exchange struct {
	client *http.Client
	body   net.Buffers

	status     int
	retryAfter string
	response   io.Reader
}

func (e *exchange) Do(request *http.Request) (*http.Response, error) {
	request.ContentLength = 0
	for _, piece := range e.body {
		request.ContentLength += int64(len(piece))
	}
	request.GetBody = func() (io.ReadCloser, error) {
		unread := slices.Clone(e.body)
		return io.NopCloser(&unread), nil
	}
	request.Body, _ = request.GetBody()
	response, err := e.client.Do(request)
	if err != nil {
		return nil, web.Cause(err)
	}
	e.status, e.retryAfter = response.StatusCode, response.Header.Get("Retry-After")
	response.Body = http.MaxBytesReader(nil, response.Body, maxStream)
	e.response = response.Body
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if e.status < http.StatusBadRequest && (e.status != http.StatusOK || kind == "application/json" || kind == "text/html") {
		response.Body.Close()
		return nil, malformed(fmt.Sprintf("it answered %s with %s, not with a stream of events", response.Status, kind))
	}
	return response, nil
}
