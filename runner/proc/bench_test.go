package proc_test

import (
	"io"
	"os/exec"
	"testing"

	"deputy/runner/proc"
)

// BenchmarkInstantChild compares starting and reaping a tree with a bare spawn.
func BenchmarkInstantChild(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			if _, err := exec.CommandContext(b.Context(), "true").Output(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("tree", func(b *testing.B) {
		family := proc.NewFamily(b.TempDir())
		for b.Loop() {
			p, err := family.Start(exec.CommandContext(b.Context(), "true"), "")
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, p.Stdout)
			p.Stdout.Close()
			<-p.Done()
		}
	})
}
