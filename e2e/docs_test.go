package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryTestBehindAPromiseExists(t *testing.T) {
	t.Parallel()
	declared, declaration := map[string]bool{}, regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	if err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != ".." && entry.Name()[0] == '.':
			return filepath.SkipDir
		case strings.HasSuffix(path, "_test.go"):
			var source []byte
			source, err = os.ReadFile(path)
			for _, match := range declaration.FindAllStringSubmatch(string(source), -1) {
				declared[match[1]] = true
			}
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../docs/reliability.md")
	named := regexp.MustCompile(`\bTest[A-Z]\w*`).FindAllString(string(page), -1)
	if len(named) == 0 {
		t.Fatalf("docs/reliability.md names no test: %v", err)
	}
	for _, name := range named {
		if !declared[name] {
			t.Errorf("docs/reliability.md names %s, which does not exist", name)
		}
	}
}
