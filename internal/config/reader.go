package config

import (
	"fmt"
	"os"
	"path/filepath"

	"deputy/internal/config/filecache"
)

// Reader reads config files, and reads an unchanged file only once. It is safe
// for concurrent use.
type Reader struct {
	userFile, userHome string
	// One path could be read as both kinds, which accept different keys.
	userFiles, projectFiles filecache.Cache[parsed]
}

type parsed struct {
	file *File
	err  error
}

// NewReader returns a reader of config.yaml in deputyHome and of projects' files.
func NewReader(deputyHome, userHome string) *Reader {
	return &Reader{userFile: filepath.Join(deputyHome, "config.yaml"), userHome: userHome}
}

// User returns the defaults with the user's file, if there is one, laid over them.
func (r *Reader) User() (Config, error) {
	if !exists(r.userFile) {
		return Default(), nil
	}
	file, err := r.read(&r.userFiles, r.userFile, false)
	if err != nil {
		return Config{}, err
	}
	return file.Over(Default(), file.Entries), nil
}

// Project reads the file that [Find] found. The path "" gives an empty file.
func (r *Reader) Project(path string) (*File, error) {
	if path == "" {
		return &File{}, nil
	}
	return r.read(&r.projectFiles, path, true)
}

func (r *Reader) read(cache *filecache.Cache[parsed], path string, inProject bool) (*File, error) {
	result, err := cache.File(path, func(data []byte) parsed {
		file, fault := r.parse(path, data, inProject)
		if fault != nil {
			return parsed{err: fmt.Errorf("%s:%d: %s", path, fault.Line, fault.Message)}
		}
		return parsed{file: file}
	})
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return result.file, result.err
}

// Find returns the project file for an absolute cwd, or "": the .deputy.yaml,
// else the .cuekit.yaml, of the nearest folder at or above it that has either.
func Find(cwd string) string {
	for dir := cwd; ; dir = filepath.Dir(dir) {
		for _, name := range []string{".deputy.yaml", ".cuekit.yaml"} {
			if path := filepath.Join(dir, name); exists(path) {
				return path
			}
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// exists is true for a dangling link, so that reading it fails instead of its settings vanishing.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !filecache.Absent(err)
}
