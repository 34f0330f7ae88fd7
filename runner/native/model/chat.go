package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/web"
)

const (
	firstBackoff = 500 * time.Millisecond
	// maxWait is the longest Retry-After that is sat out here. A longer one is left to the caller, which has other work.
	maxWait = 20 * time.Second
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
		}
		failure := c.classify(err, call)
		if failure.Class == runner.LimitReached {
			return Reply{}, fmt.Errorf("%w: %s", ErrTooLong, failure.Message)
		}
		if format != nil && failure.Class == runner.Failed && (call.status == http.StatusBadRequest || call.status == http.StatusUnprocessableEntity) {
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
