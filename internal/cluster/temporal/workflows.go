package temporal

import (
	"errors"
	"slices"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"deputy/internal/cluster"
	"deputy/profiles"
)

// The names that Temporal knows.
const (
	attemptType   = "deputy.attempt"
	feedType      = "deputy.feed"
	runType       = "deputy.run"
	commandSignal = "command"
	updatesSignal = "updates"
	releaseSignal = "release"
	unclaimedType = "unclaimed"
)

const (
	// stepTimeout is how long a workflow stands still when its step went to a worker that has just died.
	stepTimeout = 5 * time.Second
	// keptFor is how long a receipt waits for a daemon that is away. The namespace's retention only starts then.
	keptFor = 30 * 24 * time.Hour
	// longestRun is beyond any timeout_ms.
	longestRun = 2 * 365 * 24 * time.Hour
)

func queueOf(pool string) string  { return "deputy-" + pool }
func attemptID(key string) string { return "deputy/" + key }
func feedID(key string) string    { return attemptID(key) + "/feed" }

// attemptWorkflow offers an attempt until a worker has claimed it. After that it is
// never run again: the daemon plans the next, knowing what this one has spent and read.
func attemptWorkflow(ctx workflow.Context, ticket cluster.Ticket) error {
	workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: feedID(ticket.Key), WorkflowTaskTimeout: stepTimeout}), feedType)
	once := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: longestRun, HeartbeatTimeout: ticket.HeartbeatTimeout, RetryPolicy: &sdk.RetryPolicy{MaximumAttempts: 1},
		// Temporal's keys run from 1, which goes first, to 5.
		Priority:              sdk.Priority{PriorityKey: 2 + slices.Index([]profiles.Priority{profiles.High, profiles.Normal, profiles.Low}, ticket.Priority)},
		DisableEagerExecution: true,
	})
	for isUnclaimed(workflow.ExecuteActivity(once, runType, ticket).Get(ctx, nil)) {
		if err := workflow.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	workflow.GetSignalChannel(ctx, releaseSignal).ReceiveWithTimeout(ctx, keptFor, nil)
	return nil
}

// isUnclaimed reports an activity that went to a worker that was dead or leaving. A worker's first heartbeat is its claim.
func isUnclaimed(err error) bool {
	if timeout, ok := errors.AsType[*sdk.TimeoutError](err); ok {
		return !timeout.HasLastHeartbeatDetails()
	}
	failure, ok := errors.AsType[*sdk.ApplicationError](err)
	return ok && failure.Type() == unclaimedType
}

// feedWorkflow only has a history, from which the daemon reads the updates. It ends with its parent.
func feedWorkflow(ctx workflow.Context) error {
	updates := workflow.GetSignalChannel(ctx, updatesSignal)
	for !workflow.GetInfo(ctx).GetContinueAsNewSuggested() || updates.Len() > 0 {
		updates.Receive(ctx, nil)
	}
	return workflow.NewContinueAsNewError(ctx, feedType)
}
