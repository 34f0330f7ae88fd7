package api

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	pathPrefix  = "/v1/"
	buildHeader = "Deputy-Build"
	// A call gives up after this many daemons in a row have each failed it within settledAfter.
	maxTries     = 12
	settledAfter = 5 * time.Second
)

// Client calls the daemon. It is safe for concurrent use.
type Client struct {
	transport *http.Transport
	build     string
}

// NewClient returns a client that connects with dial, which may start the
// daemon; an error from dial fails the call. build orders this program
// against the daemon's, so that an older daemon can give way.
func NewClient(dial func(context.Context) (net.Conn, error), build int64) *Client {
	return &Client{build: strconv.FormatInt(build, 10), transport: &http.Transport{
		DisableCompression:  true,
		MaxIdleConnsPerHost: 16,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := dial(ctx)
			if err != nil {
				return nil, AsError(err)
			}
			return conn, nil
		},
	}}
}

type envelope[In any] struct {
	Caller Caller `json:"caller"`
	Args   In     `json:"args"`
}

// Call runs the operation, repeating it if the daemon goes away meanwhile.
// The error is ctx's or an [*Error].
func (op Op[In, Out]) Call(ctx context.Context, c *Client, caller Caller, args In) (Out, error) {
	var out Out
	caller.Nonce, caller.Began = rand.Text(), time.Now()
	body, err := Marshal(envelope[In]{caller, args})
	if err != nil {
		return out, Errorf(InvalidInput, "%v", err)
	}
	for try := 1; ; try++ {
		began := time.Now()
		var reply []byte
		if reply, err = c.post(ctx, op.name, body); err == nil {
			if err := json.Unmarshal(reply, &out); err != nil {
				return out, Errorf(Internal, "read the daemon's reply: %v", err)
			}
			return out, nil
		}
		if ctx.Err() != nil {
			return out, ctx.Err()
		}
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code != Restarting {
			return out, refusal
		}
		c.transport.CloseIdleConnections()
		if time.Since(began) > settledAfter {
			try = 0
		} else if try == maxTries {
			return out, Errorf(Unavailable, "the daemon keeps going away (%v); see `deputy daemon logs`", err)
		}
	}
}

func (c *Client) post(ctx context.Context, name string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://deputy"+pathPrefix+name, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(buildHeader, c.build)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return reply, err
	}
	var failure Failure
	if json.Unmarshal(reply, &failure) != nil || failure.Error == nil {
		return nil, Errorf(Unavailable, "the running daemon is from another version and does not know %q; run `deputy daemon stop` and try again", name)
	}
	return nil, failure.Error
}

// SubmitAndWait submits a task and, if asked, waits that long for its result.
func (c *Client) SubmitAndWait(ctx context.Context, caller Caller, request SubmitRequest) (Submitted, error) {
	if request.WaitMS < 0 {
		return Submitted{}, Errorf(InvalidInput, "wait_ms is %d; give 0 or more milliseconds", request.WaitMS)
	}
	submitted, err := Submit.Call(ctx, c, caller, request.Task)
	if err != nil || request.WaitMS == 0 {
		return submitted, err
	}
	waited, err := Wait.Call(ctx, c, caller, WaitRequest{TaskIDs: []string{submitted.TaskID}, TimeoutMS: &request.WaitMS})
	if err != nil {
		// The task exists, so the caller must learn its id rather than submit it again.
		submitted.Warnings = append(submitted.Warnings, "the wait failed, so call wait: "+err.Error())
		return submitted, nil //nolint:nilerr // told as a warning
	}
	submitted.View = waited.Tasks[0]
	return submitted, nil
}

// Marshal returns compact JSON without HTML escapes, which would only cost a reader tokens.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
