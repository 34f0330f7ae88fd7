package packages

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// folder is the files below a root, listed and not yet read.
type folder struct {
	content
	root *os.Root
}

// openFolder leaves out the entries that skip names. The caller closes the root.
func openFolder(path string, skip func(name string, entry fs.DirEntry) bool) (*folder, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	d := &folder{root: root}
	if err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch skipped := err == nil && name != "." && skip(name, entry); {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case err != nil || skipped || entry.IsDir():
			return err
		case !entry.Type().IsRegular():
			return notAFile(name)
		}
		info, err := entry.Info()
		if err == nil {
			_, err = d.add(name, info.Mode(), info.Size())
		}
		return err
	}); err != nil {
		root.Close()
		return nil, err
	}
	return d, nil
}

func (d *folder) use(f *file, read func(io.Reader) error) error {
	in, err := d.root.Open(f.name)
	if err != nil {
		return err
	}
	defer in.Close()
	return read(io.LimitReader(in, f.size))
}

// readSource reads a package as its author keeps it, less the files that skip names.
func readSource(root string, skip func(name string) bool) (*content, error) {
	if _, err := os.Lstat(filepath.Join(root, ManifestName)); err != nil {
		return nil, fmt.Errorf("%s is no folder with a %s; give a package's root, or make one with `deputy package init`", root, ManifestName)
	}
	d, err := openFolder(root, func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() {
			return isLeftOut(entry.Name())
		}
		return entry.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0 || skip != nil && skip(name)
	})
	if err != nil {
		return nil, err
	}
	defer d.root.Close()
	for _, f := range d.files {
		if err := d.use(f, f.read); err != nil {
			return nil, fmt.Errorf("%.200q cannot be read: %w", f.name, err)
		}
	}
	return &d.content, nil
}

// verify requires a folder to hold what the digest covers and nothing else. It keeps no file in memory.
func verify(root, digest string) error {
	d, err := openFolder(root, func(string, fs.DirEntry) bool { return false })
	if err != nil {
		return err
	}
	defer d.root.Close()
	buffer := make([]byte, 64<<10)
	found, err := d.digestOf(func(f *file, hash io.Writer) error {
		return d.use(f, func(in io.Reader) error {
			_, err := io.CopyBuffer(hash, in, buffer)
			return err
		})
	})
	if err == nil && found != digest {
		return fmt.Errorf("the files in %s do not match their digest", root)
	}
	return err
}
