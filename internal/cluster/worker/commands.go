package worker

import (
	"context"

	"deputy/internal/cluster"
	"deputy/internal/cluster/temporal"
	"deputy/runner"
)

// screen acts at once on what decides whether the attempt goes on, and returns the other commands.
func (j *job) screen(ctx context.Context, line *temporal.Line) *cluster.Queue[cluster.Command] {
	others := cluster.NewQueue[cluster.Command]()
	go func() {
		for command, ok := line.Commands.Take(ctx); ok; command, ok = line.Commands.Take(ctx) {
			switch {
			case command.Stop:
				j.stop(errStopped)
			case command.Confirmed != 0:
				j.confirm()
			default:
				others.Put(command)
			}
		}
	}()
	go func() {
		select {
		case <-line.Leaving:
			j.stop(errLeaving)
		case <-ctx.Done():
		}
	}()
	return others
}

// obey passes messages and decisions to the running attempt, in order and each once.
func (j *job) obey(ctx context.Context, commands *cluster.Queue[cluster.Command]) {
	var last int64
	for _, message := range j.order.Messages {
		last = max(last, message.ID)
	}
	for command, ok := commands.Take(ctx); ok; command, ok = commands.Take(ctx) {
		if commit := command.Parcel; commit != "" {
			var err error
			if !j.insist(ctx, func() (bool, error) {
				if err = j.route.Fetch(ctx, commit, commit); err == nil {
					_, err = j.route.Decode(ctx, commit, cluster.CommandFile, &command)
				}
				return false, err
			}) {
				return
			}
			if err != nil { // to go on would be to pass over a message, which the next attempt is told
				j.stop(&runner.Error{Class: cluster.Interrupted, Message: "a message cannot be fetched: " + err.Error()})
				return
			}
		}
		switch message := command.Message; {
		case message != nil && message.ID > last:
			last = message.ID
			deliver := j.current.Post(*message, command.Interrupt)
			go func() { j.feed.add(cluster.Update{Taken: &cluster.Taken{Message: message.ID, Delivered: deliver()}}) }()
		case command.Decision != nil:
			j.mu.Lock()
			if answer := j.answers[command.Request]; answer != nil {
				answer <- *command.Decision
				delete(j.answers, command.Request)
			}
			j.mu.Unlock()
		}
	}
}
