package e2e

import (
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAFrontLeavesASharedPipeAsItFoundIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	in, toServer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	defer toServer.Close()
	shared, cmd := in.Fd(), w.command(w.binary, "mcp")
	cmd.Stdin = in
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	_, _ = toServer.WriteString(toolCallLine(1, "list", struct{}{}))
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait() // it reports the signal
	flags, err := unix.FcntlInt(shared, unix.F_GETFL, 0)
	if err != nil || flags&unix.O_NONBLOCK != 0 {
		t.Errorf("the next program to read the pipe finds it non-blocking: %v", err)
	}
}
