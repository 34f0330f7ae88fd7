package sandbox

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestStartGivesWhatAnOrdinaryStartDoes(t *testing.T) {
	s := newSite(t, "/tmp")
	must(t, os.Symlink("work", s.path("link")))
	const script = `pwd -P; env | sort; ulimit -n; umask; ls /proc/self/fd; grep -E '^(Sig(Blk|Ign)|Cap(Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status
		[ $(cut -d' ' -f6 /proc/$$/stat) = $$ ] && echo own session; exit 3`
	for _, layer := range []Layer{Command, Agent} {
		for _, dir := range []string{"link", "missing"} {
			var outcomes [2]string
			for i, run := range []func(*exec.Cmd) ([]byte, error){started, (*exec.Cmd).CombinedOutput} {
				cmd := s.confined(layer, s.workspace(), script)
				cmd.Dir, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Pdeathsig = s.path(dir), true, syscall.SIGTERM
				output, err := run(cmd)
				outcomes[i] = string(output) + err.Error()
			}
			if outcomes[0] != outcomes[1] || dir == "link" && !strings.HasSuffix(outcomes[0], "exit status 3") {
				t.Errorf("layer %d in %s:\n%s\nwant:\n%s", layer, dir, outcomes[0], outcomes[1])
			}
		}
	}
}

func TestStartFailsClosedAndLeavesNoDescriptor(t *testing.T) {
	s := newSite(t, "/tmp")
	var open [2]int
	for i := range open {
		cmd := s.confined(Command, s.workspace(), "true")
		cmd.Args[2] = s.path("missing")
		output, _ := started(cmd)
		if cmd.ProcessState.ExitCode() != ExitFailed || !strings.HasSuffix(string(output), "/missing: no such file or directory\n") {
			t.Errorf("%s: %s", cmd.ProcessState, output)
		}
		fds, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		open[i] = len(fds)
	}
	if open[1] > open[0] {
		t.Errorf("open descriptors: %v", open)
	}
}
