package wrapper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Remote is a server that runs a shell's commands for it.
//
// The shell sends Token together with its three standard streams, and then the
// length of a [Call], a newline and that call. The server answers with the exit status as one byte, followed
// by the reason if the command did not run. A shell that hangs up ends its command.
type Remote struct {
	Socket, Token string
}

// Call is one start of a shell.
type Call struct {
	Dir       string
	Args, Env []string
}

func (r Remote) run(args []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("find the working folder: %w", err)
	}
	fd, err := dial(&unix.SockaddrUnix{Name: r.Socket})
	if err == nil {
		err = unix.Sendmsg(fd, []byte(r.Token), unix.UnixRights(0, 1, 2), nil, 0)
	}
	if err != nil {
		return fmt.Errorf("reach deputy at %s: %w", r.Socket, err)
	}
	conn := os.NewFile(uintptr(fd), r.Socket)
	call := Encode(&Call{dir, args, os.Environ()})
	if _, err := conn.WriteString(strconv.Itoa(len(call)) + "\n" + call); err != nil {
		return err
	}
	reply, err := io.ReadAll(conn)
	switch len(reply) {
	case 0:
		return errors.Join(errors.New("deputy hung up"), err)
	case 1:
		syscall.Exit(int(reply[0]))
	}
	return errors.New(string(reply[1:]))
}
