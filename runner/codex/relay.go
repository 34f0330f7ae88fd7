package codex

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/websocket"

	"deputy/runner"
	"deputy/runner/duplex"
	"deputy/runner/jsonl"
	"deputy/runner/proc"
)

const (
	environmentID = "deputy"
	maxFrameBytes = 256 << 20
)

// relay stands between Codex and its exec-server, through which it runs every
// command and touches every file, and holds both to the host's policy. Codex's
// own sandbox could not open one port or one path for one command, and its rule
// files let commands out of it.
type relay struct {
	*agent
	program  []string
	server   *http.Server
	shell    runner.Shell
	process  *proc.Process
	toCodex  func(message []byte)
	toServer func(message []byte)
	// commands is by process id, and starting holds those ids by the request that has yet to be answered.
	commands map[string]*command
	starting map[string]string
	// approved maps the paths of running patches to where they really lead.
	approved map[string]string
}

type environment struct {
	ID  string `json:"environmentId"`
	Dir string `json:"cwd"`
}

// environments names the relay as the only place where a turn may act.
func (a *agent) environments() []environment {
	if a.relay == nil {
		return nil
	}
	return []environment{{environmentID, a.spec.Dir}}
}

// openRelay listens for Codex, which takes only a WebSocket, and has it connect.
func (a *agent) openRelay(ctx context.Context, program []string, shell runner.Shell) error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r := &relay{agent: a, program: program, shell: shell, commands: map[string]*command{}, starting: map[string]string{}, approved: map[string]string{}}
	token := rand.Text()
	r.server = &http.Server{ReadHeaderTimeout: time.Minute, Handler: websocket.Server{
		Handler: r.readCodex,
		Handshake: func(_ *websocket.Config, request *http.Request) error {
			if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
				return errors.New("wrong token")
			}
			return nil
		},
	}}
	a.relay = r
	go func() { _ = r.server.Serve(listener) }() // it ends when it is closed
	_, err = await[struct{}](ctx, a, "environment/add", struct {
		ID    string `json:"environmentId"`
		URL   string `json:"execServerUrl"`
		Token string `json:"authBearerToken"`
	}{environmentID, "ws://" + listener.Addr().String(), token})
	return err
}

func (r *relay) readCodex(socket *websocket.Conn) {
	socket.MaxPayloadBytes = maxFrameBytes
	r.conn.Post(func() {
		if err := r.connect(socket); err != nil {
			socket.Close()
			r.turn.fail(&runner.Error{Class: runner.Crashed, Message: "Codex's exec-server: " + err.Error()})
		}
	})
	for {
		var message []byte
		if websocket.Message.Receive(socket, &message) != nil {
			return
		}
		r.conn.Post(func() {
			if r.connected() {
				r.fromCodex(duplex.Decode[call](message))
			}
		})
	}
}

func (r *relay) connect(socket *websocket.Conn) error {
	if r.connected() {
		return errors.New("the connection was lost")
	}
	process, err := r.host.Start(runner.Command{
		Args: append(slices.Clone(r.program), "exec-server", "--listen", "stdio"), Dir: r.spec.Dir, Env: r.spec.Env, Mediated: true,
	})
	if err != nil {
		return err
	}
	// Whoever reads notices an end that has gone.
	r.toServer = duplex.Queue(func(message []byte) { _, _ = process.Stdin.Write(append(message, '\n')) })
	r.toCodex = duplex.Queue(func(message []byte) { _ = websocket.Message.Send(socket, string(message)) })
	r.process = process
	go func() {
		defer socket.Close()
		defer process.Stdout.Close()
		for lines := jsonl.NewReader(process.Stdout); ; {
			line, err := lines.Next()
			if err != nil {
				return
			}
			line = slices.Clone(line)
			r.conn.Post(func() { r.fromServer(line) })
		}
	}()
	return nil
}

func (r *relay) connected() bool { return r != nil && r.process != nil }

// close ends the exec-server and its commands. A nil relay has nothing to end.
func (r *relay) close() {
	if r == nil {
		return
	}
	r.server.Close()
	if r.connected() {
		r.process.End()
	}
	for id := range r.commands {
		r.forget(id)
	}
}

// call is a request or a notification to the exec-server.
type call struct {
	ID     json.RawMessage            `json:"id,omitempty"`
	Method string                     `json:"method"`
	Params map[string]json.RawMessage `json:"params"`
}

// fromCodex passes on only what it knows to be harmless or has had decided.
func (r *relay) fromCodex(c call) {
	// The host's sandbox takes the place of Codex's own.
	if _, asked := c.Params["sandbox"]; asked {
		c.Params["sandbox"] = json.RawMessage("null")
	}
	switch c.Method {
	case "process/start":
		r.startCommand(c)
	case "fs/readFile", "fs/open":
		r.read(c)
	case "fs/writeFile", "fs/createDirectory", "fs/remove":
		r.write(c)
	case "initialize", "initialized", "environment/info", "environment/status", "environmentConfig/read",
		"process/read", "process/write", "process/signal", "process/terminate",
		"fs/getMetadata", "fs/canonicalize", "fs/readDirectory", "fs/walk", "fs/readBlock", "fs/close", "fs/watchMissing", "fs/unwatch":
		r.toServer(encode(c))
	default:
		r.refuse(c, methodNotFound, c.Method+" is not supported")
	}
}

func (r *relay) refuse(c call, code int, message string) {
	if c.ID != nil {
		r.toCodex(encode(outgoing{ID: c.ID, Error: &rpcError{Code: code, Message: message}}))
	}
}

func encode(message any) []byte {
	text, _ := json.Marshal(message) // ours hold only plain values and JSON that was read
	return text
}

// session ends the relay with the agent.
type session struct {
	runner.Session
	agent *agent
}

// Close implements [runner.Session].
func (s session) Close() {
	s.agent.relay.close()
	s.Session.Close()
}
