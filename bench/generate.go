package main

import (
	"fmt"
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

// paragraph returns about 2 KB in lines.
func paragraph(random *rand.Rand) string {
	var text strings.Builder
	for range 35 {
		text.WriteString(sentence(random, 10) + "\n")
	}
	return text.String()
}

// writeFiles writes n paragraphs into folders of 25 below dir.
func (w *world) writeFiles(random *rand.Rand, dir string, n int) {
	for i := range n {
		w.write(fmt.Sprintf("%s/folder%d/file%d.txt", dir, i/25, i), paragraph(random))
	}
}
