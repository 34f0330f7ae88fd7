package temporal

import (
	"testing"
	"testing/synctest"
)

func TestADeliveryTakesNoSlotUnlessManyAreStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, taken := newSlots(2), make(chan struct{}, 10)
		go func() {
			for {
				if _, err := s.ReserveSlot(t.Context(), nil); err != nil {
					return
				}
				taken <- struct{}{}
			}
		}()
		want := func(when string, n int) {
			t.Helper()
			if synctest.Wait(); len(taken) != n {
				t.Fatalf("%s, %d were taken", when, len(taken))
			}
		}
		want("at first", 2)
		resume := s.vacate()
		want("during a delivery", 3)
		resume()
		s.ReleaseSlot(nil)
		want("after it", 3)
		for _, n := range []int{4, 5, 5, 5} {
			s.vacate()
			want("with deliveries stuck", n)
		}
	})
}
