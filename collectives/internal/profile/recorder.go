// Package profile records where a rank's calls spend their time, and writes the profile
// and the trace of a job.
package profile

import (
	"hash/maphash"
	"math/bits"
	"strings"
	"sync"
	"sync/atomic"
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
	began     time.Time
	waitedFor []atomic.Int64 // by rank

	mu      sync.Mutex
	byStack map[uint64]*Site
	byLine  map[[2]string]*Site
	sites   []*Site
	recent  [64]keyedSite // spares most calls the map
	trace   *trace        // nil without one
}

type keyedSite struct {
	key  uint64
	site *Site
}

// NewRecorder starts the clock of one for a job of so many ranks.
func NewRecorder(ranks int) *Recorder {
	return &Recorder{began: time.Now(), byStack: map[uint64]*Site{}, byLine: map[[2]string]*Site{}, waitedFor: make([]atomic.Int64, ranks)}
}

// Clock is the recorder's age.
func (r *Recorder) Clock() time.Duration { return time.Since(r.began) }

var seed = maphash.MakeSeed()

// Record adds a call that the caller's stack has made.
func (r *Recorder) Record(c *Call) {
	var stack [16]uintptr
	callsite.Capture(stack[:])
	var key uint64
	for i := 0; i < len(stack) && stack[i] != 0; i++ {
		key = bits.RotateLeft64((key^uint64(stack[i]))*0x9e3779b97f4a7c15, 29)
	}
	if c.Region {
		key ^= maphash.String(seed, c.Name)
	}
	r.mu.Lock()
	recent := &r.recent[key%uint64(len(r.recent))]
	if recent.key != key || recent.site == nil {
		if *recent = (keyedSite{key, r.byStack[key]}); recent.site == nil {
			recent.site = r.findSite(key, stack, strings.Clone(c.Name), c.Region)
		}
	}
	s := recent.site
	s.Count, s.Bytes = s.Count+1, s.Bytes+int64(c.Bytes)
	s.Waiting, s.Moving = s.Waiting+c.Waiting, s.Moving+c.End-c.Start-c.Waiting
	if c.Waiting > 0 && c.Peer != world.NoRank {
		r.WaitedFor(c.Peer, c.Waiting)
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
func (r *Recorder) WaitedFor(peer Rank, d time.Duration) { r.waitedFor[peer].Add(int64(d)) }

// Summary returns what has been recorded so far.
func (r *Recorder) Summary() Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := Summary{WaitedFor: map[Rank]time.Duration{}, Elapsed: r.Clock()}
	for peer := range r.waitedFor {
		if d := r.waitedFor[peer].Load(); d > 0 {
			s.WaitedFor[Rank(peer)] = time.Duration(d)
		}
	}
	for _, site := range r.sites {
		s.Sites = append(s.Sites, *site)
	}
	return s
}
