package temporal

import (
	"context"
	"sync"

	"go.temporal.io/sdk/worker"
)

// slots is the SDK's supply of places for activities. Unlike its own, it lets an attempt whose
// agent has ended give its place to the next while it delivers.
type slots struct {
	size int

	mu sync.Mutex
	// issued counts the SDK's permits, and delivering those among them that take no place.
	issued, delivering int
	// freed is closed and replaced whenever a place may have come free.
	freed chan struct{}
}

func newSlots(size int) *slots { return &slots{size: size, freed: make(chan struct{})} }

func (s *slots) change(count *int, by int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*count += by
	close(s.freed)
	s.freed = make(chan struct{})
}

// take returns a permit, or else what to wait on. Only so many deliveries go uncounted,
// or a worker whose pushes fail would take every task of its pool.
func (s *slots) take() (*worker.SlotPermit, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.issued-min(s.delivering, s.size) >= s.size {
		return nil, s.freed
	}
	s.issued++
	return &worker.SlotPermit{}, nil
}

// vacate frees a running activity's place. It must call resume before it returns.
func (s *slots) vacate() (resume func()) {
	s.change(&s.delivering, 1)
	return func() { s.change(&s.delivering, -1) }
}

func (s *slots) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	for {
		permit, freed := s.take()
		if permit != nil {
			return permit, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *slots) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit {
	permit, _ := s.take()
	return permit
}

func (s *slots) MarkSlotUsed(worker.SlotMarkUsedInfo) {}
func (s *slots) ReleaseSlot(worker.SlotReleaseInfo)   { s.change(&s.issued, -1) }
func (s *slots) MaxSlots() int                        { return 2 * s.size }

// tuner is the SDK's default but for the activities.
type tuner struct {
	worker.WorkerTuner
	activities *slots
}

func (t tuner) GetActivityTaskSlotSupplier() worker.SlotSupplier { return t.activities }
