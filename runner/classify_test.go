package runner_test

import (
	"testing"

	"deputy/runner"
)

func TestFailuresToldInWords(t *testing.T) {
	for message, want := range map[string]runner.Class{
		`401 {"message":"Unauthorized"}`:                                              runner.Auth,
		"endpoint: http://127.0.0.1:429/v1\n  status: 502 Bad Gateway":                runner.Outage,
		"Anthropic API error (429 Too Many Requests)":                                 runner.RateLimit,
		`429 {"code":"insufficient_quota"}`:                                           runner.Quota,
		"400 prompt is too long: 500123 tokens":                                       runner.LimitReached,
		"400 the field 'rate limit' is unknown":                                       runner.Failed,
		"error sending request for url (http://127.0.0.1:401/v1): closed":             runner.Connection,
		"the model m-500 is unknown":                                                  runner.Failed,
		"The input token count (9) exceeds the maximum number of tokens allowed (8).": runner.LimitReached,
		"400 Input is too long for requested model.":                                  runner.LimitReached,
		"Conversation history too large to compact - exceeds model context limit":     runner.LimitReached,
		"Throttling error: Too many tokens, please wait":                              runner.RateLimit,
		`{"type":"error","error":{"type":"api_error","message":"Try again."}}`:        runner.Outage,
		"Provider finish_reason: network_error":                                       runner.Connection,
		"Provider finish_reason: content_filter":                                      runner.Failed,
		"400 API key not valid. Please pass a valid API key.":                         runner.Auth,
	} {
		if got := runner.ClassOfFailure(0, message); got != want {
			t.Errorf("%q is %s, want %s", message, got, want)
		}
	}
}

func TestFinishReasons(t *testing.T) {
	for want, reasons := range map[runner.Stop][]string{
		runner.Finished: {"stop", "tool_calls", "function_call", "end_turn", "eos", "toolUse", "stop_sequence"},
		runner.CutOff:   {"length", "model_length", "max_tokens", "MAX_TOKENS", "model_context_window_exceeded"},
		runner.Filtered: {"content_filter", "content-filter", "content_filter: RECITATION", "refusal", "sensitive", "SAFETY"},
		runner.Broken:   {"error", "network_error", "abort", "insufficient_system_resource", "function_call_filter: MALFORMED_FUNCTION_CALL"},
	} {
		for _, reason := range reasons {
			if got := runner.StopOf(reason); got != want {
				t.Errorf("%q is %d, want %d", reason, got, want)
			}
		}
	}
}
