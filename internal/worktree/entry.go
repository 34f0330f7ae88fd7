package worktree

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

const (
	noMode      = "000000"
	linkMode    = "120000"
	gitlinkMode = "160000"
)

// An entry is a path's state in an index or tree.
type entry struct {
	mode, id, path             string
	skipped, assumed, unmerged bool
}

func (e entry) isFile() bool { return e.mode != noMode && e.mode != gitlinkMode }

func (e entry) record() string { return e.mode + " " + e.id + "\t" + e.path }

func listIndex(ctx context.Context, g git, pathspecs ...string) ([]entry, error) {
	records, err := g.records(ctx, append([]string{"ls-files", "-z", "--stage", "-v", "--"}, pathspecs...)...)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(records))
	for i, record := range records {
		meta, path, _ := strings.Cut(record, "\t")
		tag, meta, _ := strings.Cut(meta, " ")
		mode, meta, _ := strings.Cut(meta, " ")
		id, stage, _ := strings.Cut(meta, " ")
		entries[i] = entry{mode: mode, id: id, path: path, skipped: strings.EqualFold(tag, "S"), assumed: tag[0] >= 'a', unmerged: stage != "0"}
	}
	return entries, nil
}

func editIndex(ctx context.Context, g git, records []string) error {
	return g.feed(ctx, records, "update-index", "-z", "--index-info")
}

func pathsOf(entries []entry) []string {
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = e.path
	}
	return paths
}

// A delta is one path that differs between two trees.
type delta struct {
	path     string
	from, to entry
}

func (s *session) deltas(ctx context.Context, from, to string) ([]delta, error) {
	records, err := s.records(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to, "--")
	if err != nil {
		return nil, err
	}
	var deltas []delta
	for pair := range slices.Chunk(records, 2) {
		fields, path := strings.Fields(pair[0][1:]), pair[1]
		deltas = append(deltas, delta{path, entry{mode: fields[0], id: fields[2], path: path}, entry{mode: fields[1], id: fields[3], path: path}})
	}
	return deltas, nil
}

func (s *session) differing(ctx context.Context, from, to string) ([]string, error) {
	return s.records(ctx, "diff-tree", "-r", "-z", "--no-renames", "--name-only", from, to, "--")
}

// isSafePath reports whether a path stays in its checkout and out of any .git.
func isSafePath(path string) bool {
	return filepath.IsLocal(path) && path == filepath.Clean(path) &&
		!slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return strings.EqualFold(part, ".git") })
}
