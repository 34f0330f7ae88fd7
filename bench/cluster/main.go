// Command cluster measures what a pool adds to a task's start, and how much faster
// four workers are than one. It exits with 1 if either misses its target.
//
//	go run ./bench/cluster
//
// It needs git and temporal on PATH. The server, the remote and the workers are all
// on this machine, in scratch homes, and the children only sleep: they change no
// file, and the remote is a folder, so the figures hold no network's delay.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"deputy/internal/api"
	"deputy/profiles"
)

const (
	maxAdded   = 250 * time.Millisecond
	minSpeedUp = 3.5
	// sleeperWord makes this program a child.
	sleeperWord = "sleeper"
)

var (
	count   = flag.Int("tasks", 200, "how many tasks the workers share")
	sleep   = flag.Duration("sleep", 8*time.Second, "how long each child sleeps")
	slots   = flag.Int("slots", 5, "how many tasks each worker runs at once")
	samples = flag.Int("samples", 30, "how many single tasks are timed, locally and in the pool")
)

func main() {
	flag.Parse()
	run := measure
	if flag.Arg(0) == sleeperWord {
		run = sleeper
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

// sleeper answers with the time at which it started, and sleeps for as long as the last word of its prompt that is a duration.
func sleeper() error {
	fmt.Println(time.Now().UnixNano())
	prompt, err := io.ReadAll(os.Stdin)
	for _, word := range slices.Backward(strings.Fields(string(prompt))) {
		if pause, notOne := time.ParseDuration(word); notOne == nil {
			time.Sleep(pause)
			break
		}
	}
	return err
}

func measure() error {
	ctx, unhook := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer unhook()
	r := &rig{}
	defer r.close()
	if err := r.open(ctx); err != nil {
		return err
	}
	if err := r.addWorkers(ctx, 1); err != nil {
		return err
	}
	added, err := r.dispatch(ctx)
	if err != nil {
		return err
	}
	one, err := r.drain(ctx)
	if err != nil {
		return err
	}
	if err := r.addWorkers(ctx, 3); err != nil {
		return err
	}
	four, err := r.drain(ctx)
	if err != nil {
		return err
	}
	speedUp := one.Seconds() / four.Seconds()
	fmt.Printf("four workers are %.2f times as fast as one (target: %g)\n", speedUp, minSpeedUp)
	if added >= maxAdded || speedUp < minSpeedUp {
		return errors.New("a target is missed")
	}
	return nil
}

func taskOf(pool string, pause time.Duration) api.Task {
	return api.Task{Objective: pause.String(), AgentKind: sleeperWord, Settings: profiles.Settings{Pool: pool}}
}

// dispatch times single tasks in a worktree, here and in the pool by turns, and returns what the pool adds to the median start.
func (r *rig) dispatch(ctx context.Context) (added time.Duration, err error) {
	starts, ends := map[string][]time.Duration{}, map[string][]time.Duration{}
	for i := range *samples + 1 {
		for _, pool := range []string{profiles.LocalPool, poolName} {
			// Each starts from uncommitted work of its own, once the last has been cleared away.
			if err := r.edit(strconv.Itoa(i)); err != nil {
				return 0, err
			}
			time.Sleep(300 * time.Millisecond)
			began := time.Now()
			views, err := r.run(ctx, taskOf(pool, 0))
			if err != nil {
				return 0, err
			}
			ended := time.Since(began)
			started, err := strconv.ParseInt(views[0].Result.Summary, 10, 64)
			if err != nil {
				return 0, err
			}
			if i > 0 { // the first makes the link, the worker's copy and the worktrees
				starts[pool], ends[pool] = append(starts[pool], time.Unix(0, started).Sub(began)), append(ends[pool], ended)
			}
		}
	}
	for _, pool := range []string{profiles.LocalPool, poolName} {
		fmt.Printf("%s: submit to the child's start %s (p95 %s), to the result %s (p95 %s)\n", pool,
			quantile(starts[pool], 0.5), quantile(starts[pool], 0.95), quantile(ends[pool], 0.5), quantile(ends[pool], 0.95))
	}
	added = quantile(starts[poolName], 0.5) - quantile(starts[profiles.LocalPool], 0.5)
	fmt.Printf("dispatch adds %s (target: under %s)\n", added, maxAdded)
	return added, nil
}

func quantile(times []time.Duration, share float64) time.Duration {
	return slices.Sorted(slices.Values(times))[int(share*float64(len(times)-1))].Round(time.Millisecond)
}

// drain times all the tasks from their submit to the last result.
func (r *rig) drain(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	views, err := r.run(ctx, slices.Repeat([]api.Task{taskOf(poolName, *sleep)}, *count)...)
	if err != nil {
		return 0, err
	}
	took, shares := time.Since(began), map[string]int{}
	for _, view := range views {
		shares[view.Worker]++
	}
	fmt.Printf("%d tasks of %s on workers with %d slots: %s, shared as %v\n", len(views), *sleep, *slots, took.Round(100*time.Millisecond), shares)
	return took, nil
}
