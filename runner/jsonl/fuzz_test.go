package jsonl

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzShortener checks that a valid line stays valid, with each string whole or a marked start of itself, wherever its chunks end.
func FuzzShortener(f *testing.F) {
	f.Add(`{"a":"x\"\\\u00e9é😀 and so on","b":[1,"",null]}`, uint8(3), uint8(9))
	f.Add(`"\ud83d\ude00"`, uint8(2), uint8(0))
	f.Fuzz(func(t *testing.T, line string, limit, split uint8) {
		if !json.Valid([]byte(line)) {
			t.Skip()
		}
		s, at := shortener{limit: int(limit)}, min(int(split), len(line))
		s.add([]byte(line[:at]))
		s.add([]byte(line[at:]))
		if !json.Valid(s.line) {
			t.Fatalf("%q is no JSON", s.line)
		}
		was, now := json.NewDecoder(strings.NewReader(line)), json.NewDecoder(strings.NewReader(string(s.line)))
		was.UseNumber()
		now.UseNumber()
		for before, err := was.Token(); err == nil; before, err = was.Token() {
			after, _ := now.Token()
			whole, _ := before.(string)
			kept, _ := after.(string)
			// A cut between the halves of a pair leaves a replacement character.
			if start, cut := strings.CutSuffix(kept, CutMark); after != before && (!cut || !strings.HasPrefix(whole, strings.TrimSuffix(start, "\uFFFD"))) {
				t.Errorf("%q became %q", before, after)
			}
		}
	})
}
