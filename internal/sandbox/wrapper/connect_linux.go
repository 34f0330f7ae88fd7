package wrapper

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Without a network namespace a command shares the host's loopback. Landlock
// then refuses it every TCP connection, and the parent makes those that lead to
// an allowed service or to where the command itself has listened.

// brokersTCP reports whether the parent listens and connects for the command.
func (p Plan) brokersTCP() bool { return p.Mechanism == Landlock && !p.Network && p.ABI >= abiTCP }

type broker struct {
	services []uint16
	mu       sync.Mutex
	own      []netip.AddrPort
}

// answer carries out a call of listen or connect, or has the kernel go on with it.
func (b *broker) answer(listener int, n notification) (proceed bool, err error) {
	socket, err := socketOf(n)
	if err != nil {
		return false, err
	}
	defer unix.Close(socket)
	domain, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		return false, err
	}
	isIP := domain == unix.AF_INET || domain == unix.AF_INET6
	if n.number == unix.SYS_CONNECT && !isIP {
		return true, nil // if the descriptor is swapped meanwhile, Landlock refuses
	}
	var target netip.AddrPort
	if n.number == unix.SYS_CONNECT {
		if target, err = addressOf(n); err != nil {
			return false, err
		}
	}
	// The pid could have passed to another process.
	if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); err != nil {
		return false, err
	}
	switch {
	case n.number == unix.SYS_CONNECT:
		return false, b.connect(socket, target)
	case isIP:
		return false, b.listen(socket, int(int32(n.args[1])))
	}
	return false, unix.Listen(socket, int(int32(n.args[1])))
}

func socketOf(n notification) (int, error) {
	caller, err := statusOf(n.pid)
	if err != nil {
		return -1, err
	}
	handle, err := unix.PidfdOpen(caller.process, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	return unix.PidfdGetfd(handle, int(int32(n.args[0])), 0)
}

func addressOf(n notification) (netip.AddrPort, error) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.pid))
	if err != nil {
		return netip.AddrPort{}, err
	}
	defer memory.Close()
	raw := make([]byte, unix.SizeofSockaddrInet6)
	if _, err := memory.ReadAt(raw[:min(uint32(n.args[2]), unix.SizeofSockaddrInet6)], int64(n.args[1])); err != nil {
		return netip.AddrPort{}, unix.EFAULT
	}
	switch port := binary.BigEndian.Uint16(raw[2:]); binary.NativeEndian.Uint16(raw) {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:8])), port), nil
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:24])), port), nil
	}
	return netip.AddrPort{}, unix.EAFNOSUPPORT
}

// listen keeps the server from other machines, whatever address it has.
func (b *broker) listen(socket, backlog int) error {
	if device, _ := unix.GetsockoptString(socket, unix.SOL_SOCKET, unix.SO_BINDTODEVICE); device != "lo" {
		if err := unix.BindToDevice(socket, "lo"); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := unix.Listen(socket, backlog); err != nil {
		return err
	}
	bound, err := unix.Getsockname(socket)
	switch address := bound.(type) {
	case *unix.SockaddrInet4:
		b.own = append(b.own, netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port)))
	case *unix.SockaddrInet6:
		ip, port := netip.AddrFrom16(address.Addr).Unmap(), uint16(address.Port)
		b.own = append(b.own, netip.AddrPortFrom(ip, port))
		if only, err := unix.GetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY); err == nil && only == 0 && ip.IsUnspecified() {
			b.own = append(b.own, netip.AddrPortFrom(netip.IPv4Unspecified(), port))
		}
	}
	return err
}

func (b *broker) connect(socket int, target netip.AddrPort) error {
	ip, port := target.Addr(), target.Port()
	if ip.IsUnspecified() && ip.Is4() {
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	} else if ip.IsUnspecified() {
		ip = netip.IPv6Loopback()
	}
	switch {
	case !ip.Unmap().IsLoopback():
		return unix.ENETUNREACH
	case !slices.Contains(b.services, port) && !b.serves(ip.Unmap(), port):
		return unix.ECONNREFUSED
	case ip.Is4():
		return unix.Connect(socket, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(port)})
	}
	return unix.Connect(socket, &unix.SockaddrInet6{Addr: ip.As16(), Port: int(port)})
}

func (b *broker) serves(ip netip.Addr, port uint16) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.own, func(own netip.AddrPort) bool {
		return own.Port() == port && (own.Addr() == ip || own.Addr().IsUnspecified() && own.Addr().Is4() == ip.Is4())
	})
}
