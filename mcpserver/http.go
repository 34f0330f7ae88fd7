package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"deputy/internal/api"
	"deputy/internal/hosts"
	"deputy/internal/loopback"
)

// ServeHTTP serves Streamable HTTP at /mcp to clients that have the bearer
// token. When ctx ends it drops open calls and returns nil. It closes listener.
func ServeHTTP(ctx context.Context, options Options, listener net.Listener, token string) error {
	defer listener.Close()
	if token == "" {
		return errors.New("the HTTP server needs a bearer token")
	}
	where := fmt.Sprintf(" Pass cwd as an absolute path; without it a task may run in this server's folder, %s.", options.Caller.Dir)
	core, err := newServer(options, overHTTP{options.Caller}, instructions+where)
	if err != nil {
		return err
	}
	core.Use(withRoot)
	sessions := newSessions()
	streamable := server.NewStreamableHTTPServer(core,
		server.WithSessionIdManager(sessions),
		server.WithMaxRequestBodyBytes(api.MaxMessageBytes),
		// Nothing is ever sent outside a call, and a GET would open a session unchecked.
		server.WithDisableStreaming(true),
		// It logs only what a client did wrong or failed to read.
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)),
	)
	sessions.forget = func(id string) { endSession(ctx, streamable, id) }

	replied := options.onceReady()
	mux := http.NewServeMux()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		e := &exchange{ResponseWriter: w, request: r.Context()}
		streamable.ServeHTTP(e, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e)))
		e.Flush()
		replied()
	})
	valid := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1 }
	const advice = "send the header `Authorization: Bearer TOKEN`; `deputy serve` names the token's file when it starts"
	httpServer := &http.Server{
		Handler:           loopback.Guard(loopback.RequireToken(valid, advice, mux)),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       10 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = httpServer.Close() })()
	if err := httpServer.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

type exchangeKey struct{}

// An exchange is one HTTP response, which a keep-alive may begin before mcp-go does.
type exchange struct {
	http.ResponseWriter
	request context.Context
	begun   bool
}

func (e *exchange) WriteHeader(status int) {
	if !e.begun {
		e.begun = true
		e.ResponseWriter.WriteHeader(status)
	}
}

func (e *exchange) Write(p []byte) (int, error) {
	e.begun = true
	return e.ResponseWriter.Write(p)
}

func (e *exchange) Flush() { _ = http.NewResponseController(e.ResponseWriter).Flush() }

// overHTTP serves many clients, none of which started this process.
type overHTTP struct{ base api.Caller }

// begin believes nothing about the host that this process's environment says.
func (t overHTTP) begin(ctx context.Context, h host) (context.Context, call) {
	session := server.ClientSessionFromContext(ctx).SessionID()
	owner := cmp.Or(h.conversation, session)
	c := call{anonymous: owner == "", maxWait: hosts.MaxWait(h.kind, nil, true), caller: api.Caller{
		Owner:        cmp.Or(owner, rand.Text()),
		Kind:         h.kind,
		Conversation: h.conversation,
		Dir:          cmp.Or(h.workspace, ctx.Value(rootKey{}).(string), t.base.Dir),
		// The private variables would let a notice wake whichever conversation started this server.
		Env: hosts.StripPrivate(t.base.Env),
	}}
	if session == "" {
		// Request ids of clients without sessions collide, so one's notifications/cancelled
		// could end another's call. Such a client cancels by hanging up.
		request := ctx.Value(exchangeKey{}).(*exchange).request
		detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
		context.AfterFunc(request, cancel)
		ctx = detached
	}
	return ctx, c
}

func (overHTTP) showLife(ctx context.Context, progress *mcp.JSONRPCNotification) {
	if progress != nil {
		// A client that has gone ends the call through ctx.
		_ = server.ServerFromContext(ctx).SendNotificationToClient(ctx, progress.Method, progress.Params.AdditionalFields)
		return
	}
	// No notification is allowed without a token, so begin the event stream with a comment.
	server.ClientSessionFromContext(ctx).(server.SessionWithStreamableHTTPConfig).UpgradeToSSEWhenReceiveNotification()
	e := ctx.Value(exchangeKey{}).(*exchange)
	e.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(e, ": waiting\n\n")
	e.Flush()
}
