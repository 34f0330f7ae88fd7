package mcpserver

import (
	"io/fs"
	"os"
	"syscall"
)

// StandardStreams returns the process's input and output for [ServeStdio]. A pipe or socket is made
// non-blocking, so that a call runs on the thread that read it; waking another takes a third of a short call.
func StandardStreams() (in, out *os.File) {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin, os.Stdout
	}
	// The output may be the same socket, and only a new file notices the change.
	return os.NewFile(uintptr(syscall.Stdin), "stdin"), os.NewFile(uintptr(syscall.Stdout), "stdout")
}
