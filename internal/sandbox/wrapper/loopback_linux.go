package wrapper

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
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
func forward(fd int) {
	file := os.NewFile(uintptr(fd), "service")
	listener, err := net.FileListener(file)
	file.Close()
	if err != nil {
		return
	}
	defer listener.Close()
	for {
		inside, err := listener.Accept()
		if err != nil {
			return
		}
		go relay(inside.(*net.TCPConn))
	}
}

func relay(inside *net.TCPConn) {
	defer inside.Close()
	address := inside.LocalAddr().(*net.TCPAddr)
	outside, err := net.DialTCP("tcp", nil, address)
	if err != nil {
		// The client's attempt has already succeeded, so it will not try the other IP version itself.
		other := net.IPv4(127, 0, 0, 1)
		if address.IP.To4() != nil {
			other = net.IPv6loopback
		}
		outside, err = net.DialTCP("tcp", nil, &net.TCPAddr{IP: other, Port: address.Port})
	}
	if err != nil {
		_ = inside.SetLinger(0) // a reset, not an empty reply
		return
	}
	defer outside.Close()
	done := make(chan struct{})
	go func() {
		pour(outside, inside)
		close(done)
	}()
	pour(inside, outside)
	<-done
}

func pour(to, from *net.TCPConn) {
	_, _ = io.Copy(to, from) // either way the stream has ended
	_ = to.CloseWrite()
}
