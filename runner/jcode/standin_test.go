package jcode_test

import (
	"strings"
	"testing"
	"time"

	"deputy/runner"
	"deputy/runner/jcode"
	"deputy/runner/runnertest"
)

const (
	says = `echo '{"type":"text_delta","text":"done"}'; `
	done = `echo '{"type":"done"}'; `
)

// standIn has a shell script play jcode.
func standIn(t *testing.T, version, script string) *runnertest.Rig {
	t.Parallel()
	adapter := jcode.Adapter{Command: []string{"sh", "-c", `[ "$1" != --version ] || exec echo jcode v` + version + "\n" + script, "jcode"}}
	return runnertest.NewRig(t, adapter)
}

func TestRubbishIsSkipped(t *testing.T) {
	r := standIn(t, "0.67.1", says+`printf '{"type":"tex\n\n[1]\nnull\n{"type":"novelty","message":7}\n{"type":"novelty","text":"'; head -c 20000000 /dev/zero | tr '\0' x; echo '"}'; `+done)
	if answer, notices := r.Succeed("go"), r.Host.Events(runner.EventNotice); answer != "done" || len(notices) != 1 {
		t.Errorf("answer %q, notices %+v", answer, notices)
	}
}

func TestAHangAfterTheResultIsCutShort(t *testing.T) {
	if answer := standIn(t, "0.67.1", says+done+"trap '' TERM; sleep 1000").Succeed("go"); answer != "done" {
		t.Errorf("answer %q", answer)
	}
}

func TestCacheReadsOfClaudeAreAddedToTheInput(t *testing.T) {
	r := standIn(t, "0.67.1", `echo '{"type":"start","provider":"Claude"}'; echo '{"type":"tokens","input":100,"output":1,"cache_read_input":60,"cache_creation_input":5}'; `+done)
	if r.Succeed("go"); r.Host.Usage() != (runner.Usage{InputTokens: 165, CachedTokens: 60, OutputTokens: 1}) {
		t.Errorf("usage %+v", r.Host.Usage())
	}
}

func TestAProgramThatFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		version, script string
		class           runner.Class
		mentions        string
	}{
		"is too old":           {"0.9.0", done, runner.NotInstalled, "install.sh"},
		"exits at the start":   {"0.67.1", "echo unknown option >&2; exit 2", runner.Failed, "exit status 2: unknown option"},
		"exits with no result": {"0.67.1", says, runner.Crashed, "exit status 0"},
		"is killed":            {"0.67.1", "echo out of memory >&2; kill -KILL $$", runner.Crashed, "out of memory"},
		"is cut off":           {"0.67.1", says + `echo '{"type":"message_end","stop_reason":"length"}'; ` + done, runner.LimitReached, "cut off"},
	} {
		t.Run(name, func(t *testing.T) {
			if failure := standIn(t, c.version, c.script).Fail(c.class); !strings.Contains(failure.Message, c.mentions) {
				t.Error(failure.Message)
			}
		})
	}
}

func transcript() runnertest.Transcript {
	return runnertest.Transcript{Adapter: func(command []string) runner.Adapter { return jcode.Adapter{Command: command} }}
}

func TestRetryAfterGivesRetryAt(t *testing.T) {
	t.Parallel()
	if at := transcript().Play(t, `{"type":"error","message":"rate limit","retry_after_secs":7200}`).Fail(runner.RateLimit).RetryAt; time.Until(at) < time.Hour {
		t.Errorf("retry at %v", at)
	}
}

func FuzzOutput(f *testing.F) {
	transcript().Fuzz(f, "done", `{"type":"start","session_id":"s","provider":"Claude"}
{"type":"connection_phase","phase":"sending request"}
{"type":"text_delta","text":"one"}
{"type":"message_end","stop_reason":"length"}
{"type":"tokens","input":-100,"output":1,"cache_read_input":60}
{"type":"text_replace","text":"two"}
{"type":"tool_start"}
{"type":"tool_input","delta":"{\"command\":\"ls\"}"}
{"type":"tool_exec","id":"c","name":"bash"}
{"type":"tool_done","id":"c","name":"bash","output":"Exit code: 1"}
{"type":"message_end","stop_reason":"stop"}
{"type":"done"}`, `{"type":"error","message":"Tool 'x' is not allowed"}`)
}
