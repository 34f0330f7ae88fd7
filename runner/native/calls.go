package native

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"deputy/runner"
	"deputy/runner/native/model"
	"deputy/runner/native/tools"
)

const maxParallel = 8

// runCalls runs a step's calls in order, except that neighbours which only read run together.
func (s *session) runCalls(ctx context.Context, calls []model.Call) error {
	began, results := time.Now(), make([]tools.Result, len(calls))
	for at := 0; at < len(calls); {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		left, size := s.toolCallsLeft(), 1
		for s.onlyReads(calls[at]) && size < left && at+size < len(calls) && s.onlyReads(calls[at+size]) {
			size++
		}
		var err error
		if left > 0 {
			err = s.runTogether(ctx, calls[at:at+size], results[at:])
		} else {
			s.announce(calls[at])
			err = s.finish(calls[at], tools.Result{Text: overToolLimit, Failed: true}, 0)
		}
		if err != nil {
			return err
		}
		at += size
	}
	s.rut.note(calls, results, time.Since(began))
	return nil
}

func (s *session) onlyReads(call model.Call) bool {
	return s.tools.Effect(call.Function.Name).OnlyReads
}

func (s *session) runTogether(ctx context.Context, calls []model.Call, results []tools.Result) error {
	// talk guards the conversation while the calls run.
	var talk sync.Mutex
	locked := func(change func() error) error {
		talk.Lock()
		defer talk.Unlock()
		return change()
	}
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	defer func() { // no call may outlast a panic here
		stop()
		_ = group.Wait()
	}()
	for i, call := range calls {
		if ctx.Err() != nil {
			break
		}
		s.announce(call)
		group.Go(func() (err error) {
			defer tools.Recover(&err)
			began := time.Now()
			results[i], err = s.tools.Run(ctx, s.toolCall(call), func() error {
				began = time.Now()
				if effect := s.tools.Effect(call.Function.Name); effect.OnlyReads && !effect.Reattaches {
					return nil
				}
				return locked(func() error { return s.talk.start(call.ID) })
			})
			if err != nil {
				return err
			}
			return locked(func() error {
				s.talk.tally.count(results[i])
				return s.finish(call, results[i], time.Since(began))
			})
		})
	}
	return group.Wait()
}

func (s *session) toolCall(call model.Call) tools.Call {
	return tools.Call{ID: s.talk.id + "/" + call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}
}

func (s *session) announce(call model.Call) {
	s.emit(runner.Event{Kind: runner.EventToolCall, Tool: call.Function.Name, CallID: call.ID, Text: s.tools.Subject(s.toolCall(call)), Step: s.talk.tally.Step})
}

// finish saves a call's result and then reports it.
func (s *session) finish(call model.Call, result tools.Result, took time.Duration) error {
	outcome := "completed"
	switch {
	case result.DeniedBy != "":
		outcome = "was denied by " + string(result.DeniedBy)
	case result.Failed:
		outcome = "failed"
	}
	told := fmt.Sprintf("Tool %s %s: %s", call.Function.Name, outcome, result.Text)
	if err := s.talk.add(record{Message: &model.Message{Role: model.Tool, CallID: call.ID, Text: told}}); err != nil {
		return err
	}
	s.emit(runner.Event{
		Kind: runner.EventToolResult, Tool: call.Function.Name, CallID: call.ID, Text: result.Text, Failed: result.Failed || result.BadNews,
		Step: s.talk.tally.Step, DurationMS: took.Milliseconds(), DeniedBy: result.DeniedBy, Child: result.Child,
	})
	return nil
}

// settleInterrupted gives a result to each call that an interrupt or a crash left without one. It runs none again.
func (s *session) settleInterrupted(ctx context.Context) error {
	for _, open := range slices.Clone(s.talk.open) {
		result, began := tools.Result{Text: notRun, Failed: true}, time.Now()
		switch {
		case open.result != nil:
			continue
		case open.started && s.tools.Effect(open.Function.Name).Reattaches:
			var err error
			if result, err = s.tools.Reattach(ctx, s.toolCall(open.Call)); err != nil {
				return err
			}
			s.talk.tally.count(result)
		case open.started:
			result.Text = unknownOutcome
		}
		if err := s.finish(open.Call, result, time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}
