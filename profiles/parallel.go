package profiles

import (
	"runtime"
	"slices"
	"sync"
)

// readAll applies read to each name, on all cores where there are enough to be worth it.
func readAll[T any](names []string, read func(string) T) []T {
	const leastShare = 64
	results, start := make([]T, len(names)), 0
	var readers sync.WaitGroup
	for share := range slices.Chunk(names, max(leastShare, len(names)/runtime.GOMAXPROCS(0)+1)) {
		into := results[start:]
		start += len(share)
		readers.Go(func() {
			for i, name := range share {
				into[i] = read(name)
			}
		})
	}
	readers.Wait()
	return results
}
