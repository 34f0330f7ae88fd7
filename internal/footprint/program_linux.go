package footprint

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseProgram drops the pages of the program's code and constants. The kernel maps them
// in large blocks around whatever start-up touched, and brings back from its cache what is needed again.
func releaseProgram() {
	smaps, _ := os.ReadFile("/proc/self/smaps") // without it, nothing is released
	for _, m := range unchangedMappings(string(smaps)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings are those of files that cannot be written and have no page of
// their own. Such a page, which a loader's relocation leaves, would be lost.
func unchangedMappings(smaps string) (unchanged []mapping) {
	var current mapping
	candidate := false
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			candidate = err == nil && (fields[1] == "r-xp" || fields[1] == "r--p") && fields[4] != "0"
		case len(fields) < 2:
		case fields[0] == "Anonymous:" || fields[0] == "Swap:":
			candidate = candidate && fields[1] == "0"
		case fields[0] == "VmFlags:" && candidate:
			unchanged = append(unchanged, current)
		}
	}
	return unchanged
}
