package wrapper

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// raiseLoopback brings up the private network, and listens in it on each
// allowed port for the parent to forward.
func (p Plan) raiseLoopback() error {
	if p.Network {
		return nil
	}
	if err := raise("lo"); err != nil {
		return fmt.Errorf("raise the loopback interface: %w", err)
	}
	if len(p.Ports) == 0 {
		return nil
	}
	var listeners []int
	for _, port := range p.Ports {
		v4, err := listen(unix.AF_INET, &unix.SockaddrInet4{Port: int(port), Addr: [4]byte{127, 0, 0, 1}})
		if err != nil {
			return fmt.Errorf("listen on 127.0.0.1:%d: %w", port, err)
		}
		listeners = append(listeners, v4)
		switch v6, err := listen(unix.AF_INET6, &unix.SockaddrInet6{Port: int(port), Addr: [16]byte{15: 1}}); {
		case err == nil:
			listeners = append(listeners, v6)
		case !errors.Is(err, unix.EAFNOSUPPORT) && !errors.Is(err, unix.EADDRNOTAVAIL): // a kernel without IPv6
			return fmt.Errorf("listen on [::1]:%d: %w", port, err)
		}
	}
	return p.handToParent(listeners...)
}

func raise(name string) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

func listen(family int, address unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err := unix.Bind(fd, address); err != nil {
		return -1, err
	}
	return fd, unix.Listen(fd, unix.SOMAXCONN)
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
