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
	size int64
	// data is nil until it has been read.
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
	added := &file{name: name, mode: mode, size: size}
	c.files = append(c.files, added)
	if size < 0 || size > MaxBytes-c.bytes || len(c.files) > MaxFiles || len(c.isFolder)-len(c.files) > MaxFiles {
		return nil, ErrTooLarge
	}
	c.bytes += size
	return added, nil
}

func (f *file) read(from io.Reader) error {
	f.data = make([]byte, f.size)
	_, err := io.ReadFull(from, f.data)
	return err
}

// sorted returns the files in the order of the digest and the archive.
func (c *content) sorted() []*file {
	slices.SortFunc(c.files, func(a, b *file) int { return cmp.Compare(a.name, b.name) })
	return c.files
}

func (c *content) digest() string {
	digest, _ := c.digestOf(func(f *file, hash io.Writer) error { // a hash takes any write
		_, err := hash.Write(f.data)
		return err
	})
	return digest
}

func (c *content) digestOf(write func(f *file, hash io.Writer) error) (string, error) {
	hash := sha256.New()
	for _, f := range c.sorted() {
		fmt.Fprintf(hash, "%s\x00%04o\x00", f.name, f.mode)
		if err := write(f, hash); err != nil {
			return "", err
		}
		hash.Write([]byte{0})
	}
	return fmt.Sprintf("%s%x", digestPrefix, hash.Sum(nil)), nil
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
