package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/world"
)

// Rank is a rank of the job or of a team, as each use says.
type Rank = world.Rank

// ErrClosed says that this rank is closing the job.
var ErrClosed = errors.New("the job is closed")

// ErrAbandoned says that a rank had given up on making a team before this one began.
var ErrAbandoned = errors.New("the attempt was given up")

// Config is how one rank takes part in a job.
type Config struct {
	Net       transport.Transport
	Transport string           // its name
	Host      string           // this rank's host, for people
	Machine   string           // tells apart hosts of one name
	Cores     string           // those of the machine that this rank may run on
	Domains   shm.Domains      // that hold those cores
	Memory    shm.Source       // nil turns shared memory off, on all ranks
	Policy    *progress.Policy // nil to go by the cores
	Output    io.Writer        // of Print
	WarnAfter time.Duration
	Logger    *slog.Logger // nil for slog's default at the time

	Now           func() time.Time // the host's clock
	Strict        bool
	NoSearch      bool      // for deadlocks, which wakes sleepers and so would hide a lost wake-up from a test
	OwnsProcess   bool      // no other rank runs in it
	Profile       bool      // on any rank, has all keep one
	ProfileOutput io.Writer // on rank 0, has the job's printed
	Trace         string    // on rank 0, the file to write
}

// Log returns the logger to use.
func (c *Config) Log() *slog.Logger { return cmp.Or(c.Logger, slog.Default()) }

// A Job is what all teams of one rank share.
type Job struct {
	Config
	Endpoint *match.Endpoint

	ranks     []Rank               // all, in order
	hosts     []uint64             // of each job rank
	domains   map[Rank]shm.Domains // of those on this host
	hostNames atomic.Pointer[func(Rank) string]
	printer   printer
	watchdog  watchdog
	detector  *detector
	recording *recording // nil without a profile or a trace

	serial         atomic.Uint64
	warnedOfMemory sync.Once

	staged         atomic.Int32 // teams that have stages
	creatingNative sync.Mutex   // see Team.create
	creatingTeams  sync.RWMutex // read-held by each NewTeam
	closing        atomic.Bool

	mu    sync.Mutex
	teams map[*match.Context]owned
}

// An owned team has no owner while it is being made.
type owned struct {
	team  *Team
	owner io.Closer
}

// The ids of the job's own contexts. Those of later teams are hashes.
const (
	WholeJobID = iota + 1
	printID
	detectorID
	recordingID
)

// Open takes over the network, and returns the team of all ranks. The job lasts
// until Close, or if Open fails until it returns.
func Open(ctx context.Context, c Config) (*Team, error) {
	j := &Job{Config: c, Endpoint: match.NewEndpoint(c.Net, cmp.Or(c.Policy, progress.SharedCore)), teams: map[*match.Context]owned{}}
	j.ranks = FirstRanks(int(c.Net.Size()))
	j.printer.relay, j.detector = j.newRelay(printID, j.write), j.newDetector()
	j.Endpoint.OnUnclaimed = func(m match.Unclaimed) {
		j.Log().Warn(fmt.Sprintf("tutti: a message of %d %s from job rank %d was never received: it came after Close", m.Count, m.Type, m.From),
			"rank", c.Net.Rank(), "tag", m.Tag)
	}
	j.startWatchdog()

	t := j.newTeam(WholeJobID, j.ranks, nil)
	err := t.Run(ctx, Claim(call.NameOpen, "", nil))
	if err == nil {
		err = t.proceed(ctx, call.NameOpen, t.locateRanks, t.findLayout, t.nameHosts, t.connectHost, t.mapSlots, t.startRecording)
	}
	if err != nil {
		return nil, errors.Join(t.discard(err), j.leave(true))
	}
	t.timeWaits()
	return t, nil
}

// FirstRanks lists the ranks from 0 to n-1.
func FirstRanks(n int) []Rank {
	ranks := make([]Rank, n)
	for i := range ranks {
		ranks[i] = Rank(i)
	}
	return ranks
}

// NewTeam makes a team of some of t's ranks, in the order given, and has the job
// close the owner that it gets for it. It is collective over those ranks, and
// ends early if t breaks or one of them closes it. The handshake's errors call
// ranks by their numbers in t.
func (t *Team) NewTeam(ctx context.Context, id uint64, ranks []Rank, own func(*Team) io.Closer) error {
	j := t.Job
	j.creatingTeams.RLock()
	defer j.creatingTeams.RUnlock()
	if j.closing.Load() {
		return ErrClosed
	}
	sub := j.newTeam(id, t.JobRanks(ranks), nil)
	// The handshake has a team of its own, in an order that all ranks know.
	sorted := slices.Sorted(slices.Values(ranks))
	shake := j.newTeam(^id, t.JobRanks(sorted), sorted)
	sub.waiter.Follow(t.Context)
	shake.waiter.Follow(t.Context)
	if _, abandoned := errors.AsType[*Stall](shake.Context.Err()); abandoned {
		return sub.discard(shake.discard(fmt.Errorf("%w: %w", ErrAbandoned, shake.Context.Err())))
	}
	err := shake.Run(ctx, Claim(call.NameNewGroup, fmt.Sprint("of ranks ", ranks), nil))
	if err == nil {
		err = sub.proceed(ctx, call.NameNewGroup, sub.findLayout, sub.mapSlots)
	}
	if err == nil {
		// A member may break either team as soon as it returns, so it first waits for the
		// others where neither can disturb them.
		shake.waiter.Follow(nil)
		sub.waiter.Follow(nil)
		err = shake.proceed(ctx, call.NameNewGroup, shake.all.Barrier)
	}
	if shake.discard(err) != nil {
		// This also tells a rank that came just in time to pass the handshake.
		return sub.discard(err)
	}
	j.adopt(sub, own(sub))
	return nil
}

// proceed takes steps that all ranks have agreed to take.
func (t *Team) proceed(ctx context.Context, name call.Name, steps ...func() error) (err error) {
	t.entered.Store(t.Entered()<<8 | uint64(name))
	t.waiter.Begin(ctx)
	t.waiter.Commit()
	for i := 0; i < len(steps) && err == nil; i++ {
		err = steps[i]()
	}
	return t.end(err)
}

// JobRanks converts ranks of the team.
func (t *Team) JobRanks(ranks []Rank) []Rank {
	jobRanks := make([]Rank, len(ranks))
	for i, rank := range ranks {
		jobRanks[i] = t.Ranks[rank]
	}
	return jobRanks
}

// discard closes a team that nobody else has seen, and returns err.
func (t *Team) discard(err error) error {
	_ = t.Close(match.ErrLeft) // it has nothing native, so nothing can fail
	return err
}

func (j *Job) adopt(t *Team, owner io.Closer) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.teams[t.Context] = owned{t, owner}
}

func (j *Job) forget(t *Team) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.teams, t.Context)
}

func (j *Job) teamOf(c *match.Context) *Team {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.teams[c].team
}

func (j *Job) openTeams() (teams []*Team) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, o := range j.teams {
		teams = append(teams, o.team)
	}
	return teams
}

// warnOfMemory logs once, since a job that has run out of something goes on doing so.
func (j *Job) warnOfMemory(cause error) {
	j.warnedOfMemory.Do(func() {
		j.Log().Warn("tutti: a group does without shared memory, which makes it several times slower",
			"rank", j.Net.Rank(), "host", j.Host, "cause", cause)
	})
}

// Close closes the teams that are still open, and then the transports. In a
// hurry it waits less for the other ranks.
func (j *Job) Close(hurry bool) error {
	j.closing.Store(true)
	// Closing a team ends a NewTeam on it, which may have just succeeded.
	err := j.closeOwners()
	j.creatingTeams.Lock()
	defer j.creatingTeams.Unlock()
	return errors.Join(err, j.closeOwners(), j.leave(hurry))
}

func (j *Job) closeOwners() (err error) {
	j.mu.Lock()
	owners := slices.Collect(maps.Values(j.teams))
	j.mu.Unlock()
	for _, o := range owners {
		if o.owner != nil {
			err = errors.Join(err, o.owner.Close())
		}
	}
	return err
}

func (j *Job) leave(hurry bool) error {
	j.Endpoint.Retire()
	defer j.Endpoint.Close()
	// Late: while it lingers, rank 0 prints for others, and finds their deadlocks.
	defer j.watchdog.stop()
	defer j.printer.close()
	if j.WarnAfter > 0 {
		defer time.AfterFunc(j.WarnAfter, func() {
			j.Log().Warn("tutti: Close is still waiting for other ranks to close", "rank", j.Net.Rank(), "waited", j.WarnAfter)
		}).Stop()
	}
	if j.recording != nil {
		defer j.recording.close()
		j.recording.finish(hurry)
	}
	return j.Net.Close(hurry)
}
