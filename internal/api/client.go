package api

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"math"
	"net"
	"strconv"
	"strings"
	"time"
)

const (
	// A call gives up after this many daemons in a row have each failed it within settledAfter.
	maxTries     = 12
	settledAfter = 5 * time.Second
	maxIdleLinks = 16
)

// Client calls the daemon. It is safe for concurrent use.
type Client struct {
	dial  func(context.Context) (net.Conn, error)
	build []byte
	idle  chan link
}

type link struct {
	net.Conn
	in *bufio.Reader
}

// NewClient returns a client that connects with dial, which may start the
// daemon; an error from dial fails the call. build orders this program
// against the daemon's, so that an older daemon can give way.
func NewClient(dial func(context.Context) (net.Conn, error), build int64) *Client {
	return &Client{dial: dial, build: strconv.AppendInt(nil, build, 10), idle: make(chan link, maxIdleLinks)}
}

// Call runs the operation, repeating it if the daemon goes away meanwhile.
// The error is ctx's or an [*Error].
func (op Op[In, Out]) Call(ctx context.Context, c *Client, caller Caller, args In) (out Out, err error) {
	reply, err := op.CallForJSON(ctx, c, caller, args)
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(reply, &out); err != nil {
		return out, Errorf(Internal, "read the daemon's reply: %v", err)
	}
	return out, nil
}

// CallForJSON is [Op.Call] for a caller that only passes the result on.
func (op Op[In, Out]) CallForJSON(ctx context.Context, c *Client, caller Caller, args In) (json.RawMessage, error) {
	caller.Nonce, caller.Began = rand.Text(), time.Now()
	body, err := Marshal(envelope[In]{caller, args})
	if err != nil {
		return nil, Errorf(InvalidInput, "%v", err)
	}
	if len(body) > maxField {
		return nil, Errorf(LimitExceeded, "one call holds at most %d MiB; put long text in a file and name its path", MaxMessageBytes>>20)
	}
	call := joinFields([]byte(namePrefix+op.name), c.build, []byte(strings.Join(caller.Env, variableEnd)), body)
	for try := 1; ; try++ {
		began := time.Now()
		reply, err := c.exchange(ctx, call)
		if err == nil {
			return reply, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code != Restarting {
			return nil, refusal
		}
		c.closeIdle()
		if time.Since(began) > settledAfter {
			try = 0
		} else if try == maxTries {
			return nil, Errorf(Unavailable, "the daemon keeps going away (%v); see `deputy daemon logs`", err)
		}
	}
}

// exchange sends a call and reads its reply. When ctx ends it hangs up, which cancels the call.
func (c *Client) exchange(ctx context.Context, call []byte) (result []byte, err error) {
	l, err := c.link(ctx)
	if err != nil {
		return nil, AsError(err)
	}
	keep := context.AfterFunc(ctx, func() { l.Close() })
	var failure []byte
	if _, err = l.Write(call); err == nil {
		err = readFields(l.in, math.MaxInt32, &failure, &result)
	}
	if !keep() || err != nil || !c.keep(l) {
		l.Close()
	}
	if err != nil || len(failure) == 0 {
		return result, err
	}
	refusal := &Error{}
	if err := json.Unmarshal(failure, refusal); err != nil {
		return nil, err
	}
	return nil, refusal
}

func (c *Client) link(ctx context.Context) (link, error) {
	if err := ctx.Err(); err != nil {
		return link{}, err
	}
	select {
	case l := <-c.idle:
		return l, nil
	default:
		conn, err := c.dial(ctx)
		return link{conn, bufio.NewReader(conn)}, err
	}
}

func (c *Client) keep(l link) bool {
	select {
	case c.idle <- l:
		return true
	default:
		return false
	}
}

func (c *Client) closeIdle() {
	for {
		select {
		case l := <-c.idle:
			l.Close()
		default:
			return
		}
	}
}

// SubmitAndWait submits a task and, if asked, waits that long for its result.
// waiting derives the context of the wait, which begins once the task is accepted.
func (c *Client) SubmitAndWait(ctx context.Context, caller Caller, request SubmitRequest, waiting func(context.Context) (context.Context, context.CancelFunc)) (Submitted, error) {
	if request.WaitMS < 0 {
		return Submitted{}, Errorf(InvalidInput, "wait_ms is %d; give 0 or more milliseconds", request.WaitMS)
	}
	submitted, err := Submit.Call(ctx, c, caller, request.Task)
	if err != nil || request.WaitMS == 0 {
		return submitted, err
	}
	ctx, release := waiting(ctx)
	defer release()
	waited, err := Wait.Call(ctx, c, caller, WaitRequest{TaskIDs: []string{submitted.TaskID}, TimeoutMS: &request.WaitMS})
	if err != nil {
		// The task exists, so the caller must learn its id rather than submit it again.
		submitted.Warnings = append(submitted.Warnings, "the wait failed, so call wait: "+err.Error())
		return submitted, nil
	}
	submitted.View = waited.Tasks[0]
	return submitted, nil
}
