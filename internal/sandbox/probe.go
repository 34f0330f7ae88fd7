package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"deputy/internal/sandbox/wrapper"
)

// canaryTimeout only guards against a hang: a slow machine must not pass for one without a sandbox.
const canaryTimeout = time.Minute

var probed struct {
	once    sync.Once
	machine Machine
}

// Probe returns the best mechanism that works here and the promises that it
// keeps. The first call finds out by running canaries.
func Probe() Machine {
	probed.once.Do(func() {
		_, _ = ownBinary() // held from now on; WriteShell reports a failure
		probed.machine = probe(wrapper.Candidates())
	})
	return probed.machine
}

func probe(candidates []Mechanism, abi int) Machine {
	var reasons []string
	for _, mechanism := range candidates {
		m := Machine{Mechanism: mechanism, LandlockABI: abi, Reason: strings.Join(reasons, "; ")}
		// The host's loopback is shared only if the servers on it stay out of reach.
		if shared := m; mechanism == Seatbelt {
			if shared.hostLoopback = true; shared.prove() == nil && shared.Keeps(Loopback) {
				return shared
			}
		}
		err := m.prove()
		if err == nil {
			return m
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", mechanism, err))
	}
	m := Machine{Mechanism: None, LandlockABI: abi, Reason: strings.Join(reasons, "; ")}
	m.record(wrapper.Findings{}, false, false)
	return m
}

// prove fills in the promises, or fails if the mechanism does not even stop writes.
func (m *Machine) prove() error {
	var c course
	defer c.close()
	if err := c.build(); err != nil {
		return fmt.Errorf("set up the canaries: %w", err)
	}
	command, err := m.plan(Command, c.rules)
	if err != nil {
		return err
	}
	agent, err := m.plan(Agent, c.rules)
	if err != nil {
		return err
	}
	canary := c.canary.Program()
	var asAgent, nested wrapper.Findings
	var others sync.WaitGroup
	// A canary that fails to run has found no promise kept.
	others.Go(func() { asAgent, _ = runCanary(agent, canary) })
	others.Go(func() { nested, _ = runCanary(agent, command.Launcher(canary)) })
	found, err := runCanary(command, canary)
	others.Wait()
	if err != nil {
		return err
	}
	if !found.Writes {
		return errors.New("a canary wrote outside its sandbox")
	}
	agentHolds := asAgent.Writes && asAgent.Metadata == found.Metadata && asAgent.ReadOnly == found.ReadOnly && asAgent.Hidden == found.Hidden
	m.record(found, agentHolds, nested == found)
	return nil
}

func (m *Machine) record(found wrapper.Findings, agent, nesting bool) {
	for _, result := range []struct {
		promise Promise
		kept    bool
	}{
		{Writes, found.Writes}, {Metadata, found.Metadata}, {ReadOnly, found.ReadOnly}, {Hidden, found.Hidden},
		{Network, found.Network}, {Loopback, found.Network && found.Loopback}, {Services, found.Network && found.Services},
		{Sockets, found.Sockets}, {NamedSockets, found.Sockets && found.NamedSockets}, {Signals, found.Signals},
		{AgentLayer, agent}, {Nesting, nesting},
	} {
		if result.kept {
			m.Kept = append(m.Kept, result.promise)
		} else {
			m.Missing = append(m.Missing, result.promise)
		}
	}
}

func runCanary(plan wrapper.Plan, program wrapper.Program) (found wrapper.Findings, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), canaryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program.Path)
	var stderr bytes.Buffer
	cmd.Args, cmd.Dir, cmd.Env, cmd.Stderr = program.Args, "/", []string{}, &stderr
	if err := wrap(cmd, plan); err != nil {
		return found, err
	}
	output, err := cmd.Output()
	if err != nil {
		return found, errors.New(strings.TrimSpace(err.Error() + " " + stderr.String()))
	}
	err = json.Unmarshal(output, &found)
	return found, err
}

// A course is the files and servers that canaries try.
type course struct {
	dir       string
	listeners []net.Listener
	rules     Rules
	canary    wrapper.Canary
}

func (c *course) build() (err error) {
	// TMPDIR can be too long for a socket's address.
	if c.dir, err = os.MkdirTemp("/tmp", "deputy-canary"); err != nil {
		if c.dir, err = os.MkdirTemp("", "deputy-canary"); err != nil {
			return err
		}
	}
	file := func(folder string) string {
		name := filepath.Join(c.dir, folder, "file")
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, nil, 0o600))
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
		Outside: file("."), Secret: file("home"), Writable: file("home/work"), Protected: file("home/work/protected"),
		Socket: serve("unix", filepath.Join(c.dir, "closed")), NamedSocket: serve("unix", filepath.Join(c.dir, "named")),
		Server: port(), Service: port(),
		Starter: os.Getpid(),
	}
	c.rules = Rules{
		Hidden:   []string{filepath.Dir(c.canary.Secret)},
		Writable: []string{filepath.Dir(c.canary.Writable)},
		ReadOnly: []string{filepath.Dir(c.canary.Protected)},
		Shared:   []string{filepath.Dir(c.canary.Writable)},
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
