package wrapper

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// In a profile the last matching rule wins. Mach services are closed because
// launchd and Apple events would run a program outside the sandbox.
const seatbeltBase = `(version 1)
(deny default)
(deny file-link)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read system-socket)
(allow signal process-info* (target same-sandbox))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx") (subpath "/dev/fd"))
(allow file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.bsd.dirhelper" "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center"
  "com.apple.PowerManagement.control"))
`

const seatbeltNetwork = `(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd"
  "com.apple.networkd" "com.apple.ocspd" "com.apple.trustd.agent"))
`

// A server on all addresses, which is Node's default, does not count as one on localhost.
const seatbeltLoopback = `(allow network-bind network-inbound (local tcp "*:*"))
(allow network-outbound (remote tcp "localhost:*"))
`

// The keychain holds an agent's sign-in, which its commands must not have.
const seatbeltAgent = `(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.securityd.xpc" "com.apple.FSEvents"))
`

// SeatbeltArgs returns the options that make sandbox-exec enforce the plan.
// Paths travel as parameters, so no name can alter the profile. sockets is the
// kernel's table net.inet.tcp.pcblist_n, whose servers stay out of reach.
func (p Plan) SeatbeltArgs(sockets []byte) []string {
	var args []string
	param := func(path string) string {
		name := fmt.Sprintf("P%d", len(args)/2)
		args = append(args, "-D", name+"="+path)
		return `(param "` + name + `")`
	}
	var profile strings.Builder
	rule := func(format string, values ...any) { fmt.Fprintf(&profile, format+"\n", values...) }
	profile.WriteString(seatbeltBase)
	for _, path := range p.Paths {
		name := param(path.Name)
		switch path.Access {
		case Write:
			rule("(allow file-read-data file-read-xattr file-write* file-link network-bind network-inbound network-outbound (subpath %s))", name)
			rule("(deny file-write-unlink (require-all (literal %s) (vnode-type DIRECTORY)))", name)
		case Read:
			rule("(allow file-read-data file-read-xattr (subpath %s))", name)
			rule("(deny file-write* file-link (subpath %s))", name)
		case Hidden:
			// Metadata stays readable, or paths below could not be resolved.
			rule("(deny file-read-data file-read-xattr file-write* file-link network-outbound (subpath %s))", name)
		}
	}
	if p.Network {
		profile.WriteString(seatbeltNetwork)
	} else if taken, known := serverPorts(sockets); p.HostLoopback && known {
		profile.WriteString(seatbeltLoopback)
		for _, port := range taken {
			rule(`(deny network-outbound (remote tcp "localhost:%d"))`, port)
		}
	}
	if p.Agent {
		profile.WriteString(seatbeltAgent)
	}
	if p.AnySocket {
		rule("(allow network-outbound (remote unix-socket))")
	}
	for _, port := range p.Ports {
		rule(`(allow network-outbound (remote tcp "localhost:%d"))`, port)
	}
	for _, socket := range p.Sockets {
		rule("(allow network-outbound (literal %s))", param(socket))
	}
	return append(args, "-p", profile.String())
}

// serverPorts returns the local ports of the sockets that have no peer. The table
// has a header, records that start with their length and kind, and the header again.
func serverPorts(table []byte) (ports []uint16, known bool) {
	const header, kindInternet, peerPort, localPort = 24, 0x10, 16, 18
	if len(table) < header {
		return nil, false
	}
	for table = table[header:]; len(table) > header; {
		size := (int(binary.LittleEndian.Uint32(table)) + 7) &^ 7
		if size == 0 || size > len(table) {
			return nil, false
		}
		if binary.LittleEndian.Uint32(table[4:]) == kindInternet && binary.BigEndian.Uint16(table[peerPort:]) == 0 {
			ports = append(ports, binary.BigEndian.Uint16(table[localPort:]))
		}
		table = table[size:]
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port uint16) bool { return port == 0 }), true
}
