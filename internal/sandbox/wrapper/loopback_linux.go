package wrapper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// raiseLoopback brings up the private network, and listens in it on each
// allowed port for the parent to forward.
func (p Plan) raiseLoopback(s *script, channel int) {
	const purpose = "raise the loopback interface"
	request := &struct {
		name  [unix.IFNAMSIZ]byte
		flags uint16
		_     [22]byte
	}{name: [unix.IFNAMSIZ]byte{'l', 'o'}, flags: unix.IFF_UP}
	socket := s.add(purpose, unix.SYS_SOCKET, number(unix.AF_INET), number(unix.SOCK_DGRAM|unix.SOCK_CLOEXEC))
	s.add(purpose, unix.SYS_IOCTL, resultOf(socket), number(unix.SIOCSIFFLAGS), address(s, request))
	for _, port := range p.Ports {
		wire := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, port))
		v4 := &unix.RawSockaddrInet4{Family: unix.AF_INET, Port: wire, Addr: [4]byte{127, 0, 0, 1}}
		v6 := &unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: wire, Addr: [16]byte{15: 1}}
		s.listen(channel, port, unix.AF_INET, address(s, v4), unsafe.Sizeof(*v4))
		s.listen(channel, port, unix.AF_INET6, address(s, v6), unsafe.Sizeof(*v6))
	}
}

func (s *script) listen(channel int, port uint16, family int, at arg, size uintptr) {
	purpose := fmt.Sprintf("listen on port %d", port)
	socket := s.add(purpose, unix.SYS_SOCKET, number(family), number(unix.SOCK_STREAM|unix.SOCK_CLOEXEC))
	bound := s.add(purpose, unix.SYS_BIND, resultOf(socket), at, number(size))
	if family == unix.AF_INET6 { // a kernel may lack it
		socket.tolerate(unix.EAFNOSUPPORT)
		bound.tolerate(unix.EADDRNOTAVAIL)
	}
	s.add(purpose, unix.SYS_LISTEN, resultOf(socket), number(unix.SOMAXCONN)).after = bound
	s.hand(channel, socket).after = bound
}

// forward joins each connection made inside to the same port of the host's loopback.
func forward(listener int) {
	defer unix.Close(listener)
	for {
		inside, _, err := unix.Accept(listener)
		if err == nil {
			go relay(inside)
		} else if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ECONNABORTED) {
			return
		}
	}
}

func relay(inside int) {
	address, _ := unix.Getsockname(inside) // without one, neither attempt succeeds
	outside, err := dial(address)
	if err != nil {
		// The client's attempt has already succeeded, so it will not try the other IP version itself.
		switch address := address.(type) {
		case *unix.SockaddrInet4:
			outside, err = dial(&unix.SockaddrInet6{Addr: ip{15: 1}, Port: address.Port})
		case *unix.SockaddrInet6:
			outside, err = dial(loopback4(address.Port))
		}
	}
	if err != nil {
		_ = unix.SetsockoptLinger(inside, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // a reset, not an empty reply
		unix.Close(inside)
		return
	}
	in, out := stream(inside), stream(outside)
	defer in.Close()
	defer out.Close()
	done := make(chan struct{})
	go func() {
		pour(out, outside, in)
		close(done)
	}()
	pour(in, inside, out)
	<-done
}

// stream returns a socket that holds no thread while it waits, and that sends at once.
func stream(fd int) *os.File {
	// Without these it is only slower.
	_, _ = unix.SetNonblock(fd, true), unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	return os.NewFile(uintptr(fd), "connection")
}

func pour(to io.Writer, toFD int, from io.Reader) {
	_, _ = io.Copy(to, from) // either way the stream has ended
	_ = unix.Shutdown(toFD, unix.SHUT_WR)
}
