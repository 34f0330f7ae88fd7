package vendorcli_test

import (
	"testing"

	"deputy/runner"
	"deputy/runner/vendorcli"
)

func TestTooOld(t *testing.T) {
	for text, old := range map[string]bool{"1.9.1": true, "tool v0.74.2 (abc)": true, "1.11.0\n": false, "1.100.0": false, "2.0.0": false, "": false} {
		if err := vendorcli.TooOld(runner.Traits{}, text, "1.11.0"); (err != nil) != old {
			t.Errorf("%q: %v", text, err)
		}
	}
}
