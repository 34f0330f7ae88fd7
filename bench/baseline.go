package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// startPeer starts the peer with the instant child in place of claude.
func (w *world) startPeer() *client {
	argv, own := w.peer(), *w
	own.env = append(slices.Clone(w.env), "CLAUDE_CLI_NAME="+instantChild)
	return own.startStdio(argv[0], argv[1:]...)
}

// askPeer has the peer run its child once.
func askPeer(peer *client) time.Duration {
	r := peer.call("claude_code", struct {
		Prompt string `json:"prompt"`
	}{"done"})
	expect(strings.HasSuffix(r.text, "-p done\n"), "the peer answers %q", r.text)
	return r.took
}

// startUp probes the time from starting a server to its reply to initialize.
func startUp(start func() *client) probe {
	return func() time.Duration {
		c := start()
		c.close()
		return c.startUp
	}
}

func (w *world) bareStart() probe {
	program := w.bare()
	return startUp(func() *client { return w.startStdio(program) })
}

// barePing probes the bare server's ping: over HTTP for that way, else on stdio.
func (w *world) barePing(via way) probe {
	if via == overHTTP {
		return w.startHTTP(w.bareHTTP()).ping
	}
	return w.startStdio(w.bare()).ping
}

func (w *world) bareSpawn() time.Duration { return w.exec(instantChild, "done").took }

// diskSync probes the cheapest sync there is: of one page written in place, beside the database.
func (w *world) diskSync() probe {
	file := must(os.Create(filepath.Join(w.home.User, "synced")))
	w.atEnd(func() { check(file.Close()) })
	page := make([]byte, 4096)
	return func() time.Duration {
		page[0]++
		must(file.WriteAt(page, 0))
		return timed(func() { check(file.Sync()) })
	}
}

// commandStart is the target for starting a command, given the bare server's start.
func commandStart(bare millis) target[millis] { return atMost(1.5*bare, "1.5 × bare start %v", bare) }

// mediansVia is [medians] for probes of one way. allow completes a target for it: a command
// is a new process each time, and so gets on top what `agent list` gets for its start.
func (w *world) mediansVia(via way, p plan, probes ...probe) (m []millis, allow func(target[millis]) target[millis]) {
	if via != cli {
		return medians(p, probes...), func(t target[millis]) target[millis] { return t }
	}
	p.turns = max(p.turns/p.inARow, slowRuns.turns)
	m = medians(p, append(probes, w.bareStart())...)
	return m, func(t target[millis]) target[millis] { return t.plus(commandStart(m[len(probes)])) }
}
