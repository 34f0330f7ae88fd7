package mcpserver

import (
	"io/fs"
	"os"
	"syscall"
)

// StandardStreams returns the process's input and output for [ServeStdio]. Where it can, the input is
// non-blocking, so that a call runs on the thread that read it; waking another takes a third of a short call.
func StandardStreams() (in, out *os.File) {
	switch info, err := os.Stdin.Stat(); {
	case err != nil:
	case info.Mode()&fs.ModeNamedPipe != 0:
		// A script may share its pipe with later programs, so it is opened anew. Only Linux
		// can do that, and macOS would not tell of a named pipe's end anyway.
		if own, err := os.OpenFile("/proc/self/fd/0", os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			return own, os.Stdout
		}
	case info.Mode()&fs.ModeSocket != 0 && syscall.SetNonblock(syscall.Stdin, true) == nil:
		// The output may be the same socket, and only a new file notices the change.
		return os.NewFile(uintptr(syscall.Stdin), "stdin"), os.NewFile(uintptr(syscall.Stdout), "stdout")
	}
	return os.Stdin, os.Stdout
}
