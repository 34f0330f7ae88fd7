package temporal

import (
	"cmp"
	"context"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"deputy/internal/cluster"
)

// watch tells an attempt's news up to its receipt. It fails as soon as the server does, and the daemon asks again.
func (c *Client) watch(ctx context.Context, request cluster.Request, tell func(cluster.News)) error {
	ticket := request.Ticket
	if request.Start {
		if err := c.start(ctx, ticket); err != nil {
			return err
		}
	}
	readers, ctx := errgroup.WithContext(ctx)
	feeding, stopFeed := context.WithCancel(ctx)
	defer stopFeed()
	var receipt *cluster.Receipt
	readers.Go(func() error {
		err := (&reader{Client: c, workflow: attemptID(ticket.Key), waits: true}).each(ctx, func(event *history.HistoryEvent) bool {
			if event.GetEventId() == 1 {
				tell(cluster.News{})
			}
			if child := event.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
				tell(cluster.News{Scheduled: true})
				readers.Go(func() error {
					err := c.readFeed(feeding, ticket.Key, cmp.Or(request.Run, child.GetWorkflowExecution().GetRunId()), request.After, tell)
					select {
					case <-feeding.Done():
						return nil
					default:
						return err
					}
				})
			}
			receipt = receiptOf(event, ticket)
			return receipt != nil
		})
		switch {
		case isGone(err):
			receipt = lost("Temporal no longer knows of it")
		case err != nil:
			return err
		case receipt == nil:
			receipt = lost("its workflow was terminated")
		case receipt.Commit != "":
			stopFeed() // the delivery holds every update
			return nil
		}
		// What a lost worker has sent, such as usage, is read to the end, and it can send no more.
		ending, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return unlessGone(c.TerminateWorkflow(ending, feedID(ticket.Key), "", "the attempt has ended"))
	})
	if err := readers.Wait(); err != nil {
		return err
	}
	tell(cluster.News{Receipt: receipt})
	return nil
}

// start does nothing if the attempt was started before.
func (c *Client) start(ctx context.Context, ticket cluster.Ticket) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: attemptID(ticket.Key), TaskQueue: queueOf(ticket.Pool), WorkflowTaskTimeout: stepTimeout,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}, attemptType, ticket)
	return err
}

// readFeed tells the updates after a number, from one run of the feed and those that continue it.
func (c *Client) readFeed(ctx context.Context, key, run string, after int64, tell func(cluster.News)) error {
	for {
		next := ""
		err := (&reader{Client: c, workflow: feedID(key), run: run, waits: true}).each(ctx, func(event *history.HistoryEvent) bool {
			updates, _ := signalOf[[]cluster.Update](event, updatesSignal)
			if updates = slices.DeleteFunc(updates, func(u cluster.Update) bool { return u.N <= after }); len(updates) > 0 {
				tell(cluster.News{Updates: updates, Run: run})
			}
			next = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
			return next != ""
		})
		// Past a run that the namespace's retention has removed, the latest is all that can be found.
		if next == "" && (!isGone(err) || run == "") {
			return unlessGone(err)
		}
		run = next
	}
}
