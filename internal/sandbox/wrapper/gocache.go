package wrapper

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	filepath "path"
	"syscall"
	"time"
)

// GoCacheWord, as the binary's first argument, has it serve Go's GOCACHEPROG
// protocol. The next two are a cache to write, and one that is only read.
const GoCacheWord = "deputy-sandbox-go-cache"

type goRequest struct {
	ID                 int64
	Command            string
	ActionID, OutputID []byte
	BodySize           int64
}

type goReply struct {
	ID            int64
	Err           string     `json:",omitempty"`
	KnownCommands []string   `json:",omitempty"`
	Miss          bool       `json:",omitempty"`
	OutputID      []byte     `json:",omitempty"`
	Size          int64      `json:",omitempty"`
	Time          *time.Time `json:",omitempty"`
	DiskPath      string     `json:",omitempty"`
}

func runGoCache(args []string) error {
	if len(args) != 2 {
		return errors.New("the build cache needs two folders")
	}
	own, user := goCache(args[0]), goCache(args[1])
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	reply := goReply{KnownCommands: []string{"get", "put"}}
	for {
		var request goRequest
		var body []byte
		err := out.Encode(reply)
		if err == nil {
			err = in.Decode(&request)
		}
		if err == nil && request.BodySize > 0 {
			err = in.Decode(&body)
		}
		if errors.Is(err, io.EOF) {
			syscall.Exit(0)
		} else if err != nil {
			return err
		}
		if request.Command == "put" {
			reply = own.put(request, body)
		} else if reply = own.get(request.ActionID); reply.Miss {
			reply = user.get(request.ActionID)
		}
		reply.ID = request.ID
	}
}

// A goCache is a folder in Go's own layout. An entry in any other is a miss.
type goCache string

func (c goCache) file(id []byte, suffix string) string {
	name := hex.EncodeToString(id)
	return filepath.Join(string(c), name[:min(2, len(name))], name+suffix)
}

func (c goCache) get(action []byte) (reply goReply) {
	entry, _ := os.ReadFile(c.file(action, "-a"))
	var nanos int64
	if _, err := fmt.Sscanf(string(entry), "v1 %x %x %d %d", new([]byte), &reply.OutputID, &reply.Size, &nanos); err != nil {
		return goReply{Miss: true}
	}
	reply.Time, reply.DiskPath = new(time.Unix(0, nanos)), c.file(reply.OutputID, "-d")
	if info, err := os.Stat(reply.DiskPath); err != nil || !info.Mode().IsRegular() || info.Size() != reply.Size {
		return goReply{Miss: true}
	}
	return reply
}

func (c goCache) put(request goRequest, body []byte) goReply {
	path := c.file(request.OutputID, "-d")
	err := replace(path, body)
	if err == nil {
		err = replace(c.file(request.ActionID, "-a"), fmt.Appendf(nil, "v1 %x %x %20d %20d\n", request.ActionID, request.OutputID, len(body), time.Now().UnixNano()))
	}
	if err != nil {
		return goReply{Err: err.Error()}
	}
	return goReply{DiskPath: path}
}

// replace writes a file in one step, as other builds may be reading it.
func replace(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := os.WriteFile(draft, content, 0o666); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
