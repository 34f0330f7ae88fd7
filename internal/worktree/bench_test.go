package worktree

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkPrepare compares a snapshot plus an acquire with git worktree add on
// 50,000 files. Run it with -benchtime 1x.
func BenchmarkPrepare(b *testing.B) {
	w := newWorld(b, nil)
	var script strings.Builder
	script.WriteString("commit refs/heads/main\ncommitter test <test@example.invalid> 0 +0000\ndata 0\n")
	for i := range 50_000 {
		content := strings.Repeat(text(fmt.Sprint(i), nil), 10)
		fmt.Fprintf(&script, "M 100644 inline d%d/e%d/f%d\ndata %d\n%s\n", i/1000, i/25, i, len(content), content)
	}
	put(w.home, files{"import": script.String()})
	w.run(w.root, "sh", "-c", "git fast-import --quiet <../import && git reset -q --hard")
	put(w.root, files{"d0/e0/f0": "edited", "untracked": "new"})

	timed := func(total *time.Duration, run func()) {
		w.run(w.root, "sync")
		start := time.Now()
		run()
		*total += time.Since(start)
	}
	var plain, cold, warm time.Duration
	for b.Loop() {
		var tree *Worktree
		timed(&plain, func() { w.git(w.root, "worktree", "add", "-q", "--detach", b.TempDir()) })
		timed(&cold, func() { tree = w.acquire(Spec{}) })
		put(tree.Dir, files{"d1/e40/f1000": "edited"})
		w.finish(tree)
		timed(&warm, func() { w.acquire(Spec{}) })
	}
	b.ReportMetric(plain.Seconds()/float64(b.N), "plain-s")
	b.ReportMetric(cold.Seconds()/plain.Seconds(), "cold/plain")
	b.ReportMetric(warm.Seconds()/plain.Seconds(), "warm/plain")
}
