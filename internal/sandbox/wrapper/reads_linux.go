package wrapper

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func (p Plan) hidesBelow(folder string) bool {
	return slices.ContainsFunc(p.Paths, func(path Path) bool { return path.Access == Hidden && Within(path.Name, folder) })
}

// allowReading opens all that is not hidden below name. Landlock cannot make an
// exception, so it allows the siblings along the way to each hidden path.
func (p Plan) allowReading(set ruleset, name string) error {
	if p.Paths.At(name) == Hidden {
		return nil
	}
	if !p.hidesBelow(name) {
		return set.allow(readFile, name)
	}
	folder, err := pin(name)
	if unreachable(err) {
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "allow", Path: name, Err: err}
	}
	defer unix.Close(folder)
	prefix := strings.TrimSuffix(name, "/") + "/"
	var onTheWay []string
	for _, path := range p.Paths {
		if next := nextName(prefix, path.Name); next != "" && path.Access == Hidden && !slices.Contains(onTheWay, next) {
			onTheWay = append(onTheWay, next)
			err = errors.Join(err, p.allowReading(set, prefix+next))
		}
	}
	for _, entry := range namesIn(prefix) {
		if slices.Contains(onTheWay, entry) {
			continue
		}
		if fd, openErr := unix.Openat(folder, entry, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); openErr == nil {
			err = errors.Join(err, set.add(fd, readFile))
			unix.Close(fd)
		}
	}
	return err
}

// namesIn lists a folder. Of one that can only be entered, as /home sometimes, it knows the way to the working folder.
func namesIn(prefix string) []string {
	folder, err := os.Open(prefix)
	if err != nil {
		cwd, _ := unix.Getwd() // without it, less is allowed
		return []string{nextName(prefix, cwd)}
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0) // likewise
	return names
}

// nextName returns the name that follows prefix in path, or "".
func nextName(prefix, path string) string {
	below, ok := strings.CutPrefix(path, prefix)
	if !ok {
		return ""
	}
	next, _, _ := strings.Cut(below, "/")
	return next
}
