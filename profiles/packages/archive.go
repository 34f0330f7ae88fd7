package packages

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"deputy/profiles"
)

const (
	// Extension ends the name of a packed package.
	Extension = ".jpkg"
	// maxStreamBytes leaves room for headers, and stops an archive that is made of nothing else.
	maxStreamBytes = MaxBytes + MaxFiles*4096
)

func readArchive(compressed io.Reader) (*content, error) {
	unzipped, err := gzip.NewReader(compressed)
	if err != nil {
		return nil, damaged(err)
	}
	stream := &io.LimitedReader{R: unzipped, N: maxStreamBytes}
	c, err := readTar(tar.NewReader(stream))
	if err == nil {
		// The checksum comes last.
		if _, err = io.Copy(io.Discard, stream); err != nil {
			err = damaged(err)
		}
	}
	if stream.N <= 0 {
		return nil, ErrTooLarge
	}
	return c, err
}

func readTar(archive *tar.Reader) (*content, error) {
	c := &content{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			c.files = slices.DeleteFunc(c.files, func(f *file) bool { return inLeftOut(f.name) })
			return c, nil
		} else if err != nil {
			return nil, damaged(err)
		}
		switch name := strings.TrimPrefix(header.Name, "./"); header.Typeflag {
		case tar.TypeXGlobalHeader:
		case tar.TypeDir:
			if name != "" && name != "." {
				err = checkName(strings.TrimSuffix(name, "/"))
			}
		case tar.TypeReg:
			var added *file
			if added, err = c.add(name, fs.FileMode(header.Mode&0o777), header.Size); err != nil {
				return nil, err
			}
			if err := added.read(archive); err != nil {
				return nil, damaged(err)
			}
		default:
			err = notAFile(name)
		}
		if err != nil {
			return nil, err
		}
	}
}

func damaged(err error) error {
	return fmt.Errorf("this is no whole %s file (%w); get it again, or make one with `deputy package pack`", Extension, err)
}

func (c *content) writeArchive(out io.Writer) error {
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	for _, f := range c.sorted() {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: time.Unix(0, 0)}); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), zipped.Close())
}

// Pack does what [Validate] does, and then writes the archive into outDir. The same files give the same bytes.
func Pack(root, outDir, userHome string) (p Package, archive string, err error) {
	// An earlier pack may have left its archive below the root.
	c, err := readSource(root, func(name string) bool {
		return strings.HasSuffix(name, Extension) && profiles.RealPath(filepath.Dir(filepath.Join(root, name))) == profiles.RealPath(outDir)
	})
	if err == nil {
		p, err = c.checkForSharing(userHome)
	}
	if err == nil {
		err = os.MkdirAll(outDir, 0o755)
	}
	if err != nil {
		return p, "", err
	}
	archive = filepath.Join(outDir, strings.Replace(p.ID, "/", "-", 1)+"-"+p.Version+Extension)
	out, err := renameio.NewPendingFile(archive, renameio.WithTempDir(outDir), renameio.WithPermissions(0o644))
	if err != nil {
		return p, "", err
	}
	defer func() { _ = out.Cleanup() }()
	if err := c.writeArchive(out); err != nil {
		return p, "", err
	}
	return p, archive, out.CloseAtomicallyReplace()
}
