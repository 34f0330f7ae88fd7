// Command bench measures the time from starting `deputy mcp` to its replies to
// initialize and tools/list, beside a bare mcp-go server's. It fails if deputy
// takes more than twice as long to answer initialize.
//
// Run it from the repository: go run ./bench
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

const (
	maxRatio = 2.0
	warmUps  = 3

	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"0"}}}` + "\n"
	listTools  = `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" + `{"jsonrpc":"2.0","id":2,"method":"tools/list"}` + "\n"
)

// A subject is a server, and its times from start to each reply.
type subject struct {
	program             string
	args                []string
	initialized, listed []time.Duration
}

func main() {
	runs := flag.Uint("runs", 101, "starts of each server")
	flag.Parse()
	if err := run(max(int(*runs), 1)); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(runs int) (err error) {
	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", scratch, "deputy/cmd/deputy", "deputy/bench/bare")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("build the servers: %w", err)
	}
	bare, deputy := &subject{program: "bare"}, &subject{program: "deputy", args: []string{"mcp"}}
	defer func() { err = errors.Join(err, command(scratch, "deputy", "daemon", "stop").Run()) }()

	// Taking turns, in alternating order, spreads the machine's load over both.
	order := []*subject{bare, deputy}
	for range warmUps + runs {
		for _, s := range order {
			if err := s.measure(scratch); err != nil {
				return fmt.Errorf("%s: %w", s.program, err)
			}
		}
		slices.Reverse(order)
	}

	fmt.Printf("Milliseconds from start, median (90th percentile) of %d runs; %s/%s, %d CPUs, %s\n\n",
		runs, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	fmt.Printf("%-12s%16s%16s%8s\n", "reply to", "bare mcp-go", "deputy", "ratio")
	ratio := report("initialize", bare.initialized, deputy.initialized)
	report("tools/list", bare.listed, deputy.listed)
	if ratio > maxRatio {
		return fmt.Errorf("deputy takes %.2f times as long to answer initialize; the limit is %.0f", ratio, maxRatio)
	}
	return nil
}

// command runs a built program with the scratch folder as its home, and no other variable.
func command(scratch, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(scratch, program), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = scratch, []string{"HOME=" + scratch}, os.Stderr
	return cmd
}

func (s *subject) measure(scratch string) (err error) {
	cmd := command(scratch, s.program, s.args...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	replies := bufio.NewReader(out)
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close(), cmd.Wait()) }()
	ask := func(request string, times *[]time.Duration) error {
		if _, err := io.WriteString(in, request); err != nil {
			return err
		}
		line, err := replies.ReadBytes('\n')
		*times = append(*times, time.Since(began))
		var reply struct{ Result json.RawMessage }
		if err == nil && (json.Unmarshal(line, &reply) != nil || reply.Result == nil) {
			return fmt.Errorf("the reply %q holds no result", line)
		}
		return err
	}
	if err := ask(initialize, &s.initialized); err != nil {
		return err
	}
	return ask(listTools, &s.listed)
}

// report prints one row, and returns the ratio of the medians.
func report(name string, bare, deputy []time.Duration) float64 {
	cell := func(times []time.Duration) string {
		return fmt.Sprintf("%.2f (%.2f)", percentile(times, 50), percentile(times, 90))
	}
	ratio := percentile(deputy, 50) / percentile(bare, 50)
	fmt.Printf("%-12s%16s%16s%8.2f\n", name, cell(bare), cell(deputy), ratio)
	return ratio
}

// percentile is in milliseconds, and leaves out the warm-up runs.
func percentile(times []time.Duration, percent int) float64 {
	sorted := slices.Sorted(slices.Values(times[warmUps:]))
	return sorted[len(sorted)*percent/100].Seconds() * 1000
}
