package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"deputy/internal/sandbox/wrapper"
)

// A course is the files and servers that canaries try.
type course struct {
	dir       string
	listeners []net.Listener
	rules     Rules
	canary    wrapper.Canary
}

func (c *course) build() (err error) {
	if c.dir, err = MakeTemp("deputy-canary"); err != nil {
		return err
	}
	file := func(folder string) string {
		name := filepath.Join(c.dir, folder, "file")
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("canary"), 0o600))
		return name
	}
	serve := func(network, address string) string {
		listener, listenErr := net.Listen(network, address)
		if err = errors.Join(err, listenErr); listenErr != nil {
			return ""
		}
		c.listeners = append(c.listeners, listener)
		go greet(listener)
		return listener.Addr().String()
	}
	port := func() int {
		address, _ := netip.ParseAddrPort(serve("tcp4", "127.0.0.1:0")) // a failure is already in err
		return int(address.Port())
	}
	c.canary = wrapper.Canary{
		Outside: file("."), Secret: file("home"), Key: file("keys"), Writable: file("home/work"), Protected: file("home/work/protected"),
		Socket: serve("unix", filepath.Join(c.dir, "closed")), NamedSocket: serve("unix", filepath.Join(c.dir, "named")),
		Server: port(), Service: port(),
		Starter: os.Getpid(),
	}
	c.rules = Rules{
		Hidden:   []string{filepath.Dir(c.canary.Secret), c.canary.Key},
		Writable: []string{filepath.Dir(c.canary.Writable)},
		ReadOnly: []string{filepath.Dir(c.canary.Protected)},
		Services: []string{fmt.Sprint("localhost:", c.canary.Service)},
		Sockets:  []string{c.canary.NamedSocket},
	}
	return err
}

func greet(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = conn.Write([]byte{1}) // most canaries have hung up
		conn.Close()
	}
}

func (c *course) close() {
	for _, listener := range c.listeners {
		listener.Close()
	}
	os.RemoveAll(c.dir)
}
