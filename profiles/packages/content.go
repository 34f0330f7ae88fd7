package packages

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

const (
	// MaxBytes and MaxFiles limit a package when it is unpacked. MaxFiles limits its folders too.
	MaxBytes = 100 << 20
	MaxFiles = 10_000

	maxNameBytes = 512
	digestPrefix = "sha256:"
)

// ErrTooLarge is in the error for a package past a limit.
var ErrTooLarge = errors.New("the package is over the limit of 100 MiB, 10,000 files or 10,000 folders unpacked; leave out what the agent does not need")

type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// content is a package's files, wherever they came from. The zero value is empty.
type content struct {
	files []*file
	bytes int64
	// isFolder has every name that is taken.
	isFolder map[string]bool
}

// isLeftOut reports whether a folder of that name is no part of a package.
func isLeftOut(folder string) bool {
	return folder == ".git" || folder == ".jeju-dev" || folder == "runs" || folder == "cache"
}

func inLeftOut(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), isLeftOut)
}

func checkName(name string) error {
	if !fs.ValidPath(name) || name == "." || len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%.200q cannot be in a package; a name is a relative path with no .., in at most %d bytes of plain UTF-8", name, maxNameBytes)
	}
	return nil
}

func notAFile(name string) error {
	return fmt.Errorf("%.200q is a link or a special file; a package holds only plain files, so put a copy in its place", name)
}

// add admits a file, before any of it is read.
func (c *content) add(name string, mode fs.FileMode, size int64) (*file, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if mode = cmp.Or(mode.Perm(), 0o644); mode&0o400 == 0 {
		return nil, fmt.Errorf("%.200q has mode %04o, which its owner cannot read; use 0644 or 0755", name, mode)
	}
	if c.isFolder == nil {
		c.isFolder = map[string]bool{}
	}
	for at := name; at != "."; at = path.Dir(at) {
		isFolder, taken := c.isFolder[at]
		if taken && (at == name || !isFolder) {
			return nil, fmt.Errorf("%.200q is in the package twice; pack it again", at)
		}
		c.isFolder[at] = at != name
	}
	added := &file{name: name, mode: mode}
	c.files = append(c.files, added)
	if size > MaxBytes-c.bytes || len(c.files) > MaxFiles || len(c.isFolder)-len(c.files) > MaxFiles {
		return nil, ErrTooLarge
	}
	c.bytes += size
	return added, nil
}

func (f *file) read(from io.Reader, size int64) (err error) {
	if f.data, err = io.ReadAll(io.LimitReader(from, size)); err == nil && int64(len(f.data)) < size {
		err = io.ErrUnexpectedEOF
	}
	return err
}

// sorted returns the files in the order of the digest and the archive.
func (c *content) sorted() []*file {
	slices.SortFunc(c.files, func(a, b *file) int { return cmp.Compare(a.name, b.name) })
	return c.files
}

func (c *content) digest() string {
	hash := sha256.New()
	for _, f := range c.sorted() {
		fmt.Fprintf(hash, "%s\x00%04o\x00", f.name, f.mode)
		hash.Write(f.data)
		hash.Write([]byte{0})
	}
	return fmt.Sprintf("%s%x", digestPrefix, hash.Sum(nil))
}

// readFolder reads the files below root, but for the entries that skip names.
func readFolder(root string, skip func(name string, entry fs.DirEntry) bool) (*content, error) {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	c := &content{}
	return c, fs.WalkDir(dir.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch skipped := err == nil && name != "." && skip(name, entry); {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case err != nil || skipped || entry.IsDir():
			return err
		case !entry.Type().IsRegular():
			return notAFile(name)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		added, err := c.add(name, info.Mode(), info.Size())
		if err != nil {
			return err
		}
		in, err := dir.Open(name)
		if err != nil {
			return err
		}
		defer in.Close()
		return added.read(in, info.Size())
	})
}

// readSource reads a package as its author keeps it, less the files that skip names.
func readSource(root string, skip func(name string) bool) (*content, error) {
	if _, err := os.Lstat(filepath.Join(root, ManifestName)); err != nil {
		return nil, fmt.Errorf("%s is no folder with a %s; give a package's root, or make one with `deputy package init`", root, ManifestName)
	}
	return readFolder(root, func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() {
			return isLeftOut(entry.Name())
		}
		return entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0 || skip != nil && skip(name)
	})
}

// verify requires a folder to hold what the digest covers and nothing else.
func verify(root, digest string) error {
	c, err := readFolder(root, func(string, fs.DirEntry) bool { return false })
	if err == nil && c.digest() != digest {
		return fmt.Errorf("the files in %s do not match their digest", root)
	}
	return err
}

func (c *content) writeTo(root string) error {
	for _, f := range c.files {
		target := filepath.Join(root, f.name)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := writeNew(target, f.data, f.mode); err != nil {
			return err
		}
	}
	return nil
}

// writeNew gives the file exactly that mode, whatever the umask, since the digest covers it.
func writeNew(path string, data []byte, mode fs.FileMode) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return cmp.Or(err, out.Chmod(mode), out.Close())
}
