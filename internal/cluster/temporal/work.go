package temporal

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"deputy/internal/cluster"
)

// ErrLost ends an attempt that no longer counts, or that could not tell the server of itself for so long that it may not.
var ErrLost = errors.New("it lost touch with Temporal, or the attempt was withdrawn")

// Runner makes an attempt. When ctx ends, nothing that it delivers will be used.
type Runner func(ctx context.Context, ticket cluster.Ticket, line *Line) cluster.Receipt

// Work gives run a pool's attempts, at most size at work at a time. stop takes no more, and gives those that run the grace to return.
func (c *Client) Work(pool string, size int, grace time.Duration, run Runner, failed func(error)) (stop func(), err error) {
	defaults, err := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{})
	if err != nil {
		return nil, err
	}
	places := newSlots(size)
	w := worker.New(c.Client, queueOf(pool), worker.Options{
		Tuner: tuner{defaults, places}, WorkerStopTimeout: grace, OnFatalError: failed,
		DeadlockDetectionTimeout: time.Minute, // the machine may be busy building
	})
	w.RegisterWorkflowWithOptions(attemptWorkflow, workflow.RegisterOptions{Name: attemptType})
	w.RegisterWorkflowWithOptions(feedWorkflow, workflow.RegisterOptions{Name: feedType})
	w.RegisterActivityWithOptions(func(ctx context.Context, ticket cluster.Ticket) (cluster.Receipt, error) {
		return c.claim(ctx, ticket, places, run)
	}, activity.RegisterOptions{Name: runType})
	return w.Stop, w.Start()
}

// Line is a worker's connection to the daemon, for one attempt.
type Line struct {
	// Commands holds what the daemon has said, in order. It may repeat itself.
	Commands *cluster.Queue[cluster.Command]
	// Leaving is closed when the worker is to stop.
	Leaving <-chan struct{}

	client *Client
	key    string
	places *slots
	resume func()
}

// Vacate lets the worker take another attempt while this one delivers. It is called at most once, by the [Runner] itself.
func (l *Line) Vacate() { l.resume = l.places.vacate() }

// Send adds updates to the feed.
func (l *Line) Send(ctx context.Context, updates []cluster.Update) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return l.client.SignalWorkflow(ctx, feedID(l.key), "", updatesSignal, updates)
}

func (c *Client) claim(ctx context.Context, ticket cluster.Ticket, places *slots, run Runner) (cluster.Receipt, error) {
	line := &Line{Commands: cluster.NewQueue[cluster.Command](), Leaving: activity.GetWorkerStopChannel(ctx), client: c, key: ticket.Key, places: places, resume: func() {}}
	defer func() { line.resume() }()
	info := activity.GetInfo(ctx)
	// The SDK's own heartbeats are throttled, and give up at the first that is slow.
	beat := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, info.HeartbeatTimeout/2)
		defer cancel()
		return c.RecordActivityHeartbeat(ctx, info.TaskToken, c.identity)
	}
	select {
	case <-line.Leaving:
		return cluster.Receipt{}, sdk.NewApplicationError("the worker is stopping", unclaimedType)
	default:
	}
	if err := beat(ctx); err != nil {
		return cluster.Receipt{}, sdk.NewApplicationError(err.Error(), unclaimedType)
	}
	ctx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	go func() {
		keepAlive(ctx, info.HeartbeatTimeout, beat)
		lose(ErrLost)
	}()
	go func() {
		line.listen(ctx)
		lose(ErrLost)
	}()
	receipt := run(ctx, ticket, line)
	if ctx.Err() != nil {
		return *lost(ErrLost.Error()), nil
	}
	return receipt, nil
}

// keepAlive returns when the server has given the attempt up, or must have.
func keepAlive(ctx context.Context, timeout time.Duration, beat func(context.Context) error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	silence := time.AfterFunc(timeout, giveUp)
	defer silence.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(timeout / 6):
		}
		if err := beat(ctx); isGone(err) {
			return
		} else if err == nil {
			silence.Reset(timeout)
		}
	}
}

// listen returns when the attempt's workflow has closed.
func (l *Line) listen(ctx context.Context) {
	commands := &reader{Client: l.client, workflow: attemptID(l.key), waits: true}
	cluster.Insist(ctx, func() bool {
		return unlessGone(commands.each(ctx, func(event *history.HistoryEvent) bool {
			if command, ok := signalOf[cluster.Command](event, commandSignal); ok {
				l.Commands.Put(command)
			}
			return false
		})) == nil
	})
}
