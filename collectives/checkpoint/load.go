package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/codec"
)

// Load replaces what global and local point to with the newest whole version,
// and returns its number. It is collective, and all ranks get the same version.
// If nothing has been saved it returns 0 and changes neither.
//
// With a nil local it reads the global state alone, on any number of ranks. Local
// state loads here only on as many ranks as saved it; on others, use
// [Store.LoadLocalOf]. The types must be those that were saved, except under [ByName].
//
// A damaged version is logged and the one before is used; if all are damaged the
// error is [ErrDamaged]. An error leaves both values untouched, so the old and
// the new contents are in memory at once: load large state into empty values.
func (s *Store) Load(ctx context.Context, global, local any) (version uint64, err error) {
	return s.loadNewest(ctx, state{global: global, local: local})
}

// SavedRanks returns how many ranks have local state in the version last loaded.
// It is 0 if that has none, or if none has been loaded. It is not collective.
func (s *Store) SavedRanks() collectives.Rank { return s.loaded.Locals }

// LoadLocalOf replaces what local points to with the local state that the given
// rank, below [Store.SavedRanks], saved in the version last loaded. It is not
// collective: any rank may read any other's, until a later Save deletes the version.
//
// An error leaves the value untouched. A damaged file is [ErrDamaged], and no older
// version is tried.
func (s *Store) LoadLocalOf(ctx context.Context, rank collectives.Rank, local any) error {
	if err := s.loadLocalOf(ctx, rank, local); err != nil {
		return fmt.Errorf("checkpoint: load the local state of rank %d from %s: %w", rank, s.dir, err)
	}
	return nil
}

func (s *Store) loadLocalOf(ctx context.Context, rank collectives.Rank, local any) error {
	from := s.source(s.loaded.Version)
	switch err := codec.Check(unwrap(local)); {
	case err != nil:
		return err
	case s.closed:
		return errClosed
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case from.version.Number == 0:
		return errors.New("no version has been loaded")
	case rank >= s.SavedRanks():
		return fmt.Errorf("version %d has the local state of %d ranks", from.version.Number, s.SavedRanks())
	}
	var value *staged
	err := from.readBlocks(localName(rank), rank, func(r *blockReader, _ head) (err error) {
		value, err = stage(local, r)
		return err
	})
	if err != nil {
		return fmt.Errorf("version %d: %w", from.version.Number, from.explain(err))
	}
	value.assign()
	return nil
}

// errOvertaken means that another job deleted a version while this one read it.
var errOvertaken = errors.New("the job that is writing deletes its versions before they can be read: raise its Keep")

// maxOvertaken is how often Load turns to the newer version that such a job has saved.
const maxOvertaken = 100

func (s *Store) loadNewest(ctx context.Context, st state) (uint64, error) {
	holdings, err := st.check()
	if s.Pin != 0 && !s.readOnly {
		err = errors.New("Store.Pin needs OpenReadOnly, since the next Save would replace the newer versions")
	}
	if err = s.enter(ctx, fmt.Sprintf("Load%s (Pin %d)", st.describe(), s.Pin), err); err == nil {
		err = errOvertaken
		for attempt := 0; attempt < maxOvertaken && errors.Is(err, errOvertaken); attempt++ {
			err = s.loadFirstWhole(ctx, st, holdings)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("checkpoint: load from %s: %w", s.dir, err)
	}
	return s.current.Number, nil
}

// candidates lists the versions that Load may use, newest first.
func (s *Store) candidates() ([]version, error) {
	versions, err := s.versions()
	switch {
	case err != nil:
		return nil, err
	case s.Pin != 0:
		var numbers []uint64
		for _, v := range slices.Backward(versions) {
			if numbers = append(numbers, v.Number); v.Number == s.Pin {
				return []version{v}, nil
			}
		}
		return nil, fmt.Errorf("there is no version %d, only %v", s.Pin, numbers)
	case len(versions) == 0 && s.current.Number > 0:
		return nil, fmt.Errorf("version %d has been deleted", s.current.Number)
	}
	return versions, nil
}

func (s *Store) loadFirstWhole(ctx context.Context, st state, holdings []holding) error {
	versions, err := fromCoordinator(ctx, s, s.candidates)
	if err != nil {
		return err
	}
	s.reach(stepListed)
	var damage []string
	for _, v := range versions {
		loaded, err := s.read(ctx, s.source(v), st, holdings)
		if err == nil {
			if len(damage) > 0 && s.isCoordinator() {
				slog.Warn("checkpoint: passed over damage and loaded an older version",
					"directory", s.dir, "loaded", v.Number, "damage", strings.Join(damage, "; "))
			}
			s.current, s.loaded = v, loaded
			s.restartLog()
			return nil
		}
		if s.overtaken(ctx, v) {
			return errOvertaken
		}
		err = fmt.Errorf("version %d: %w", v.Number, err)
		if !errors.Is(err, ErrDamaged) && len(damage) > 0 {
			return fmt.Errorf("%w; it was tried because of %s", err, strings.Join(damage, "; "))
		}
		if !errors.Is(err, ErrDamaged) || s.Pin != 0 {
			return err
		}
		damage = append(damage, err.Error())
	}
	if len(damage) > 0 {
		return fmt.Errorf("every version is %w: %s", ErrDamaged, strings.Join(damage, "; "))
	}
	return nil
}

// overtaken is collective, and says whether the job that is writing has deleted v.
func (s *Store) overtaken(ctx context.Context, v version) bool {
	if !s.readOnly {
		return false
	}
	gone, err := fromCoordinator(ctx, s, func() (bool, error) { return s.source(v).gone(), nil })
	return gone && err == nil
}
