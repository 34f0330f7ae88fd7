package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"

	"deputy/internal/cluster"
)

// ServeLink is the other end of [cluster.Links]. It returns when its input ends.
func ServeLink(ctx context.Context, in io.Reader, out io.Writer) error {
	decoder, encoder := json.NewDecoder(in), json.NewEncoder(out)
	var hello cluster.Hello
	if err := decoder.Decode(&hello); err != nil {
		return fmt.Errorf("the daemon starts a link by itself: %w", err)
	}
	c, broken := Connect(hello.Server, "deputy")
	if hello.Version != cluster.Version {
		broken = fmt.Errorf("%s is of another version than the daemon; install both from one release, and run `deputy daemon stop`", cluster.Program)
	}
	var mu sync.Mutex
	drops := map[int64]context.CancelFunc{}
	for {
		var request cluster.Request
		if err := decoder.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if drop := drops[request.ID]; drop != nil {
			drop()
			delete(drops, request.ID)
			continue
		}
		call, drop := context.WithCancel(ctx)
		drops[request.ID] = drop
		reply := func(r cluster.Reply) {
			mu.Lock()
			defer mu.Unlock()
			r.ID = request.ID
			_ = encoder.Encode(r) // if the daemon is gone, the input ends too
		}
		go func() {
			last, err := cluster.Reply{Done: true}, broken
			if err == nil {
				err = c.answer(call, request, reply)
			}
			if err != nil {
				last.Error = err.Error()
			}
			reply(last)
		}()
	}
}

func (c *Client) answer(ctx context.Context, request cluster.Request, reply func(cluster.Reply)) error {
	if request.Op == cluster.Watch {
		return c.watch(ctx, request, func(news cluster.News) { reply(cluster.Reply{News: &news}) })
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch request.Op {
	case cluster.Tell:
		return unlessGone(c.tell(ctx, request.Ticket, request.Command))
	case cluster.Release:
		return unlessGone(c.release(ctx, request.Ticket))
	case cluster.Workers:
		names, err := c.Workers(ctx, request.Ticket.Pool)
		reply(cluster.Reply{Workers: names})
		return err
	}
	return fmt.Errorf("there is no operation %q", request.Op)
}

func (c *Client) tell(ctx context.Context, ticket cluster.Ticket, command cluster.Command) error {
	id := attemptID(ticket.Key)
	if err := c.SignalWorkflow(ctx, id, "", commandSignal, command); err != nil || !command.Stop {
		return err
	}
	state, err := c.DescribeWorkflow(ctx, id, "")
	if err != nil {
		return err
	}
	for _, activity := range state.RawResponse.GetPendingActivities() {
		if activity.GetHeartbeatDetails() != nil {
			return nil // its worker stops it, and delivers what there is
		}
	}
	_, err = c.withdraw(ctx, ticket)
	return err
}

// withdraw ends an attempt unless it has a receipt, and reports whether it has.
func (c *Client) withdraw(ctx context.Context, ticket cluster.Ticket) (ended bool, err error) {
	err = (&reader{Client: c, workflow: attemptID(ticket.Key)}).each(ctx, func(event *history.HistoryEvent) bool {
		ended = receiptOf(event, ticket) != nil
		return ended
	})
	if err != nil || ended {
		return ended, err
	}
	return false, c.TerminateWorkflow(ctx, attemptID(ticket.Key), "", "withdrawn")
}

func (c *Client) release(ctx context.Context, ticket cluster.Ticket) error {
	if ended, err := c.withdraw(ctx, ticket); !ended {
		return err
	}
	return c.SignalWorkflow(ctx, attemptID(ticket.Key), "", releaseSignal, nil)
}

// Workers returns the names of those that have lately asked for a pool's work.
func (c *Client) Workers(ctx context.Context, pool string) (names []string, err error) {
	// A poll lasts a minute. A worker with no free slot still polls for workflows.
	const lately = 90 * time.Second
	if _, err := c.CheckHealth(ctx, nil); err != nil {
		return nil, err
	}
	queue, err := c.DescribeTaskQueue(ctx, queueOf(pool), enums.TASK_QUEUE_TYPE_WORKFLOW)
	for _, poller := range queue.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < lately {
			names = append(names, poller.GetIdentity())
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
