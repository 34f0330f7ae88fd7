package main

import (
	"math/rand/v2"
	"strings"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// sentence returns n made-up words.
func sentence(random *rand.Rand, n int) string {
	var text strings.Builder
	for range n {
		for range 2 + random.IntN(7) {
			text.WriteByte(byte('a' + random.IntN(26)))
		}
		text.WriteByte(' ')
	}
	return strings.TrimSpace(text.String())
}
