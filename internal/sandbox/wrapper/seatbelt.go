package wrapper

import (
	"fmt"
	"strings"
)

// In a profile the last matching rule wins. Mach services are closed because
// launchd and Apple events would run a program outside the sandbox.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read system-socket)
(allow signal process-info* (target same-sandbox))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.bsd.dirhelper" "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center"))
`

const seatbeltNetwork = `(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd"
  "com.apple.networkd" "com.apple.ocspd" "com.apple.trustd.agent"))
`

// The keychain holds an agent's sign-in, which its commands must not have.
const seatbeltAgent = `(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.securityd.xpc" "com.apple.FSEvents"))
`

// SeatbeltArgs returns the options that make sandbox-exec enforce the plan.
// Paths travel as parameters, so no name can alter the profile.
func (p Plan) SeatbeltArgs() []string {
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
