package e2e

import (
	"strings"
	"testing"
)

func TestMetadataOfAnyDepthComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// SQLite reads JSON only to a depth of 1,000.
	deep := `{"a":` + strings.Repeat("[", 3000) + strings.Repeat("]", 3000) + `}`
	id := w.submit("hello", "--agent-kind", "cat", "--access", "read-only", "--metadata", deep)
	equal(t, string(w.status(id).Metadata), deep)
	equal(t, w.answer(id), "hello")
}
