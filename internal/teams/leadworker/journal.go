package leadworker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// journal is the path of a file of facts, one a line.
type journal string

// replay applies the stored facts. It drops a last line that a crash cut short, whose run is then found again.
func (j journal) replay(m *machine) error {
	data, err := os.ReadFile(string(j))
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(filepath.Dir(string(j)), 0o700)
	}
	if err != nil {
		return err
	}
	whole := data[:bytes.LastIndexByte(data, '\n')+1]
	for line := range bytes.Lines(whole) {
		var f fact
		if err := json.Unmarshal(line, &f); err != nil || f.Task != "" && m.byID[ref(f.Task)] == nil {
			return fmt.Errorf("the team's journal %s is damaged; start the team again", j)
		}
		m.apply(f)
		m.notes = nil
	}
	return os.Truncate(string(j), int64(len(whole)))
}

func (j journal) add(f fact) error {
	file, err := os.OpenFile(string(j), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(json.NewEncoder(file).Encode(f), file.Sync(), file.Close())
}
