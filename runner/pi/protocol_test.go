package pi_test

import (
	"strings"
	"testing"

	"deputy/runner"
	"deputy/runner/runnertest"
)

func transcript() runnertest.Transcript {
	return runnertest.Transcript{Adapter: standIn().Adapter, Opening: `{"type":"extension_ui_request","method":"setStatus","statusKey":"deputy","statusText":"1.11.0"}
{"type":"response","success":true,"id":"deputy-1"}`}
}

const starts = `{"type":"response","success":true,"id":"deputy-2","data":{"disposition":"started"}}
{"type":"message_end","message":{"role":"user"}}
`

func TestAPromptThatStartsNoRunFails(t *testing.T) {
	t.Parallel()
	transcript().Play(t, `{"type":"response","success":true,"id":"deputy-2","data":{"disposition":"handled"}}`).Fail(runner.Failed)
}

func TestAnotherExtensionsDialogIsCancelled(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"select", "confirm", "input", "editor"} {
		request := starts + `{"type":"extension_ui_request","id":"asked","title":"Sign in?","method":"` + method + `"}`
		if heard := transcript().Answer(t, request, `"asked"`, standIn().Success); !strings.Contains(heard, `"cancelled":true`) {
			t.Errorf("%s was answered with %s", method, heard)
		}
	}
}

func FuzzOutput(f *testing.F) {
	transcript().Fuzz(f, "response",
		starts+standIn().Text+"\n"+standIn().Success,
		starts+`{"type":"tool_execution_start","toolCallId":"c","toolName":"bash","args":{"command":"ls"}}
{"type":"extension_ui_request","id":"1","method":"input","title":"deputy","placeholder":"{\"call\":\"c\",\"kind\":\"command\",\"text\":\"ls\"}"}
{"type":"tool_execution_end","toolCallId":"c","result":{"content":[{"type":"text","text":"a"}]}}
{"type":"compaction_end","result":{"usage":{"input":9,"cost":{"total":1e308}}}}
{"type":"message_end","message":{"role":"assistant","stopReason":"error","errorMessage":"503","usage":{"input":-1,"cost":{"total":1e308}}}}
{"type":"auto_retry_start","attempt":1,"delayMs":9,"errorMessage":"503"}
{"type":"agent_settled","aborted":true}`,
	)
}
