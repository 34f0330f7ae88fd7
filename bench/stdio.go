package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// startStdio starts a server and initializes it.
func (w *world) startStdio(program string, args ...string) *client {
	cmd := w.command(w.ctx, program, args...)
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe()).(*os.File)
	p := &pipes{in: in, out: out, lines: bufio.NewReaderSize(out, 1<<16), reading: make(chan struct{}, 1)}
	started := time.Now()
	c := &client{link: p, server: w.start(cmd, in.Close)}
	c.initialize(started)
	return c
}

// pipes is a link with no reading goroutine: the callers take turns to read, so a lone one pays for no hand-over.
type pipes struct {
	in      io.Writer
	out     *os.File
	lines   *bufio.Reader
	reading chan struct{}
	// waiting holds a chan arrival for each open request's id.
	waiting sync.Map
}

func (p *pipes) exchange(id int64, message []byte) arrival {
	mine := make(chan arrival, 1)
	if id != 0 {
		p.waiting.Store(id, mine)
	}
	must(p.in.Write(append(message, '\n')))
	for id != 0 {
		select {
		case reply := <-mine:
			return reply
		case p.reading <- struct{}{}:
			p.readFor(mine)
		}
	}
	return arrival{}
}

// readFor passes on what the server says until mine has its reply, and gives up the turn.
func (p *pipes) readFor(mine chan arrival) {
	defer func() { <-p.reading }()
	for len(mine) == 0 {
		check(p.out.SetReadDeadline(time.Now().Add(patience)))
		line, err := p.lines.ReadBytes('\n')
		at := time.Now()
		if err != nil {
			check(fmt.Errorf("read the server's reply: %w", err))
		}
		if caller, ok := p.waiting.LoadAndDelete(decode[struct{ ID int64 }](string(line)).ID); ok {
			caller.(chan arrival) <- arrival{line, at}
		}
	}
}
