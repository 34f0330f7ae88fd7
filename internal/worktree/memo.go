package worktree

import "sync"

// A memo saves asking git the same thing twice. Its zero value is empty.
type memo[K comparable, V any] struct{ answers sync.Map }

func (m *memo[K, V]) get(key K, ask func() (V, error)) (V, error) {
	if known, ok := m.answers.Load(key); ok {
		return known.(V), nil
	}
	answer, err := ask()
	if err == nil {
		m.answers.Store(key, answer)
	}
	return answer, err
}
