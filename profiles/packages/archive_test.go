package packages

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

// tarOf returns the headers with no content, and with no end mark.
func tarOf(t testing.TB, headers ...tar.Header) []byte {
	var out bytes.Buffer
	for _, header := range headers {
		must(t, tar.NewWriter(&out).WriteHeader(&header))
	}
	return out.Bytes()
}

func zipped(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, err := w.Write(data)
	must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func TestBadArchivesAreRefused(t *testing.T) {
	var many, deep []tar.Header
	for i := range MaxFiles + 1 {
		many = append(many, tar.Header{Name: fmt.Sprint(i)})
	}
	for i := range 60 {
		deep = append(deep, tar.Header{Name: fmt.Sprint(i, strings.Repeat("/d", 200))})
	}
	for _, c := range []struct {
		want    string
		headers []tar.Header
	}{
		{"relative path", []tar.Header{{Name: "/tmp/x"}}},
		{"relative path", []tar.Header{{Name: "../x"}}},
		{"relative path", []tar.Header{{Name: "cache/../../x"}}},
		{"relative path", []tar.Header{{Name: "../x/", Typeflag: tar.TypeDir}}},
		{"relative path", []tar.Header{{Name: "/", Typeflag: tar.TypeDir}}},
		{"relative path", []tar.Header{{Name: "a\x1b[2J"}}},
		{"is a link", []tar.Header{{Name: "x", Typeflag: tar.TypeSymlink, Linkname: "y"}}},
		{"is a link", []tar.Header{{Name: "x", Typeflag: tar.TypeLink, Linkname: "y"}}},
		{"special file", []tar.Header{{Name: "x", Typeflag: tar.TypeFifo}}},
		{"twice", []tar.Header{{Name: "x"}, {Name: "./x"}}},
		{"twice", []tar.Header{{Name: "x"}, {Name: "x/y"}}},
		{"twice", []tar.Header{{Name: "x/y"}, {Name: "x"}}},
		{"cannot read", []tar.Header{{Name: "x", Mode: 0o200}}},
		{"100 MiB", []tar.Header{{Name: "x", Size: MaxBytes + 1}}},
		{"100 MiB", []tar.Header{{Name: "cache/x", Size: 1<<63 - 1}}},
		{"10,000 files", many},
		{"10,000 folders", deep},
		{"no whole .jpkg", []tar.Header{{Name: "x", Size: MaxBytes}}},
	} {
		_, err := readArchive(bytes.NewReader(zipped(t, tarOf(t, c.headers...))))
		refused(t, err, c.want)
	}
	atLimit := zipped(t, append(tarOf(t, many[:MaxFiles]...), make([]byte, 1024)...))
	_, err := readArchive(bytes.NewReader(atLimit))
	must(t, err)
	atLimit[len(atLimit)-6]++
	_, err = readArchive(bytes.NewReader(atLimit))
	refused(t, err, "checksum")
	_, err = readArchive(strings.NewReader("<html>"))
	refused(t, err, "no whole .jpkg")

	padding := bytes.Repeat(zipped(t, make([]byte, 1<<20)), 1000)
	_, err = readArchive(io.MultiReader(bytes.NewReader(zipped(t, tarOf(t, many[0]))), bytes.NewReader(padding)))
	refused(t, err, "100 MiB")
}

func FuzzArchive(f *testing.F) {
	f.Add(tarOf(f, tar.Header{Name: "./a/", Typeflag: tar.TypeDir}, tar.Header{Name: "a/b", Mode: 0o4755}, tar.Header{Name: "é" + strings.Repeat("x", 120)}))
	f.Add(append(tarOf(f, tar.Header{Name: "a", Size: 512}), bytes.Repeat([]byte("x"), 512)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		// The fuzzer would hardly ever get a header's checksum right.
		for block := data; len(block) >= 512 && string(block[257:262]) == "ustar"; block = block[512:] {
			sum := 0
			copy(block[148:], "        ")
			for _, b := range block[:512] {
				sum += int(b)
			}
			copy(block[148:], fmt.Sprintf("%06o\x00", sum))
		}
		c, err := readTar(tar.NewReader(bytes.NewReader(data)))
		if err != nil {
			return
		}
		for _, file := range c.files {
			if !filepath.IsLocal(file.name) || file.mode&^0o777 != 0 {
				t.Fatalf("admitted %q with mode %v", file.name, file.mode)
			}
		}
		var packed bytes.Buffer
		must(t, c.writeArchive(&packed))
		again, err := readArchive(&packed)
		must(t, err)
		equal(t, again.digest(), c.digest())
	})
}
