package proc

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no way to read another process's limits, so there the mark is
// only the variable, helped by ancestry.

const zombie = 5 // SZOMB

func markCeiling() mark { return 1 << 62 }
func brand(int, mark)   {}
func branded(int) bool  { return false }

// DieWithParent does nothing: macOS cannot tie a process to its parent.
func DieWithParent(*syscall.SysProcAttr) {}

func environmentMark(pid int) mark {
	argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return markIn(argumentsAndEnvironment)
}

// inspect reports false for a process that is gone or a zombie.
func inspect(pid int) (processInfo, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return processInfo{}, false
	}
	return processInfo{parent: int(info.Eproc.Ppid)}, true
}

func (s selector) find() []int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	children := map[int][]int{}
	var pids []int
	for i := range all {
		if all[i].Proc.P_stat == zombie {
			continue
		}
		pid, parent := int(all[i].Proc.P_pid), int(all[i].Eproc.Ppid)
		children[parent] = append(children[parent], pid)
		if session, _ := unix.Getsid(pid); s.session != 0 && session == s.session || s.holds(environmentMark(pid)) {
			pids = append(pids, pid)
		}
	}
	for i := 0; i < len(pids); i++ {
		for _, child := range children[pids[i]] {
			if !slices.Contains(pids, child) {
				pids = append(pids, child)
			}
		}
	}
	return pids
}
