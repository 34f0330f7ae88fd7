package tasks

import "sync"

// commits tells watchers that a transaction has been committed.
type commits struct {
	mu   sync.Mutex
	next chan struct{}
}

// NextCommit returns a channel that the next committed write closes. Call it before reading, so that nothing falls between.
func (c *commits) NextCommit() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = make(chan struct{})
	}
	return c.next
}

func (c *commits) committed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}
