package mcpserver

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/server"
)

const (
	maxSessions = 1024
	// sessionIdle is longer than any host lets a call last.
	sessionIdle = 48 * time.Hour
)

// sessions is a [server.SessionIdManager] whose size is bounded. Many clients
// never end their session, so a new one displaces the one longest unused.
type sessions struct {
	// forget frees what mcp-go holds for a session.
	forget func(id string)

	mu       sync.Mutex
	lastUsed map[string]time.Time
}

func newSessions() *sessions { return &sessions{lastUsed: map[string]time.Time{}} }

func (s *sessions) Generate() string {
	id := rand.Text()
	if displaced := s.add(id); displaced != "" {
		s.forget(displaced)
	}
	return id
}

func (s *sessions) add(id string) (displaced string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.lastUsed) == maxSessions {
		for other, used := range s.lastUsed {
			if displaced == "" || used.Before(s.lastUsed[displaced]) {
				displaced = other
			}
		}
		delete(s.lastUsed, displaced)
	}
	s.lastUsed[id] = time.Now()
	return displaced
}

func (s *sessions) Validate(id string) (terminated bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if used, known := s.lastUsed[id]; !known || time.Since(used) > sessionIdle {
		return true, nil
	}
	s.lastUsed[id] = time.Now()
	return false, nil
}

func (s *sessions) Terminate(id string) (notAllowed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.lastUsed, id)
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
