package acp

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"deputy/runner"
	"deputy/runner/duplex"
)

// geminiChat follows the file to which Gemini CLI appends a conversation. A message is appended again whenever it changes.
type geminiChat struct {
	home, id string
	// read holds how far each file has been read, and used each message's usage.
	read map[string]int64
	used map[string]runner.Usage
}

func (g *geminiChat) total() (total runner.Usage, ok bool) {
	if len(g.read) == 0 {
		g.read, g.used = map[string]int64{}, map[string]runner.Usage{}
		projects, _ := os.ReadDir(filepath.Join(g.home, "tmp"))
		for _, project := range projects {
			chats := filepath.Join(g.home, "tmp", project.Name(), "chats")
			files, _ := os.ReadDir(chats)
			for _, file := range files {
				if file.Type().IsRegular() && strings.HasSuffix(file.Name(), fmt.Sprintf("-%.8s.jsonl", g.id)) {
					g.read[filepath.Join(chats, file.Name())] = 0
				}
			}
		}
	}
	for path := range g.read {
		g.readOn(path)
	}
	for _, used := range g.used {
		total = total.Plus(used)
	}
	return total, len(g.used) > 0
}

func (g *geminiChat) readOn(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if _, err := file.Seek(g.read[path], io.SeekStart); err != nil {
		return
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		g.read[path] += int64(len(line))
		record := duplex.Decode[struct {
			ID     string
			Tokens *struct{ Input, Output, Cached, Thoughts, Tool int64 }
		}](line)
		if t := record.Tokens; t != nil {
			g.used[record.ID] = runner.Usage{InputTokens: t.Input + t.Tool, CachedTokens: t.Cached, OutputTokens: t.Output + t.Thoughts}
		}
	}
}
