package sandbox

import (
	"testing"

	"deputy/internal/sandbox/wrapper"
)

func BenchmarkProbe(b *testing.B) {
	for b.Loop() {
		probe(wrapper.Candidates())
	}
}
