// Package profile records where a rank's calls spend their time, and writes the profile
// and the trace of a job.
package profile

import (
	"hash/maphash"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/callsite"
	"github.com/tutti-hpc/tutti/world"
)

// Rank is a rank of the job.
type Rank = world.Rank

const (
	maxSites  = 10_000 // regions may have any number of names
	maxEvents = 1 << 13
)

// A Site adds up the calls of one name at one line of the user's program.
type Site struct {
	Call, Line      string
	Count, Bytes    int64
	Waiting, Moving time.Duration
	Region          bool // its time counts as Moving
}

// A Summary is one rank's profile.
type Summary struct {
	Sites     []Site
	WaitedFor map[Rank]time.Duration
	Elapsed   time.Duration
}

// A Call is one that has ended.
type Call struct {
	Name       string
	Start, End time.Duration // by the recorder's clock
	Bytes      int
	Waiting    time.Duration
	Peer       Rank // that it waited for, unless WaitedFor has been told
	Region     bool
}

// A Recorder is one rank's. It is safe for concurrent use.
type Recorder struct {
	began time.Time

	mu        sync.Mutex
	byStack   map[uint64]*Site
	byLine    map[[2]string]*Site
	sites     []*Site
	waitedFor map[Rank]time.Duration
	trace     *trace // nil without one
}

// NewRecorder starts its clock.
func NewRecorder() *Recorder {
	return &Recorder{began: time.Now(), byStack: map[uint64]*Site{}, byLine: map[[2]string]*Site{}, waitedFor: map[Rank]time.Duration{}}
}

// Clock is the recorder's age.
func (r *Recorder) Clock() time.Duration { return time.Since(r.began) }

var seed = maphash.MakeSeed()

// Record adds a call that the caller's stack has made.
func (r *Recorder) Record(c *Call) {
	var stack [16]uintptr
	callsite.Capture(stack[:])
	key := maphash.Comparable(seed, stack)
	if c.Region {
		key ^= maphash.String(seed, c.Name)
	}
	r.mu.Lock()
	s := r.byStack[key]
	if s == nil {
		s = r.findSite(key, stack, strings.Clone(c.Name), c.Region)
	}
	s.Count, s.Bytes = s.Count+1, s.Bytes+int64(c.Bytes)
	s.Waiting, s.Moving = s.Waiting+c.Waiting, s.Moving+c.End-c.Start-c.Waiting
	if c.Waiting > 0 && c.Peer != world.NoRank {
		r.waitedFor[c.Peer] += c.Waiting
	}
	full := r.trace != nil && r.trace.add(event{s, c.Start, c.End, c.Waiting, c.Bytes})
	r.mu.Unlock()
	if full {
		r.Flush()
	}
}

func (r *Recorder) findSite(key uint64, stack [16]uintptr, name string, region bool) *Site {
	id := [2]string{name, callsite.Find(stack[:]).Line}
	if r.byLine[id] == nil && len(r.sites) >= maxSites {
		id = [2]string{"others", ""}
	}
	s := r.byLine[id]
	if s == nil {
		s = &Site{Call: id[0], Line: id[1], Region: region}
		r.byLine[id], r.sites = s, append(r.sites, s)
	}
	if len(r.byStack) >= 10*maxSites { // a recursive program has any number
		clear(r.byStack)
	}
	r.byStack[key] = s
	return s
}

// WaitedFor adds to the time spent waiting for a rank.
func (r *Recorder) WaitedFor(peer Rank, d time.Duration) {
	r.mu.Lock()
	r.waitedFor[peer] += d
	r.mu.Unlock()
}

// Summary returns what has been recorded so far.
func (r *Recorder) Summary() Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := Summary{WaitedFor: maps.Clone(r.waitedFor), Elapsed: r.Clock()}
	for _, site := range r.sites {
		s.Sites = append(s.Sites, *site)
	}
	return s
}
