package vendorcli_test

import (
	"testing"

	"deputy/runner"
	"deputy/runner/vendorcli"
)

func TestClassify(t *testing.T) {
	for message, want := range map[string]runner.Class{
		`401 {"message":"Unauthorized"}`:                                  runner.Auth,
		"endpoint: http://127.0.0.1:429/v1\n  status: 502 Bad Gateway":    runner.Outage,
		"Anthropic API error (429 Too Many Requests)":                     runner.RateLimit,
		`429 {"code":"insufficient_quota"}`:                               runner.Quota,
		"400 prompt is too long: 500123 tokens":                           runner.LimitReached,
		"400 the field 'rate limit' is unknown":                           runner.Failed,
		"error sending request for url (http://127.0.0.1:401/v1): closed": runner.Connection,
		"the model m-500 is unknown":                                      runner.Failed,
	} {
		if got := vendorcli.Classify(message); got != want {
			t.Errorf("%q is %s, want %s", message, got, want)
		}
	}
}

func TestTooOld(t *testing.T) {
	for text, old := range map[string]bool{"1.9.1": true, "tool v0.74.2 (abc)": true, "1.11.0\n": false, "1.100.0": false, "2.0.0": false, "": false} {
		if err := vendorcli.TooOld(runner.Traits{}, text, "1.11.0"); (err != nil) != old {
			t.Errorf("%q: %v", text, err)
		}
	}
}
