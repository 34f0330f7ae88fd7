package acp_test

import (
	"strings"
	"testing"

	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/runnertest"
)

func transcript() runnertest.Transcript {
	opening := result([]byte(`"deputy-1"`), `{"protocolVersion":1}`) + "\n" + result([]byte(`"deputy-2"`), `{"sessionId":"s"}`)
	return runnertest.Transcript{Adapter: standIn().Adapter, Opening: opening}
}

const asks = `{"id":77,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"c","kind":"execute","title":"ls"},` +
	`"options":[{"optionId":"once","name":"","kind":"allow_once"}]}}`

func TestARequestThatIsTakenBackIsAnswered(t *testing.T) {
	t.Parallel()
	tr := transcript()
	tr.Access = profiles.ReadOnly
	request := strings.Replace(asks, `"ls"`, `"# deputy-allow: network\nls"`, 1) + "\n" + `{"method":"$/cancel_request","params":{"requestId":77}}`
	if heard := tr.Answer(t, request, `"id":77`, standIn().Success); !strings.Contains(heard, "cancelled") {
		t.Errorf("it was told %s", heard)
	}
}

func TestAnUnknownRequestIsRefused(t *testing.T) {
	t.Parallel()
	if heard := transcript().Answer(t, says("done")+"\n"+`{"id":77,"method":"terminal/create"}`, `"id":77`, standIn().Success); !strings.Contains(heard, "-32601") {
		t.Errorf("it was told %s", heard)
	}
}

func TestNoticesAndCompactionsAreTold(t *testing.T) {
	t.Parallel()
	r := transcript().Play(t, update(`{"sessionUpdate":"notice","severity":"warning","title":"Slow","description":"A smaller model answers."}`), update(`{"sessionUpdate":"plan_update"}`),
		update(`{"sessionUpdate":"compaction_update","status":"in_progress"}`), update(`{"sessionUpdate":"compaction_update","status":"completed"}`), says("done"), standIn().Success)
	r.Succeed("go")
	if notices := r.Host.Events(runner.EventNotice); len(notices) != 1 || notices[0].Text != "Slow: A smaller model answers." || len(r.Host.Events(runner.EventCompaction)) != 1 {
		t.Errorf("notices %+v, compactions %+v", notices, r.Host.Events(runner.EventCompaction))
	}
}

func FuzzOutput(f *testing.F) {
	transcript().Fuzz(f, "end_turn",
		says("done")+"\n"+result([]byte(`"deputy-3"`), `{"stopReason":"end_turn","usage":{"inputTokens":7,"cachedReadTokens":3,"outputTokens":2,"totalTokens":12}}`),
		strings.Join([]string{
			update(`{"sessionUpdate":"tool_call","toolCallId":"c","title":"t","kind":"edit","status":"in_progress","locations":[{"path":"a"}],"rawInput":{"command":"ls"}}`), asks,
			`{"method":"$/cancel_request","params":{"requestId":77}}`,
			update(`{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"failed","content":[{"type":"content","content":{"type":"text","text":"no"}}]}`),
			update(`{"sessionUpdate":"usage_update","used":1,"size":9,"cost":{"amount":0.5,"currency":"USD"}}`),
			update(`{"sessionUpdate":"agent_message_chunk","messageId":"m","content":{"type":"text","text":"a"},"_meta":{"reset":true,"usage":{"inputTokens":-4,"outputTokens":1,"totalTokens":0}}}`),
			update(`{"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"[Retry 1/10] SERVER_ERROR. Retrying in 5s..."}}`),
			update(`{"sessionUpdate":"session_info_update","_meta":{"opencode/retry":{"nextRetryAt":"2030-01-02T03:04:05Z","error":{"status":429}}}}`),
		}, "\n"),
		`{"id":"deputy-3","error":{"code":-32603,"message":"Internal error","data":{"details":"overloaded"}}}`,
	)
}
