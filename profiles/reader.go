package profiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	builtinagents "deputy/builtin-agents"
	"deputy/internal/config/filecache"
	"deputy/internal/config/yamldoc"
)

// ProjectRoot returns the nearest folder at or above cwd that holds a .git file
// or folder, or else cwd. Give it an absolute path without symbolic links.
func ProjectRoot(cwd string) string {
	for dir := filepath.Clean(cwd); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return filepath.Clean(cwd)
		}
	}
}

// Reader finds and reads definitions, and reads an unchanged file only once.
// It is safe for concurrent use.
type Reader struct {
	userFolders []folder
	builtins    func() ([]Definition, error)
	folders     filecache.Folders
	files       filecache.Cache[*Definition]
}

type folder struct {
	path  string
	scope Scope
}

// NewReader returns a reader whose user scope is .cuekit/agents and
// .deputy/agents in userHome, then agents in deputyHome. Either may be "".
func NewReader(deputyHome, userHome string) *Reader {
	r := &Reader{builtins: sync.OnceValues(readBuiltins)}
	if userHome != "" {
		r.userFolders = foldersIn(userHome, User)
	}
	if own := (folder{filepath.Join(deputyHome, "agents"), User}); deputyHome != "" && !slices.Contains(r.userFolders, own) {
		r.userFolders = append(r.userFolders, own)
	}
	return r
}

func foldersIn(dir string, scope Scope) []folder {
	return []folder{{filepath.Join(dir, ".cuekit", "agents"), scope}, {filepath.Join(dir, ".deputy", "agents"), scope}}
}

// Read returns the definitions of all three scopes in merge order, as written:
// it applies no trust. Their lists and maps are shared and must not be changed.
// A broken file is a definition with a Problem; only a folder that cannot be
// listed, and so might override any role, is an error.
func (r *Reader) Read(projectRoot string) ([]Definition, error) {
	builtins, err := r.builtins()
	if err != nil {
		return nil, err
	}
	definitions := slices.Clone(builtins)
	var seen []filecache.ID
	for _, folder := range slices.Concat(r.userFolders, foldersIn(projectRoot, Project)) {
		names, id, err := r.folders.List(folder.path)
		switch {
		case filecache.Absent(err):
		case err != nil:
			return nil, fmt.Errorf("cannot list the roles in %s: %w", folder.path, err)
		case !slices.Contains(seen, id): // The project may be the home folder.
			seen = append(seen, id)
			definitions = r.appendFolder(definitions, folder, names)
		}
	}
	return definitions, nil
}

func (r *Reader) appendFolder(definitions []Definition, folder folder, names []string) []Definition {
	definitions = slices.Grow(definitions, len(names))
	files := make(map[string]string, len(names))
	for _, name := range names {
		if !isRoleFile(name) {
			continue
		}
		definition := r.readFile(folder.path + string(filepath.Separator) + name)
		if other, taken := files[definition.ID]; taken && definition.Problem == nil {
			message := fmt.Sprintf("%q in the same folder has this id too; change or remove one of the two", other)
			definition = broken(definition.ID, definition.File, definition.Lines["id"], message)
		}
		files[definition.ID] = name
		definition.Scope = folder.scope
		definitions = append(definitions, definition)
	}
	return definitions
}

// isRoleFile leaves out READMEs, and hidden files such as editors' locks and macOS's "._" twins.
func isRoleFile(name string) bool {
	first, _, _ := strings.Cut(name, ".")
	return strings.EqualFold(filepath.Ext(name), ".md") && first != "" && !strings.EqualFold(first, "readme")
}

func (r *Reader) readFile(path string) Definition {
	definition, err := r.files.File(path, func(data []byte) *Definition { return new(readMarkdown(path, data)) })
	if err == nil {
		return *definition
	}
	head := ""
	if tooLarge, ok := errors.AsType[*filecache.TooLargeError](err); ok {
		head, _ = yamldoc.Text(tooLarge.Head)
	}
	return broken(brokenID(path, head), path, 1, "cannot be read: "+err.Error())
}

func readBuiltins() ([]Definition, error) {
	names, err := fs.Glob(builtinagents.Files, "*.md")
	if err != nil {
		return nil, err
	}
	var definitions []Definition
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !isRoleFile(name) }) {
		data, err := builtinagents.Files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		definition := readMarkdown(name, data)
		definition.Scope, definition.File = Builtin, "builtin:"+definition.ID
		definitions = append(definitions, definition)
	}
	return definitions, nil
}
