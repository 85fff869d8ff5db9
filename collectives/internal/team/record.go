package team

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/profile"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
)

// A recording gets the ranks' profiles and traces to rank 0, whose settings hold for all.
type recording struct {
	*profile.Recorder
	job     *Job
	relay   *relay
	tracing bool
	printed bool

	stopping chan struct{}
	flusher  sync.WaitGroup

	// On rank 0, under the relay's lock.
	file     *profile.TraceFile // nil after a failure too
	table    profile.Table
	finished atomic.Int64 // ranks
}

// What a rank relays, by its last byte.
const (
	relayedEvents byte = iota
	relayedSummary
)

// startRecording is a step of Open.
func (t *Team) startRecording() error {
	const profiling, printing, tracing, failed = 1, 2, 4, 8
	j, wanted := t.Job, []byte{0}
	r := &recording{job: j, stopping: make(chan struct{})}
	var failure error
	if j.Profile {
		wanted[0] = profiling
	}
	if j.ProfileOutput != nil && t.Me == 0 {
		wanted[0] |= printing
	}
	if j.Trace != "" && t.Me == 0 {
		wanted[0] |= tracing
		if r.file, failure = profile.CreateTrace(j.Trace); failure != nil {
			wanted[0] |= failed
		}
	}
	if err := t.all.Merge(wanted); err != nil || wanted[0] == 0 {
		return err
	}
	if wanted[0]&failed != 0 {
		if failure == nil {
			return &Mismatch{Account: "TUTTI_TRACE: rank 0 cannot write the file"}
		}
		return &Mismatch{Account: fmt.Sprint("TUTTI_TRACE: ", failure), Own: failure}
	}
	r.Recorder = profile.NewRecorder(len(j.ranks))
	r.tracing, r.printed, r.relay = wanted[0]&tracing != 0, wanted[0]&printing != 0, j.newRelay(recordingID, r.handle)
	j.recording = r
	j.Endpoint.Timed.Store(true)
	if !r.tracing {
		return nil
	}
	offset, err := t.clockOffset(r)
	if err == nil {
		r.Trace(j.Net.Rank(), j.Host, offset, r.sendEvents)
		r.flusher.Go(r.flushOften)
	}
	return err
}

func (r *recording) sendEvents(events []byte) error {
	err := r.relay.send(append(events, relayedEvents))
	if err != nil && r.relay.context.Err() == nil {
		r.job.Log().Warn("tutti: this rank's trace ends here", "rank", r.job.Net.Rank(), "cause", err)
	}
	return err
}

// clockOffset returns what to add to r's clock for rank 0's. The first rank of each host
// takes the quickest of several round trips, which rank 0 answers from a barrier. The
// others share that host's clock.
func (t *Team) clockOffset(r *recording) (offset time.Duration, err error) {
	const trips = 16
	c, answers := r.relay.context, make(chan [2]time.Duration, trips)
	c.Listen(func(from Rank, message []byte) {
		if t.Me == 0 {
			c.SendControl(from, binary.LittleEndian.AppendUint64(nil, uint64(r.Clock())))
			return
		}
		answers <- [2]time.Duration{time.Duration(binary.LittleEndian.Uint64(message)), r.Clock()}
		c.Changed.Notify()
	})
	if err := t.all.Barrier(); err != nil {
		return 0, err
	}
	host, best := t.HostOf[t.Me], progress.Forever
	leads := t.Hosts[host][0] == t.Me
	for i := 0; i < trips && leads && t.Me != 0; i++ {
		sent := r.Clock()
		c.SendControl(0, nil)
		if !t.Job.Endpoint.Engine.Wait(context.Background(), progress.When(&c.Changed, func() bool { return len(answers) > 0 }), progress.Network, relayTimeout) {
			break
		}
		if answer := <-answers; answer[1]-sent < best {
			best, offset = answer[1]-sent, answer[0]-(sent+answer[1])/2
		}
	}
	began := time.Duration(t.Job.Now().UnixNano()) - r.Clock() // by the host's clock
	zeros := make([]byte, 8*len(t.Hosts))                      // of rank 0's clock, by each host's
	if leads {
		binary.LittleEndian.PutUint64(zeros[8*host:], uint64(began-offset))
	}
	err = t.all.Merge(zeros)
	return began - time.Duration(binary.LittleEndian.Uint64(zeros[8*host:])), err
}

// flushOften bounds what a job loses when it is killed.
func (r *recording) flushOften() {
	ticker := time.NewTicker(watchTick)
	defer ticker.Stop()
	for {
		select {
		case <-r.stopping:
			return
		case <-ticker.C:
			r.Flush()
		}
	}
}

func (r *recording) handle(from Rank, data []byte) {
	switch data, kind := data[:len(data)-1], data[len(data)-1]; {
	case kind == relayedSummary:
		var s profile.Summary
		if json.Unmarshal(data, &s) == nil {
			r.table.Add(from, s)
		}
		r.finished.Add(1)
		r.relay.context.Changed.Notify()
	case r.file != nil:
		if err := r.file.Append(data); err != nil {
			r.job.Log().Warn("tutti: the trace ends here", "cause", err)
			r.closeFile()
		}
	}
}

func (r *recording) closeFile() {
	if r.file != nil {
		if err := r.file.Close(); err != nil {
			r.job.Log().Warn("tutti: the trace is incomplete", "cause", err)
		}
		r.file = nil
	}
}

// finish sends the rest. Unless it is in a hurry, rank 0 waits for the other ranks'.
func (r *recording) finish(hurry bool) {
	close(r.stopping)
	r.flusher.Wait()
	r.Flush()
	summary, _ := json.Marshal(r.Summary())           // which holds only numbers and text
	_ = r.relay.send(append(summary, relayedSummary)) // the table says how many ranks it has
	if c := r.relay.context; r.job.Net.Rank() != 0 {
		c.Close(ErrClosed) // or rank 0 would wait for ever for a summary that it was too slow to take
	} else if !hurry {
		c.SubscribeAll()
		r.job.Endpoint.Engine.Wait(context.Background(), progress.When(&c.Changed, func() bool {
			return r.finished.Load() == int64(len(r.job.ranks)) || c.Err() != nil || c.Remaining() == 1
		}), progress.Passive, progress.Forever)
	}
}

func (r *recording) close() {
	r.relay.close()
	r.closeFile()
	if r.printed && r.job.Net.Rank() == 0 {
		r.print(r.job.ProfileOutput, &r.table)
	}
}

func (r *recording) print(w io.Writer, table *profile.Table) {
	_, _ = io.WriteString(w, table.Format(len(r.job.ranks), r.job.HostOf)) // there is nobody to tell
}

// Recorder returns nil unless the job is profiled or traced.
func (j *Job) Recorder() *profile.Recorder {
	if j.recording == nil {
		return nil
	}
	return j.recording.Recorder
}

// Abort leaves what it can of the profile and the trace, and ends the job.
func (j *Job) Abort(cause error) {
	if r := j.recording; r != nil && !j.closing.Load() {
		if r.printed && j.ProfileOutput != nil {
			var own profile.Table
			own.Add(j.Net.Rank(), r.Summary())
			r.print(j.ProfileOutput, &own)
		}
		if r.tracing {
			time.Sleep(3 * watchTick) // in which every rank flushes, unless it is stuck
		}
	}
	j.Net.Abort(cause)
}

// timeWaits has the team's waits count in the profile.
func (t *Team) timeWaits() {
	if t.recorder = t.Job.Recorder(); t.recorder != nil {
		t.MarkTime()
		t.waiter.Waited = func(peer Rank) {
			before := t.mark
			t.MarkTime()
			t.waited.Add(int64(t.mark - before))
			t.recorder.WaitedFor(peer, t.mark-before)
		}
	}
}

// MarkTime comes before a Run, whose first wait then counts from here. That spares it a
// look at the clock. It returns the recorder's time, or 0 without one.
func (t *Team) MarkTime() time.Duration {
	if t.recorder != nil {
		t.mark = t.recorder.Clock()
	}
	return t.mark
}

// Waited is how long the team's collectives have waited for ranks to arrive, if the job
// is recorded.
func (t *Team) Waited() time.Duration { return time.Duration(t.waited.Load()) }
