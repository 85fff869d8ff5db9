package checkpoint

import (
	"context"
	"fmt"
	"reflect"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// AllReduce calls prepare to fill buf, reduces buf in place across the store's
// group, and records the result on disk. It is collective. A nil prepare means
// that buf is ready.
//
// After a restart, the calls that follow Load get the results recorded since
// that version was saved, in order, and prepare is not called. So prepare must
// write nothing but buf, and the job must make the same calls in the same order.
// A call whose element type, length or op differs from its record is
// [collectives.ErrMismatch]. Results are kept apart for each number of ranks.
// In a directory that holds versions, calls before Load or Save only reduce,
// as all calls do on a read-only store.
//
// If prepare fails on one rank, all get an error. A call that fails leaves buf
// undefined and has no place in the order: repeat it, or end the job.
func AllReduce[T collectives.Number](ctx context.Context, s *Store, buf []T, op collectives.Op, prepare func(buf []T) error) error {
	call := fmt.Sprintf("%v of %d %v", op, len(buf), reflect.TypeFor[T]().Kind())
	err := s.lazily(ctx, call, elem.Bytes(buf), func() error {
		var failure error
		if prepare != nil {
			if failure = prepare(buf); failure != nil {
				failure = fmt.Errorf("prepare: %w", failure)
			}
		}
		s.reach(stepPrepared)
		if err := s.endPhase(ctx, failure); err != nil {
			return err
		}
		return collectives.AllReduce(ctx, s.g, buf, op)
	})
	if err != nil {
		return fmt.Errorf("checkpoint: AllReduce: %w", err)
	}
	return nil
}

// lazily fills result from the log, or else by compute.
func (s *Store) lazily(ctx context.Context, call string, result []byte, compute func() error) error {
	if err := s.enter(ctx, "AllReduce ("+call+")", nil); err != nil {
		return err
	}
	if s.log == nil {
		return compute()
	}
	if s.log.replaying {
		if replayed, err := s.replay(ctx, call, result); replayed || err != nil {
			return err
		}
		s.log.replaying = false
	}
	if err := compute(); err != nil {
		return err
	}
	s.reach(stepReduced)
	err := s.onCoordinator(ctx, func() error {
		if err := s.lock.check(); err != nil {
			return err
		}
		return s.log.append(call, result)
	})
	if err == nil {
		s.reach(stepRecorded)
	}
	return err
}

func (s *Store) replay(ctx context.Context, call string, result []byte) (replayed bool, err error) {
	recorded, err := fromCoordinator(ctx, s, func() (string, error) { return s.log.next(call, result) })
	switch {
	case err != nil, recorded == "":
		return false, err
	case recorded != call:
		return false, fmt.Errorf("%w: this call is %s, but the one recorded in its place after version %d was %s",
			collectives.ErrMismatch, call, s.current.Number, recorded)
	}
	s.reach(stepReplay)
	return true, collectives.Broadcast(ctx, s.g, result, coordinator)
}
