package daemon

import (
	"os"

	"golang.org/x/sys/unix"

	"deputy/internal/home"
)

func peerPID(fd int) int {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(credentials.Pid)
}

// onRemoval calls removed when the home is moved, or the socket or a lock is
// deleted. It asks for no other event, so the database's writes wake nothing.
func onRemoval(h home.Home, removed func()) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return err
	}
	events := os.NewFile(uintptr(fd), "inotify")
	for path, mask := range map[string]uint32{h.Dir: unix.IN_MOVE_SELF, h.Run(): unix.IN_MOVE_SELF | unix.IN_DELETE | unix.IN_MOVED_FROM} {
		if _, err := unix.InotifyAddWatch(fd, path, mask); err != nil {
			events.Close()
			return err
		}
	}
	go func() {
		if _, err := events.Read(make([]byte, 4096)); err == nil {
			removed()
		}
	}()
	return nil
}
