package native

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"deputy/runner"
	"deputy/runner/native/model"
	"deputy/runner/native/tools"
)

type session struct {
	spec      runner.Spec
	host      runner.Host
	redact    *strings.Replacer
	model     model.Model
	modelName string
	tools     *tools.Box
	talk      *conversation
	system    model.Encoded
	offer     []byte
	window    window
	rut       rut
	// answerOnly holds until the first turn has its answer.
	answerOnly bool
	// said is the last text of the running turn.
	said string
	// toldOfEstimates is set once the lack of usage figures has been reported.
	toldOfEstimates bool

	mu sync.Mutex
	// running is the context of the turn that takes messages, or nil.
	running context.Context
	inbox   []string
}

// Turn implements [runner.Session].
func (s *session) Turn(ctx context.Context, prompt string, answer io.Writer) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.said = ""
	defer s.takeMessagesFor(ctx)()
	err := s.run(ctx, prompt)
	if _, writeErr := io.WriteString(answer, s.said); err == nil && writeErr != nil {
		return fmt.Errorf("keep the answer: %w", writeErr)
	}
	return err
}

func (s *session) run(ctx context.Context, prompt string) (err error) {
	defer tools.Recover(&err)
	if err := s.settleInterrupted(ctx); err != nil {
		return err
	}
	for messages := []string{prompt}; ; {
		for _, message := range messages {
			if err := s.hear(message); err != nil {
				return err
			}
		}
		answered, err := s.step(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return err
		}
		if messages = s.collect(answered); answered && len(messages) == 0 {
			return nil
		}
	}
}

// hear adds a message of the caller's. After an answer or a limit, it starts a run with limits of its own.
func (s *session) hear(message string) error {
	if t := &s.talk.tally; t.Ended && !s.answerOnly {
		*t, s.rut = tally{Step: t.Step}, rut{}
	}
	return s.talk.tell(message)
}

func (s *session) takeMessagesFor(turn context.Context) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = turn
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running, s.inbox = nil, nil
	}
}

// collect empties the inbox. If that was empty and the turn is over, it stops
// taking messages in the same step, so that none can slip in between.
func (s *session) collect(over bool) (messages []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	messages, s.inbox = s.inbox, nil
	if over && len(messages) == 0 {
		s.running = nil
	}
	return messages
}

// Steer implements [runner.Session].
func (s *session) Steer(message string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil || s.running.Err() != nil {
		return runner.ErrNoTurn
	}
	s.inbox = append(s.inbox, message)
	return nil
}

// Close implements [runner.Session].
func (s *session) Close() {
	s.tools.Close()
	s.talk.close()
}

func (s *session) emit(event runner.Event) {
	event.Text = s.redact.Replace(event.Text)
	s.host.Emit(event)
}
