package sandbox

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"deputy/internal/sandbox/wrapper"
)

// BenchmarkStart alternates bare and confined starts, so that load weighs on both.
func BenchmarkStart(b *testing.B) {
	s := newSite(b, "/tmp")
	rules := s.workspace()
	shell := s.shell(ShellOptions{Rules: rules})
	for _, way := range []struct {
		name    string
		command func() *exec.Cmd
	}{
		{"command", func() *exec.Cmd { return s.confined(Command, rules, ":") }},
		{"agent", func() *exec.Cmd { return s.confined(Agent, rules, ":") }},
		{"shell", func() *exec.Cmd { return s.command(shell.Path(), ":") }},
	} {
		b.Run(way.name, func(b *testing.B) {
			var bare, confined []time.Duration
			for b.Loop() {
				bare = append(bare, timeRun(b, func() *exec.Cmd { return s.command("/bin/sh", "-c", ":") }))
				confined = append(confined, timeRun(b, way.command))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(bare), "bare-ms")
			b.ReportMetric(medianMillis(confined)-medianMillis(bare), "added-ms")
		})
	}
}

func timeRun(b *testing.B, command func() *exec.Cmd) time.Duration {
	start := time.Now()
	must(b, command().Run())
	return time.Since(start)
}

func medianMillis(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func BenchmarkProbe(b *testing.B) {
	for b.Loop() {
		probe(wrapper.Candidates())
	}
}
