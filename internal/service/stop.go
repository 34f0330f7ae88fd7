package service

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"deputy/internal/attempt"
	"deputy/runner"
	"deputy/tasks"
)

// moveFor is the end that a failure gives a task, or with none its completion.
func moveFor(failure *runner.Error) tasks.Move {
	if failure == nil {
		return tasks.Move{To: tasks.Completed}
	}
	move := tasks.Move{To: tasks.Failed, ErrorCode: string(failure.Class), ErrorMessage: failure.Message}
	switch failure.Class {
	case cancelled, lostRace:
		move.To = tasks.Cancelled
	case timedOut, attempt.IdleTimeout:
		move.To = tasks.TimedOut
	case dependencyFailed:
		move.To = tasks.Blocked
	}
	return move
}

// stop ends open tasks: the queued ones at once, the running ones as soon as their processes are gone.
func (s *Service) stop(why *runner.Error, selects func(*live) bool) error {
	var queued, running []*live
	for _, l := range s.open {
		switch {
		case !selects(l):
		case l.run == nil:
			queued = append(queued, l)
		case l.run.stopped == nil:
			l.run.stopped, running = why, append(running, l)
			l.run.stop(why)
		}
	}
	var err error
	if len(running) > 0 {
		err = s.DB.Write(func(tx tasks.Tx) (err error) {
			for _, l := range running {
				err = errors.Join(err, tx.SetStopping(l.ID, string(why.Class), why.Message))
			}
			return err
		})
	}
	return errors.Join(err, s.endQueued(why, queued...))
}

// stopOrLog is [Service.stop] where no caller could be told of a failure.
func (s *Service) stopOrLog(why *runner.Error, selects func(*live) bool) {
	if err := s.stop(why, selects); err != nil {
		slog.Error("the end of tasks could not be stored", "why", why.Class, "error", err)
	}
}

// stopBelow ends the descendants of a task that has ended, since nobody is left to read them.
func (s *Service) stopBelow(id string) {
	s.stopOrLog(&runner.Error{Class: cancelled, Message: fmt.Sprintf("its parent %s ended", id)}, func(l *live) bool { return slices.Contains(l.ancestors, id) })
}

func (l *live) isAtOrBelow(id string) bool { return l.ID == id || slices.Contains(l.ancestors, id) }

func (s *Service) endQueued(why *runner.Error, queued ...*live) error {
	if len(queued) == 0 {
		return nil
	}
	move := moveFor(why)
	err := s.DB.Write(func(tx tasks.Tx) error {
		for _, l := range queued {
			if err := tx.Move(l.ID, move); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		s.moved(move, queued...)
	}
	return err
}
