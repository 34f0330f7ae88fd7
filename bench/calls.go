package main

import (
	"time"

	"deputy/internal/api"
	"deputy/tasks"
)

// measureSubmit times submit_task to its acknowledgement. Each task starts at once, as
// a user's would, and has ended before the next sample.
func measureSubmit(t *trial, via way) {
	w := t.newWorld("")
	f := w.front(via)
	m, allow := w.mediansVia(via, plan{turns: 25, inARow: 5}, w.barePing(via), w.diskSync(), func() time.Duration {
		id, took := submit(f, instantTask())
		answerOf(await(f, id))
		return took
	})
	judge(t, "", m[2], allow(atMost(10*m[0]+m[1], "10 × ping %v + sync %v", m[0], m[1])))
}

// measureAnswer times an instant, read-only child from submit to answer.
func measureAnswer(t *trial, via way) {
	w := t.newWorld("")
	probes := []probe{w.bareSpawn, w.answering(via, instantTask(), "done")}
	withPeer := via == stdio && catch(func() { t.peer() }) == nil
	if withPeer {
		peer := w.startPeer()
		probes = append(probes, func() time.Duration { return askPeer(peer) })
	}
	m, allow := w.mediansVia(via, plan{turns: 25, inARow: 5}, probes...)
	judge(t, "", m[1], allow(atMost(8*m[0], "8 × bare spawn %v", m[0])))
	if withPeer {
		t.note("the peer", m[2], "with no record or confinement")
	}
}

// measureStatus times get_status of a task that has completed.
func measureStatus(t *trial, via way) {
	w := t.newWorld("")
	f := w.front(via)
	view, _ := delegate(f, instantTask())
	m, allow := w.mediansVia(via, quickCalls, w.barePing(via), status(f, view.TaskID, tasks.Completed))
	judge(t, "", m[1], allow(atMost(4*m[0], "4 × ping %v", m[0])))
}

// status probes get_status of a task that must have that status.
func status(f front, id string, want tasks.Status) probe {
	return func() time.Duration {
		r := f.call("get_status", api.StatusRequest{TaskID: id})
		expect(decode[api.View](r.text).Status == want, "want %s: %s", want, r.text)
		return r.took
	}
}
