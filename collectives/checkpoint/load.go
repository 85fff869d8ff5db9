package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/world"
)

// Load replaces what global and local point to with the newest whole version,
// and returns its number. It is collective, and all ranks get the same version.
// If nothing has been saved it returns 0 and changes neither.
//
// With a nil local it reads the global state alone, on any number of ranks.
// Local state loads only on as many ranks as saved it.
//
// A damaged version is logged and the one before is used; if all are damaged the
// error is [ErrDamaged]. An error leaves both values untouched, so the old and
// the new contents are in memory at once: load large state into empty values.
func (s *Store) Load(ctx context.Context, global, local any) (version uint64, err error) {
	if err := s.load(ctx, global, local); err != nil {
		return 0, fmt.Errorf("checkpoint: load from %s: %w", s.dir, err)
	}
	return s.current.Number, nil
}

func (s *Store) load(ctx context.Context, global, local any) error {
	call, err := describeCall("Load", global, local)
	if err := s.enter(ctx, call, err); err != nil {
		return err
	}
	versions, err := fromCoordinator(ctx, s, s.dir.versions)
	if err != nil {
		return err
	}
	s.reach(stepListed)
	if len(versions) == 0 && s.current.Number > 0 {
		return fmt.Errorf("version %d has been deleted", s.current.Number)
	}
	var damage []string
	for _, v := range versions {
		err := s.loadVersion(ctx, v, global, local)
		if err == nil {
			if len(damage) > 0 && s.isCoordinator() {
				slog.Warn("checkpoint: passed over damage and loaded an older version",
					"directory", s.dir, "loaded", v.Number, "damage", strings.Join(damage, "; "))
			}
			s.current = v
			s.restartLog()
			return nil
		}
		err = fmt.Errorf("version %d: %w", v.Number, err)
		if !errors.Is(err, ErrDamaged) {
			return err
		}
		damage = append(damage, err.Error())
	}
	if len(damage) > 0 {
		return fmt.Errorf("every version is %w: %s", ErrDamaged, strings.Join(damage, "; "))
	}
	return nil
}

// loadVersion sets the destinations only when all ranks have read all of v.
func (s *Store) loadVersion(ctx context.Context, v version, global, local any) error {
	newGlobal, newLocal := newLike(global), newLike(local)
	failure := readFailure(globalName, s.readGlobal(ctx, newGlobal, v, local != nil))
	// The coordinator speaks first: when it fails, the others can only echo it.
	if err := s.onCoordinator(ctx, func() error { return failure }); err != nil {
		return err
	}
	if err := s.endPhase(ctx, failure); err != nil {
		return err
	}
	s.reach(stepRead)
	if local != nil {
		if err := s.endPhase(ctx, readFailure(localName(s.g.Rank()), s.readLocal(newLocal, v))); err != nil {
			return err
		}
		assign(local, newLocal)
	}
	assign(global, newGlobal)
	return nil
}

func newLike(pointer any) any {
	if pointer == nil {
		return nil
	}
	return reflect.New(reflect.TypeOf(pointer).Elem()).Interface()
}

func assign(dst, src any) { reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src).Elem()) }

func (l label) belongs(v version, owner collectives.Rank) error {
	if l.Version != v || l.Owner != owner {
		return damagef("it was saved under another name, in %v", l.Version)
	}
	return nil
}

func (s *Store) readLocal(dst any, v version) error {
	f, size, err := openSized(s.dir.committed(v).join(localName(s.g.Rank())))
	if err != nil {
		return err
	}
	err = decodeState(dst, f, size, func(l label) error { return l.belongs(v, s.g.Rank()) })
	return errors.Join(err, f.Close())
}

// readGlobal is collective, but its error is this rank's alone.
func (s *Store) readGlobal(ctx context.Context, dst any, v version, withLocal bool) error {
	r, err := newRelay(ctx, s.g, s.dir.committed(v).join(globalName))
	if err != nil {
		return err
	}
	err = decodeState(dst, r, r.size, func(l label) error {
		switch err := l.belongs(v, world.NoRank); {
		case err != nil, !withLocal, l.Locals == s.g.Size():
			return err
		case l.Locals == 0:
			return errors.New("it was saved without local state: pass nil for local")
		}
		return fmt.Errorf("its local state was saved by %d ranks, and this job has %d: pass nil for local to load the global state alone",
			l.Locals, s.g.Size())
	})
	return cmp.Or(r.close(), err)
}
