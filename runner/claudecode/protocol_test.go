package claudecode_test

import (
	"strings"
	"testing"

	"deputy/runner"
	"deputy/runner/runnertest"
)

func transcript() runnertest.Transcript {
	return runnertest.Transcript{Adapter: standIn().Adapter, Opening: `{"type":"control_response","response":{"subtype":"success","request_id":"deputy-1"}}`}
}

func says(id, text string) string {
	return `{"type":"assistant","message":{"id":"` + id + `","content":[{"type":"text","text":"` + text + `"}]}}`
}

func stops(reason string) string {
	return `{"type":"stream_event","event":{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":5}}}`
}

func result(fields string) string { return `{"type":"result","subtype":"success",` + fields + `}` }

const nudge = `{"type":"user","isSynthetic":true,"message":{"content":[{"type":"text","text":"Go on."}]}}`

func TestEachWayToEnd(t *testing.T) {
	t.Parallel()
	refused := func(kind string) string {
		return `{"type":"assistant","error":"` + kind + `"}` + "\n" + result(`"is_error":true,"terminal_reason":"api_error"`)
	}
	for lines, class := range map[string]runner.Class{
		`{"type":"result","subtype":"error_max_turns","is_error":true}`:    runner.LimitReached,
		result(`"is_error":true,"terminal_reason":"blocking_limit"`):       runner.LimitReached,
		result(`"is_error":true,"terminal_reason":"rapid_refill_breaker"`): runner.LimitReached,
		result(`"terminal_reason":"hook_stopped"`):                         runner.Failed,
		result(`"terminal_reason":"tool_deferred"`):                        runner.Failed,
		refused("max_output_tokens"):                                       runner.LimitReached,
		refused("account_on_hold"):                                         runner.Auth,
		refused("verification_required"):                                   runner.Auth,
	} {
		t.Run(lines, func(t *testing.T) { transcript().Play(t, lines).Fail(class) })
	}
}

func TestOnlyAnUnfinishedReplyIsJoinedToTheNext(t *testing.T) {
	t.Parallel()
	end := says("z", "last") + "\n" + stops("end_turn") + "\n" + result(`"result":"last"`)
	for want, lines := range map[string][]string{
		"one two last": {says("a", "one "), stops("max_tokens"), nudge, says("b", "two "), nudge},
		"one last":     {says("a", "one "), stops("max_tokens"), nudge, says("b", "a try that is made again ")},
		"last":         {says("a", "an answer that a hook turns down "), stops("end_turn"), nudge},
	} {
		if answer := transcript().Play(t, append(lines, end)...).Succeed("go"); answer != want {
			t.Errorf("answer %q, want %q", answer, want)
		}
	}
}

func TestACompactionIsTold(t *testing.T) {
	t.Parallel()
	r := transcript().Play(t, `{"type":"system","subtype":"compact_boundary"}`, standIn().Success)
	if r.Succeed("go"); len(r.Host.Events(runner.EventCompaction)) != 1 {
		t.Error("no event")
	}
}

func TestAnUnknownRequestIsRefused(t *testing.T) {
	t.Parallel()
	heard := transcript().Answer(t, `{"type":"control_request","request_id":"asked","request":{"subtype":"elicitation"}}`, `"asked"`, standIn().Success)
	if !strings.Contains(heard, `"subtype":"error"`) {
		t.Errorf("it was told %s", heard)
	}
}

func FuzzOutput(f *testing.F) {
	transcript().Fuzz(f, "success",
		strings.Join([]string{
			`{"type":"system","subtype":"init","session_id":"s","mcp_servers":[{"name":"a","status":"connected"}]}`, `{"type":"system","subtype":"status","status":"requesting"}`,
			`{"type":"stream_event","event":{"type":"message_start","message":{"usage":{"input_tokens":9,"cache_read_input_tokens":2}}}}`,
			says("a", "one"), stops("max_tokens"), nudge, says("b", "two"), result(`"result":"two","total_cost_usd":0.1,"modelUsage":{"m":{"inputTokens":20}}`),
		}, "\n"),
		`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"ls"}}]}}
{"type":"control_request","request_id":"1","request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion","input":{"questions":[{"question":"?"}]}}}
{"type":"control_request","request_id":"2","request":{"subtype":"hook_callback","callback_id":"PostToolUse"}}
{"type":"control_cancel_request","request_id":"1"}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":[{"type":"image"}]}]}}`,
		`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":9}}
{"type":"system","subtype":"api_retry","attempt":1,"retry_delay_ms":5,"error_status":429,"error":"rate_limit"}`,
		result(`"total_cost_usd":-1,"modelUsage":{"m":{"inputTokens":9223372036854775807,"outputTokens":9223372036854775807}}`),
	)
}
