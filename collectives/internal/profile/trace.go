package profile

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"
)

type event struct {
	site                *Site
	start, end, waiting time.Duration
	bytes               int
}

// A trace holds a rank's events until they are sent.
type trace struct {
	rank   Rank
	offset time.Duration // from the recorder's clock to rank 0's
	send   func(events []byte) error
	events []event // under the recorder's lock

	sending sync.Mutex
	spare   []event
	text    []byte
	quoted  map[*Site][2][]byte
	failed  bool
}

// Trace has r keep an event for each call, and send them in batches for a [TraceFile].
func (r *Recorder) Trace(rank Rank, host string, offset time.Duration, send func(events []byte) error) {
	t := &trace{rank: rank, offset: offset, send: send, quoted: map[*Site][2][]byte{}}
	t.text = fmt.Appendf(nil, `,
{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}},
{"ph":"M","name":"thread_name","pid":%[1]d,"tid":%[3]d,"args":{"name":"calls"}},
{"ph":"M","name":"thread_name","pid":%[1]d,"tid":%[4]d,"args":{"name":"regions"}}`, rank, quote(fmt.Sprintf("rank %d on %s", rank, host)), t.thread(false), t.thread(true))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trace = t
}

// thread numbers a track. Viewers expect that to be unique across processes, and not 0.
func (t *trace) thread(region bool) int {
	if region {
		return 2*int(t.rank) + 1
	}
	return 2*int(t.rank) + 2
}

func quote(s string) []byte {
	quoted, _ := json.Marshal(s) // a string never fails
	return quoted
}

func (t *trace) add(e event) (full bool) {
	t.events = append(t.events, e)
	return len(t.events) >= maxEvents
}

// Flush sends the events so far. After one failure it drops them instead.
func (r *Recorder) Flush() {
	r.mu.Lock()
	t := r.trace
	r.mu.Unlock()
	if t == nil {
		return
	}
	t.sending.Lock()
	defer t.sending.Unlock()
	r.mu.Lock()
	events := t.events
	t.events, t.spare = t.spare[:0], events
	r.mu.Unlock()
	if t.failed {
		return
	}
	micros := func(d time.Duration) float64 { return float64(d) / 1e3 }
	for _, e := range events {
		names, known := t.quoted[e.site]
		if !known {
			names = [2][]byte{quote(e.site.Call), quote(e.site.Line)}
			t.quoted[e.site] = names
		}
		t.text = fmt.Appendf(t.text, `,
{"ph":"X","name":%s,"pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f,"args":{"line":%s,"bytes":%d,"waiting_us":%.3f}}`,
			names[0], t.rank, t.thread(e.site.Region), micros(e.start+t.offset), micros(e.end-e.start), names[1], e.bytes, micros(e.waiting))
	}
	if len(t.text) > 0 {
		t.failed, t.text = t.send(t.text) != nil, t.text[:0]
	}
}

// MaxTrace is about as much as a viewer can open.
const MaxTrace = 1 << 30

const (
	traceStart = `{"traceEvents":[` + "\n" + `{"ph":"M","name":"process_sort_index","pid":0,"args":{"sort_index":0}}`
	traceEnd   = "\n]}\n"
)

// A TraceFile is valid JSON after each write, so a job that is killed between two leaves one too.
type TraceFile struct {
	file *os.File
	end  int64 // of the events
}

// CreateTrace replaces the file.
func CreateTrace(path string) (*TraceFile, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	f := &TraceFile{file: file}
	if err := f.Append([]byte(traceStart)); err != nil {
		_ = file.Close() // the first error says more
		return nil, err
	}
	return f, nil
}

// Append adds a batch, whole or not at all.
func (f *TraceFile) Append(events []byte) error {
	if f.end+int64(len(events)) > MaxTrace {
		return fmt.Errorf("%s has reached its limit of %d bytes", f.file.Name(), MaxTrace)
	}
	if _, err := f.file.WriteAt(append(events, traceEnd...), f.end); err != nil {
		_, _ = f.file.WriteAt([]byte(traceEnd), f.end) // which had room before
		_ = f.file.Truncate(f.end + int64(len(traceEnd)))
		return err
	}
	f.end += int64(len(events))
	return nil
}

// Close closes the file.
func (f *TraceFile) Close() error { return f.file.Close() }
