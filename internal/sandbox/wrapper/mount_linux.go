package wrapper

import (
	"errors"
	"fmt"
	filepath "path"
	"slices"
	"unsafe"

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
	tree   *step // nil for a hidden folder
	folder bool
}

func here() arg {
	fd := unix.AT_FDCWD
	return number(fd)
}

// mount makes everything read-only and then attaches the plan's paths. All of
// its descriptors close at exec.
func (p Plan) mount(s *script, guard readGuard) error {
	s.mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	grafts, err := p.prepareGrafts(s, guard)
	if err != nil {
		return err
	}
	// A read-only mount does not stop root from writing to a disk's device file.
	s.setMount(here(), "/", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	// The process gets shared memory and terminals of its own.
	s.mount("tmpfs", "/dev/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777").tolerate(unix.ENOENT)
	s.mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID, "newinstance,ptmxmode=666,mode=620").tolerate(unix.ENOENT)
	s.mount("/dev/pts/ptmx", "/dev/ptmx", "", unix.MS_BIND, "").tolerate(unix.ENOENT)
	for _, g := range grafts {
		p.attach(s, g)
	}
	// Covers stay writable until the mount points inside them exist. A file's
	// cover is a device, which can then no longer be opened.
	for _, g := range grafts {
		if g.Access == Hidden {
			s.setMount(here(), g.Name, 0, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
		}
	}
	for _, folder := range guard.frozen {
		p.freeze(s, folder)
	}
	// A link could lead through /proc to a folder that was opened before the mounts.
	dir := s.pin(s.dir, false)
	dir.purpose = "enter " + s.dir + ", which the rules hide"
	s.add(dir.purpose, unix.SYS_FCHDIR, resultOf(dir))
	return nil
}

func (s *script) mount(source, target, kind string, flags uintptr, options string) *step {
	return s.add("mount "+target, unix.SYS_MOUNT, s.text(source), s.text(target), s.text(kind), number(flags), s.text(options))
}

func (s *script) setMount(fd arg, path string, flags uint, attributes uint64) {
	attr := &unix.MountAttr{Attr_set: attributes}
	s.add("make a mount read-only", unix.SYS_MOUNT_SETATTR, fd, s.text(path), number(flags), address(s, attr), number(unsafe.Sizeof(*attr)))
}

// pin is like the function, but opens a link at the end only if isLink.
func (s *script) pin(name string, isLink bool) *step {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if isLink {
		how.Flags |= unix.O_NOFOLLOW
	}
	return s.add("open "+name, unix.SYS_OPENAT2, here(), s.text(name), address(s, how), number(unsafe.Sizeof(*how)))
}

// prepareGrafts copies the mounts while they are still writable and in view.
func (p Plan) prepareGrafts(s *script, guard readGuard) ([]graft, error) {
	var paths Paths
	for _, name := range devices() {
		paths = append(paths, Path{name, Read})
	}
	if p.Agent {
		// A sandbox of the agent's own writes its id maps to /proc.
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
		unix.Close(fd) // only a path opened in the new namespace can be copied
		if path.Access == Hidden && kind == unix.S_IFREG && guard.keeps(path.Name) {
			continue
		}
		g := graft{Path: path, folder: kind == unix.S_IFDIR}
		clone := number(unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_EMPTY_PATH)
		switch purpose := "copy the mount of " + path.Name; {
		case path.Access != Hidden:
			pinned := s.pin(path.Name, kind == unix.S_IFLNK)
			g.tree = s.add(purpose, unix.SYS_OPEN_TREE, resultOf(pinned), s.text(""), clone)
			s.close(pinned)
		case !g.folder:
			g.tree = s.add(purpose, unix.SYS_OPEN_TREE, here(), s.text("/dev/null"), clone)
		}
		if path.Access == Read {
			s.setMount(resultOf(g.tree), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY)
		}
		grafts = append(grafts, g)
	}
	return grafts, nil
}

func (p Plan) attach(s *script, g graft) {
	if g.tree == nil {
		s.mount("tmpfs", g.Name, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")
		return
	}
	// A path under a cover needs a mount point there.
	var missing []string
	for name := g.Name; p.Paths.At(filepath.Dir(name)) == Hidden; name = filepath.Dir(name) {
		missing = append(missing, name)
	}
	for _, name := range slices.Backward(missing) {
		s.makeMountPoint(name, name != g.Name || g.folder)
	}
	s.moveMount(g.tree, g.Name)
}

func (s *script) makeMountPoint(name string, folder bool) *step {
	if folder {
		return s.add("make "+name, unix.SYS_MKDIRAT, here(), s.text(name), number(0o755)).tolerate(unix.EEXIST)
	}
	return s.add("make "+name, unix.SYS_MKNODAT, here(), s.text(name), number(unix.S_IFREG|0o600))
}

// moveMount attaches a copied mount, and closes it.
func (s *script) moveMount(tree *step, name string) *step {
	defer s.close(tree)
	return s.add("mount "+name, unix.SYS_MOVE_MOUNT, resultOf(tree), s.text(""), here(), s.text(name), number(unix.MOVE_MOUNT_F_EMPTY_PATH))
}
