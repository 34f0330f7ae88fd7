package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/mark3labs/mcp-go/mcp"

	"deputy/internal/api"
)

// edge is how much of each end of an oversized line is searched for its id.
const edge = 1024

// readLines passes each line that is not blank to handle, until the input ends.
// A line over the limit is not kept: refuse gets its request id, if it has one.
func readLines(in *bufio.Reader, handle func([]byte), refuse func(mcp.RequestId)) error {
	for {
		var line, chunk []byte
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) && !tooLong(line) {
			chunk, err = in.ReadSlice('\n')
			line = append(line, chunk...)
		}
		if tooLong(line) {
			err = skipLine(in, line, err, refuse)
		} else if line = bytes.TrimSpace(line); len(line) > 0 {
			handle(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read from the MCP client: %w", err)
		}
	}
}

func tooLong(line []byte) bool {
	return len(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))) > api.MaxMessageBytes
}

// skipLine drops the rest of a line, whose reading so far gave start and err.
// A client hangs on a refusal that lacks its id, and the TypeScript SDK puts
// the id last, so the refusal may have to wait for the end of the line.
func skipLine(in *bufio.Reader, start []byte, err error, refuse func(mcp.RequestId)) error {
	id := idAmongFirst(start[:edge])
	mayFollow := id.IsNil() && bytes.HasPrefix(bytes.TrimSpace(start[:edge]), []byte("{"))
	if !mayFollow {
		refuse(id)
	}
	tail := bytes.Clone(start[len(start)-edge:])
	for errors.Is(err, bufio.ErrBufferFull) {
		var chunk []byte
		chunk, err = in.ReadSlice('\n')
		tail = append(tail, chunk...)
		tail = append(tail[:0], tail[len(tail)-edge:]...)
	}
	if mayFollow {
		refuse(idAmongLast(tail))
	}
	return err
}

// idAmongFirst finds the id in the beginning of an object.
func idAmongFirst(head []byte) mcp.RequestId {
	for i, b := range head {
		if b == ',' {
			if id := idOf(fmt.Appendf(nil, "%s}", head[:i])); !id.IsNil() {
				return id
			}
		}
	}
	return mcp.RequestId{}
}

// idAmongLast finds the id in the end of an object.
func idAmongLast(tail []byte) mcp.RequestId {
	for i, b := range tail {
		if b == ',' {
			if id := idOf(fmt.Appendf(nil, "{%s", tail[i+1:])); !id.IsNil() {
				return id
			}
		}
	}
	return mcp.RequestId{}
}

// idOf returns no id unless object is valid, which it is only when cut between top-level members.
func idOf(object []byte) mcp.RequestId {
	var message struct {
		ID mcp.RequestId `json:"id"`
	}
	_ = json.Unmarshal(object, &message)
	return message.ID
}
