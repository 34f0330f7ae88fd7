package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

// startHTTP starts a server that prints where it listens, as `deputy serve --json` does, and initializes it.
func (w *world) startHTTP(program string, args ...string) *client {
	cmd := w.command(w.ctx, program, args...)
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	p := &posts{ctx: w.ctx, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4}, Timeout: patience}}
	started := time.Now()
	c := &client{link: p, server: w.start(cmd, func() error { return cmd.Process.Signal(os.Interrupt) })}
	where := decode[struct {
		URL       string
		TokenFile string `json:"token_file"`
	}](must(out.ReadString('\n')))
	p.url, p.header = where.URL, http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if where.TokenFile != "" {
		p.header.Set("Authorization", "Bearer "+strings.TrimSpace(string(must(os.ReadFile(where.TokenFile)))))
	}
	c.initialize(started)
	return c
}

// posts is a link over Streamable HTTP, on connections that are kept alive.
type posts struct {
	ctx    context.Context
	client *http.Client
	url    string
	header http.Header
}

func (p *posts) exchange(id int64, message []byte) arrival {
	request := must(http.NewRequestWithContext(p.ctx, http.MethodPost, p.url, bytes.NewReader(message)))
	request.Header = p.header
	response, err := p.client.Do(request)
	check(err)
	defer response.Body.Close()
	reply := arrival{must(io.ReadAll(response.Body)), time.Now()}
	expect(response.StatusCode < 300, "%s: %.500s", response.Status, reply.message)
	if id == 1 { // initialize, which is alone on the link
		p.header = p.header.Clone()
		p.header.Set("Mcp-Session-Id", response.Header.Get("Mcp-Session-Id"))
		p.header.Set("Mcp-Protocol-Version", protocolVersion)
	}
	if response.Header.Get("Content-Type") == "text/event-stream" {
		const field = "data: "
		reply.message = reply.message[bytes.LastIndex(reply.message, []byte("\n"+field))+1:]
		reply.message = bytes.TrimPrefix(reply.message, []byte(field))
	}
	return reply
}
