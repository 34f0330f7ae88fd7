package mcpserver

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/server"
)

const (
	// maxSessions bounds those with no request open. Each holds about 14 KiB, nearly all of it mcp-go's.
	maxSessions = 256
	// sessionIdle is longer than any host lets a call last.
	sessionIdle = 48 * time.Hour
)

// sessions is a [server.SessionIdManager] whose size is bounded. Many clients
// never end their session, so a new one displaces the one longest unused.
type sessions struct {
	// forget frees what mcp-go holds for a session.
	forget func(id string)

	mu   sync.Mutex
	byID map[string]*session
}

type session struct {
	lastUsed time.Time
	requests int
	life     context.Context
	end      context.CancelFunc
}

func newSessions() *sessions { return &sessions{byID: map[string]*session{}} }

func (s *sessions) Generate() string {
	id := rand.Text()
	for _, displaced := range s.add(id) {
		s.forget(displaced)
	}
	return id
}

func (s *sessions) add(id string) (displaced []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var unused []string
	for name, other := range s.byID {
		if other.requests == 0 {
			unused = append(unused, name)
		}
	}
	slices.SortFunc(unused, func(a, b string) int { return s.byID[b].lastUsed.Compare(s.byID[a].lastUsed) })
	displaced = unused[min(len(unused), maxSessions-1):]
	for _, name := range displaced {
		s.remove(name)
	}
	added := &session{lastUsed: time.Now()}
	added.life, added.end = context.WithCancel(context.Background())
	s.byID[id] = added
	return displaced
}

func (s *sessions) remove(id string) {
	if known := s.byID[id]; known != nil {
		known.end()
		delete(s.byID, id)
	}
}

// use returns a context that ends with the session, or nil if it has ended. The session is in use until request ends.
func (s *sessions) use(request context.Context, id string) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.live(id)
	if known == nil {
		return nil
	}
	known.requests++
	context.AfterFunc(request, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		known.requests, known.lastUsed = known.requests-1, time.Now()
	})
	return known.life
}

func (s *sessions) live(id string) *session {
	known := s.byID[id]
	if known == nil || time.Since(known.lastUsed) > sessionIdle {
		return nil
	}
	known.lastUsed = time.Now()
	return known
}

func (s *sessions) Validate(id string) (terminated bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live(id) == nil, nil
}

func (s *sessions) Terminate(id string) (notAllowed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(id)
	return false, nil
}

// endSession does what the client's DELETE would: mcp-go has no other way to end one session.
func endSession(ctx context.Context, streamable *server.StreamableHTTPServer, id string) {
	request := &http.Request{Method: http.MethodDelete, Host: "localhost", Header: http.Header{}}
	request.Header.Set(server.HeaderKeySessionID, id)
	streamable.ServeHTTP(discard{io.Discard}, request.WithContext(ctx))
}

type discard struct{ io.Writer }

func (discard) Header() http.Header { return http.Header{} }
func (discard) WriteHeader(int)     {}
