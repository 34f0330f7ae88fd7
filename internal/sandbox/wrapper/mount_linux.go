package wrapper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// devices lists the device files that ordinary programs need.
func devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
}

// pin opens a path as a mere reference. It refuses to pass through a symbolic
// link, which could have been planted since the plan was made.
func pin(name string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

// openPath pins a plan's path and returns its file type. A path that is absent
// gives -1, unless it is to be writable.
func openPath(path Path) (fd int, kind uint32, err error) {
	fd, err = pin(path.Name)
	if errors.Is(err, unix.ENOENT) && path.Access != Write {
		return -1, 0, nil
	}
	var stat unix.Stat_t
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	kind = stat.Mode & unix.S_IFMT
	if err == nil && kind == unix.S_IFLNK && path.Access != Read {
		err = unix.ELOOP
	}
	if err != nil {
		return -1, 0, fmt.Errorf("open %s: %w", path.Name, err)
	}
	return fd, kind, nil
}

// A graft is a mount that is ready to be attached.
type graft struct {
	Path
	tree   int // unused for a hidden folder
	folder bool
}

// mount makes everything read-only and then attaches the plan's paths. All of
// its descriptors close at exec.
func (p Plan) mount() error {
	cwd, err := unix.Getwd()
	if err != nil {
		return fmt.Errorf("find the working folder: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	grafts, err := p.prepareGrafts()
	if err != nil {
		return err
	}
	// A read-only mount does not stop root from writing to a disk's device file.
	if err := setMount(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV); err != nil {
		return fmt.Errorf("make mounts read-only: %w", err)
	}
	if err := mountScratch(); err != nil {
		return err
	}
	for _, g := range grafts {
		if err := g.attach(); err != nil {
			return fmt.Errorf("mount %s: %w", g.Name, err)
		}
	}
	// Covers stay writable until the mount points inside them exist. A file's
	// cover is a device, which can then no longer be opened.
	for _, g := range grafts {
		if g.Access == Hidden {
			if err := setMount(unix.AT_FDCWD, g.Name, 0, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV); err != nil {
				return fmt.Errorf("hide %s: %w", g.Name, err)
			}
		}
	}
	if err := unix.Chdir(cwd); err != nil {
		return fmt.Errorf("enter %s, which the rules hide: %w", cwd, err)
	}
	return nil
}

func setMount(fd int, path string, flags uint, attributes uint64) error {
	return unix.MountSetattr(fd, path, flags, &unix.MountAttr{Attr_set: attributes})
}

// prepareGrafts copies the mounts while they are still writable and in view.
func (p Plan) prepareGrafts() ([]graft, error) {
	var paths Paths
	for _, name := range devices() {
		paths = append(paths, Path{name, Read})
	}
	if p.Agent {
		// A nested layer writes its id maps to /proc.
		paths = append(paths, Path{"/proc", Write})
		for _, name := range []string{"acpi", "bus", "driver", "fs", "irq", "mtrr", "scsi", "sys", "sysrq-trigger"} {
			paths = append(paths, Path{"/proc/" + name, Read})
		}
	}
	var grafts []graft
	for _, path := range append(paths, p.Paths...) {
		fd, kind, err := openPath(path)
		if err != nil {
			return nil, err
		}
		if fd < 0 {
			continue
		}
		g := graft{Path: path, folder: kind == unix.S_IFDIR}
		const clone = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_EMPTY_PATH
		switch {
		case path.Access != Hidden:
			g.tree, err = unix.OpenTree(fd, "", clone)
		case !g.folder:
			g.tree, err = unix.OpenTree(unix.AT_FDCWD, "/dev/null", clone)
		}
		if err == nil && path.Access == Read {
			err = setMount(g.tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY)
		}
		if err != nil {
			return nil, fmt.Errorf("copy the mount of %s: %w", path.Name, err)
		}
		unix.Close(fd)
		grafts = append(grafts, g)
	}
	return grafts, nil
}

func (g graft) attach() error {
	if g.Access == Hidden && g.folder {
		return unix.Mount("tmpfs", g.Name, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")
	}
	move := func() error { return unix.MoveMount(g.tree, "", unix.AT_FDCWD, g.Name, unix.MOVE_MOUNT_F_EMPTY_PATH) }
	err := move()
	if !errors.Is(err, unix.ENOENT) {
		return err
	}
	// The path lies under a cover.
	if g.folder {
		err = os.MkdirAll(g.Name, 0o755)
	} else if err = os.MkdirAll(filepath.Dir(g.Name), 0o755); err == nil {
		err = os.WriteFile(g.Name, nil, 0o600)
	}
	if err != nil {
		return err
	}
	return move()
}

// mountScratch gives the process shared memory and terminals of its own.
func mountScratch() error {
	for _, m := range []struct {
		source, target, kind string
		flags                uintptr
		options              string
	}{
		{"tmpfs", "/dev/shm", "tmpfs", unix.MS_NOSUID | unix.MS_NODEV, "mode=1777"},
		{"devpts", "/dev/pts", "devpts", unix.MS_NOSUID, "newinstance,ptmxmode=666,mode=620"},
		{"/dev/pts/ptmx", "/dev/ptmx", "", unix.MS_BIND, ""},
	} {
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("mount %s: %w", m.target, err)
		}
	}
	return nil
}
