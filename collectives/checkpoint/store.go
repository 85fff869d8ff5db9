package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"

	"github.com/tutti-hpc/tutti/collectives"
)

var (
	// ErrInUse means that another job has the directory.
	ErrInUse = errors.New("in use by another job")
	// ErrDamaged means that a file is missing or fails a check. From a load of
	// the newest version, it means that the directory holds versions, and none is whole.
	ErrDamaged = errors.New("damaged")

	errClosed = errors.New("the store is closed")
)

// coordinator is the rank that locks, commits and deletes. The others only write
// and read their own files.
const coordinator collectives.Rank = 0

// A Store is one rank's handle on a directory of checkpoints. It is for one
// goroutine at a time, and its collective calls count as calls on its group.
type Store struct {
	// Keep is how many versions Save leaves in the directory, at least 1.
	// Open sets it to 2. All ranks must have the same.
	Keep int
	// Pin, unless it is 0, is the one version that a store from [OpenReadOnly]
	// loads. All ranks must have the same.
	Pin uint64

	stepper
	place
	g                *collectives.Group
	name             string // the coordinator's spelling of dir, the same on all ranks
	lock             *lock  // on the coordinator
	lastID           id     // of the job, and then of its latest attempt to save
	readOnly, closed bool

	current version
	loaded  label      // of the global state that was last loaded
	log     *resultLog // nil while the job's state is not that of current
}

// Open takes dir for this job, and creates it if need be. It is collective.
//
// It fails on every rank if one cannot write there, if the ranks do not all
// see the same directory, or, with [ErrInUse], if a live job has it. A store
// that g opened there earlier, or whose group is closed, gives way.
//
// It also refuses a path that holds no versions but leads to some, such as one
// version's own directory or the parent of a directory of checkpoints.
func Open(ctx context.Context, g *collectives.Group, dir string) (*Store, error) {
	return openStore(ctx, g, dir, "Open", (*Store).open)
}

func openStore(ctx context.Context, g *collectives.Group, dir, call string, open func(*Store, context.Context) error) (*Store, error) {
	path, err := absolute(dir)
	if err = g.Agree(ctx, "checkpoint."+call, err); err != nil {
		return nil, fmt.Errorf("checkpoint: open %s: %w", dir, err)
	}
	s := &Store{Keep: 2, stepper: stepper(g.Rank()), g: g, place: place{dir: path}}
	if err := open(s, ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("checkpoint: open %s: %w", dir, err), s.Close())
	}
	return s, nil
}

// An opening is what the coordinator tells the others about the directory.
type opening struct {
	Name   string
	Job    id
	Newest version
	Single bool
}

func (s *Store) open(ctx context.Context) error {
	o, err := fromCoordinator(ctx, s, func() (opening, error) { return s.take(ctx) })
	if err != nil {
		return err
	}
	s.name, s.lastID, s.current = o.Name, o.Job, o.Newest
	if s.current.Number == 0 {
		s.restartLog()
	}
	return s.endPhase(ctx, s.checkShared(o.Job))
}

func (s *Store) take(ctx context.Context) (o opening, err error) {
	o = opening{Name: string(s.dir), Job: id(rand.Uint64())}
	if err := s.dir.checkNotAstray(); errors.Is(err, errOnlyBelow) {
		return o, fmt.Errorf("%w: open that to resume; to start afresh here, create the empty file %s", err, s.dir.join(lockName))
	} else if err != nil {
		return o, err
	}
	if err := s.dir.create(); err != nil {
		return o, err
	}
	s.lock, err = acquire(ctx, s.dir, s.g, o.Job)
	if (errors.Is(err, syscall.EROFS) || errors.Is(err, os.ErrPermission)) && s.dir.holdsVersions() {
		return o, fmt.Errorf("%w; OpenReadOnly loads without writing", err)
	} else if err != nil {
		return o, err
	}
	s.reach(stepLocked)
	o.Newest, err = s.newest()
	return o, err
}

// checkShared looks for the file that the coordinator has just made.
func (s *Store) checkShared(job id) error {
	f, err := os.OpenFile(s.dir.jobFile(job), os.O_WRONLY, 0)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the ranks do not share the directory: what rank %d wrote to %s is not in %s", coordinator, s.name, s.dir)
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// Version returns the version that was last loaded or saved; before either,
// the newest in the directory. It is 0 if there is none.
func (s *Store) Version() uint64 { return s.current.Number }

// Close gives the directory up, as the end of the process also does. It is not
// collective, so it may be deferred. A second call does nothing.
func (s *Store) Close() error {
	s.closed = true
	s.log.close()
	if s.lock == nil {
		return nil
	}
	if err := s.lock.release(); err != nil {
		return fmt.Errorf("checkpoint: close %s: %w", s.dir, err)
	}
	return nil
}

func (s *Store) isCoordinator() bool { return s.g.Rank() == coordinator }

// restartLog turns to the first recorded result of the current version.
func (s *Store) restartLog() {
	if s.readOnly {
		return
	}
	s.log.close()
	s.log = &resultLog{stepper: s.stepper, path: s.dir.logFile(s.current, s.g.Size()), replaying: true}
}
