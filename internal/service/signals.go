package service

import "sync"

// signals wakes those who wait for news of particular tasks, or of new members of a team.
type signals struct {
	mu     sync.Mutex
	byTask map[string]map[*subscription]struct{}
}

type subscription struct {
	signals *signals
	ids     []string
	// owner is set when the subscriber will be given the results.
	owner string
	// wake has a value whenever news is not empty.
	wake chan struct{}
	news map[string]struct{}
}

// subscribe must come before the tasks are read, so that nothing falls between.
func (s *signals) subscribe(ids ...string) *subscription { return s.subscribeAs("", ids) }

func (s *signals) subscribeAs(owner string, ids []string) *subscription {
	sub := &subscription{signals: s, owner: owner, wake: make(chan struct{}, 1), news: map[string]struct{}{}}
	sub.add(ids...)
	return sub
}

func (sub *subscription) add(ids ...string) {
	s := sub.signals
	s.mu.Lock()
	defer s.mu.Unlock()
	sub.ids = append(sub.ids, ids...)
	if s.byTask == nil {
		s.byTask = map[string]map[*subscription]struct{}{}
	}
	for _, id := range ids {
		if id != "" {
			addTo(s.byTask, id, sub)
		}
	}
}

func (s *signals) announce(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sub := range s.byTask[id] {
		sub.news[id] = struct{}{}
		select {
		case sub.wake <- struct{}{}:
		default:
		}
	}
}

// waiters returns the owners whose waits include a task.
func (s *signals) waiters(id string) (owners []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sub := range s.byTask[id] {
		if sub.owner != "" {
			owners = append(owners, sub.owner)
		}
	}
	return owners
}

// take returns the tasks announced since the last call.
func (sub *subscription) take() map[string]struct{} {
	sub.signals.mu.Lock()
	defer sub.signals.mu.Unlock()
	news := sub.news
	sub.news = map[string]struct{}{}
	return news
}

func (sub *subscription) close() {
	sub.signals.mu.Lock()
	defer sub.signals.mu.Unlock()
	for _, id := range sub.ids {
		removeFrom(sub.signals.byTask, id, sub)
	}
}

func addTo[T comparable](sets map[string]map[T]struct{}, key string, member T) {
	if sets[key] == nil {
		sets[key] = map[T]struct{}{}
	}
	sets[key][member] = struct{}{}
}

func removeFrom[T comparable](sets map[string]map[T]struct{}, key string, member T) {
	if delete(sets[key], member); len(sets[key]) == 0 {
		delete(sets, key)
	}
}
