package wrapper

import (
	"strconv"
	"strings"
)

// A record travels between deputy and the started process as texts that each
// follow their length. JSON would lose bytes that are not UTF-8, and its
// reflection is slow in a process that has just begun.
type record interface {
	// fields names each field to c, which writes or reads it.
	fields(c *codec)
}

type codec struct {
	reading, broken bool
	unread          string
	written         []byte
}

// Encode returns a [Plan] or a [ShellState] as the other side reads it.
func Encode(r record) string {
	var c codec
	r.fields(&c)
	return string(c.written)
}

// decode reports whether the text held exactly one record.
func decode(text string, r record) bool {
	c := codec{reading: true, unread: text}
	r.fields(&c)
	return !c.broken && c.unread == ""
}

func (c *codec) number(n *int) {
	if !c.reading {
		c.written = append(strconv.AppendInt(c.written, int64(*n), 10), ':')
		return
	}
	digits, rest, found := strings.Cut(c.unread, ":")
	value, err := strconv.Atoi(digits)
	if !found || err != nil || value < 0 {
		c.broken, value, rest = true, 0, ""
	}
	*n, c.unread = value, rest
}

// size is a number of things, of which each takes at least a byte.
func (c *codec) size(n int) int {
	if c.number(&n); c.reading && n > len(c.unread) {
		c.broken, c.unread, n = true, "", 0
	}
	return n
}

func (c *codec) text(text *string) {
	if n := c.size(len(*text)); c.reading {
		*text, c.unread = c.unread[:n], c.unread[n:]
	} else {
		c.written = append(c.written, *text...)
	}
}

func (c *codec) texts(texts *[]string) { each(c, texts, c.text) }

func (c *codec) flags(flags ...*bool) {
	for _, flag := range flags {
		n := 0
		if *flag {
			n = 1
		}
		if c.number(&n); c.reading {
			*flag = n == 1
		}
	}
}

func each[T any](c *codec, all *[]T, one func(*T)) {
	if n := c.size(len(*all)); c.reading && n > 0 {
		*all = make([]T, n)
	}
	for i := range *all {
		one(&(*all)[i])
	}
}

func (p *Plan) fields(c *codec) {
	c.text((*string)(&p.Mechanism))
	c.number(&p.ABI)
	c.flags(&p.Agent, &p.Network, &p.AnySocket, &p.HostLoopback)
	each(c, (*[]Path)(&p.Paths), func(path *Path) {
		c.text(&path.Name)
		c.text((*string)(&path.Access))
	})
	each(c, &p.Ports, func(port *uint16) {
		n := int(*port)
		if c.number(&n); c.reading {
			*port = uint16(n)
		}
	})
	c.texts(&p.Sockets)
}

func (s *ShellState) fields(c *codec) {
	c.text(&s.Program)
	c.flags(&s.Evaluated)
	c.texts(&s.Env)
	s.Plan.fields(c)
	each(c, &s.PassThrough, c.texts)
	each(c, &s.Grants, func(grant *Grant) {
		c.text(&grant.Command)
		c.text(&grant.Ticket)
		grant.Plan.fields(c)
	})
}
