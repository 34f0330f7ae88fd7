package wrapper

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"deputy/internal/sandbox/caller"
)

// Self returns a path that starts this binary, even once it has been replaced on disk.
func Self() string { return "/proc/self/exe" }

// Candidates lists the mechanisms worth trying, best first, and the Landlock ABI.
func Candidates() ([]Mechanism, int) {
	fileLimit() // while this process has few files open
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return []Mechanism{Namespaces}, 0
	}
	return []Mechanism{Namespaces, Landlock}, int(abi)
}

// Wrap returns the program that runs target under the plan when started with
// attr, which it fills in.
func (p Plan) Wrap(target Program, attr *syscall.SysProcAttr) (Program, error) {
	if p.needsParent() {
		return stage(parentName, p, target), nil
	}
	return stage(confineName, p, target), p.addNamespaces(attr)
}

// needsParent reports whether a process must stay outside to serve the confined one.
func (p Plan) needsParent() bool { return p.Mechanism == Landlock || len(p.Ports) > 0 }

func (p Plan) addNamespaces(attr *syscall.SysProcAttr) (err error) {
	if p.Mechanism != Namespaces {
		return nil
	}
	attr.Cloneflags |= unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE}
	if !p.Network {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	uid, gid := os.Geteuid(), os.Getegid()
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	if held, err := capabilities(); err != nil || held&mapIDCaps != mapIDCaps {
		return err
	}
	// Root often works in a checkout that another user owns.
	if attr.UidMappings, err = allIDs("/proc/self/uid_map"); err != nil {
		return err
	}
	attr.GidMappings, err = allIDs("/proc/self/gid_map")
	return err
}

// allIDs maps every id of the current user namespace to itself.
func allIDs(file string) ([]syscall.SysProcIDMap, error) {
	text, err := caller.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var ids []syscall.SysProcIDMap
	for fields := strings.Fields(text); len(fields) >= 3; fields = fields[3:] {
		first, _ := strconv.Atoi(fields[0])
		size, _ := strconv.Atoi(fields[2])
		ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ids, nil
}

// enter confines the calling thread, which must go on to exec. Package
// initialisation is locked to the main thread.
func (p Plan) enter() error {
	s, err := scriptHere()
	if err != nil {
		return err
	}
	if err := p.confine(s, -1); err != nil {
		return err
	}
	return s.explain(s.run())
}

// confine adds the steps that confine a process, which hands the parent what it is to serve over channel.
func (p Plan) confine(s *script, channel int) error {
	guard := p.guardReads()
	switch {
	case p.Mechanism == Namespaces:
		if err := p.mount(s, guard); err != nil {
			return err
		}
		if !p.Network {
			p.raiseLoopback(s, channel)
		}
	case p.Mechanism != Landlock || p.ABI < abiTruncate:
		return fmt.Errorf("%s with Landlock ABI %d cannot confine", p.Mechanism, p.ABI)
	}
	s.add("forbid new privileges", unix.SYS_PRCTL, number(unix.PR_SET_NO_NEW_PRIVS), number(1))
	if err := p.landlock(s, guard); err != nil {
		return fmt.Errorf("apply Landlock: %w", err)
	}
	p.seccomp(s, channel)
	return p.dropCapabilities(s)
}

const (
	// fileCaps let root go on ignoring file owners. They lift no confinement.
	fileCaps = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER
	// mapIDCaps let root map its ids into a user namespace.
	mapIDCaps = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETFCAP
)

// capabilities returns the low word of the effective set.
func capabilities() (uint32, error) {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return sets[0].Effective, err
}

// dropCapabilities is final even for root, because no_new_privs is set.
func (p Plan) dropCapabilities(s *script) error {
	held, err := capabilities()
	if err != nil {
		return fmt.Errorf("read capabilities: %w", err)
	}
	if p.Mechanism == Namespaces && os.Geteuid() == 0 {
		held = fileCaps | mapIDCaps // root has them all in its new namespace
	}
	keep := held & fileCaps
	if p.Agent && p.Mechanism == Namespaces {
		keep |= held & mapIDCaps // for a sandbox of the agent's own
	}
	header, sets := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &[2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	s.add("drop capabilities", unix.SYS_CAPSET, address(s, header), address(s, sets))
	return nil
}
