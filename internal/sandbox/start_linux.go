package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"deputy/internal/sandbox/wrapper"
)

// Start is cmd.Start, but quicker for a command from [Machine.Confine] that has no context and whose streams are files.
func Start(cmd *exec.Cmd) error {
	plan, target, ok := wrapper.Forkable(wrapper.Program{Path: cmd.Path, Args: cmd.Args})
	if !ok || !isPlain(cmd) {
		return cmd.Start()
	}
	var streams [3]int
	for i, stream := range []any{cmd.Stdin, cmd.Stdout, cmd.Stderr} {
		if file, ok := stream.(*os.File); ok {
			streams[i] = int(file.Fd())
		}
	}
	dir, err := filepath.EvalSymlinks(cmd.Dir)
	if err != nil || !filepath.IsAbs(dir) || slices.Min(streams[:]) < len(streams) {
		return cmd.Start()
	}
	defer runtime.KeepAlive(cmd)
	pid, err := plan.Fork(target, dir, cmd.Environ(), streams, *cmd.SysProcAttr)
	if err == nil {
		cmd.Process, err = os.FindProcess(pid)
	}
	return err
}

// isPlain reports that a fork would ignore nothing of cmd, and that cmd.Start would refuse nothing.
func isPlain(cmd *exec.Cmd) bool {
	a := cmd.SysProcAttr
	obeyed := &syscall.SysProcAttr{
		Cloneflags: a.Cloneflags, AmbientCaps: a.AmbientCaps, UidMappings: a.UidMappings, GidMappings: a.GidMappings, Setsid: a.Setsid, Pdeathsig: a.Pdeathsig,
	}
	hasNUL := func(text string) bool { return strings.Contains(text, "\x00") }
	return cmd.Err == nil && cmd.Process == nil && cmd.Cancel == nil && cmd.ExtraFiles == nil && reflect.DeepEqual(a, obeyed) &&
		!slices.ContainsFunc(cmd.Args, hasNUL) && !slices.ContainsFunc(cmd.Env, hasNUL)
}
