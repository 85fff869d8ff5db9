package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/internal/codec"
	"github.com/tutti-hpc/tutti/world"
)

// Save stores global once and local for each rank, and raises the version by
// one on every rank or on none. It is collective. When it returns nil, the
// version is on disk and those before the last [Store.Keep] are gone.
//
// Both arguments are values or pointers to them, and must not change during the
// call. The ranks must pass equal global values, or they get
// [collectives.ErrMismatch]. local is nil on all ranks or on none.
//
// After an error the last version is intact and Save may be called again. Only
// if the group broke meanwhile may the new version exist, and then it is whole.
func (s *Store) Save(ctx context.Context, global, local any) error {
	return s.saveNext(ctx, state{global: global, local: local})
}

func (s *Store) saveNext(ctx context.Context, st state) error {
	next := version{s.current.Number + 1, s.lastID + 1}
	st.global, st.local = unwrap(pointerTo(st.global)), unwrap(pointerTo(st.local))
	if err := s.save(ctx, next, st); err != nil {
		return fmt.Errorf("checkpoint: save version %d in %s: %w", next.Number, s.dir, err)
	}
	s.current = next
	s.restartLog()
	s.log.replaying = false
	s.reach(stepSaved)
	return nil
}

func pointerTo(v any) any {
	value := reflect.ValueOf(v)
	if v == nil || value.Kind() == reflect.Pointer {
		return v
	}
	pointer := reflect.New(value.Type())
	pointer.Elem().Set(value)
	return pointer.Interface()
}

func (s *Store) save(ctx context.Context, next version, st state) error {
	holdings, err := st.check()
	if s.Keep < 1 {
		err = fmt.Errorf("Store.Keep is %d, and must be at least 1", s.Keep)
	}
	if s.readOnly {
		err = errReadOnly
	}
	if err = s.enter(ctx, fmt.Sprintf("Save%s (Keep %d)", st.describe(), s.Keep), err); err != nil {
		return err
	}
	var shards *shardPlan
	if st.sharded {
		if shards, err = s.planShards(ctx, holdings); err != nil {
			return err
		}
	}
	s.lastID = next.ID
	if err := s.onCoordinator(ctx, func() error { return s.stage(next) }); err != nil {
		return err
	}
	s.reach(stepStaged)
	if err = s.write(ctx, next, st, shards); err == nil {
		s.reach(stepAgreed)
		err = s.onCoordinator(ctx, func() error { return s.commit(next) })
	}
	if err != nil && s.isCoordinator() {
		// If the group broke, other ranks may still be writing there. The next sweep
		// deletes the rest, and warns if it cannot.
		_ = os.RemoveAll(string(s.dir.partial(next)))
	}
	return err
}

func (s *Store) stage(next version) error {
	if err := s.lock.check(); err != nil {
		return err
	}
	return os.Mkdir(string(s.dir.partial(next)), 0o777)
}

// write returns nil once the files of all ranks are synced.
func (s *Store) write(ctx context.Context, next version, st state, shards *shardPlan) error {
	sum, err := s.writeOwn(ctx, next, st, shards)
	if err == nil {
		s.reach(stepSynced)
	}
	if err := s.endPhase(ctx, err); err != nil {
		return err
	}
	// A rank whose global state differed would resume with another's.
	err = s.g.Agree(ctx, fmt.Sprintf("global state with checksum %08x", sum), nil)
	if errors.Is(err, collectives.ErrMismatch) {
		return fmt.Errorf("what differs between ranks belongs in the local state: %w", err)
	}
	return err
}

// writeOwn writes this rank's files, and returns the checksum of its global state.
func (s *Store) writeOwn(ctx context.Context, next version, st state, shards *shardPlan) (sum uint32, err error) {
	dir, l, format := s.dir.partial(next), label{Version: next}, uint32(formatPlain)
	if st.local != nil {
		l.Locals = s.g.Size()
	}
	if shards != nil {
		format = formatSharded
		if err := s.writeShards(ctx, dir, l, shards); err != nil {
			return 0, err
		}
	}
	encoder := func(owner collectives.Rank, value any) func(io.Writer) error {
		return func(file io.Writer) (err error) {
			l.Owner = owner
			sum, err = encodeBlocks(file, l.head(format), func(w io.Writer) error { return codec.Encode(w, value) })
			return err
		}
	}
	if st.local != nil {
		if err := s.writeFile(ctx, dir.join(localName(s.g.Rank())), encoder(s.g.Rank(), st.local)); err != nil {
			return 0, err
		}
	}
	if global := encoder(world.NoRank, st.global); s.isCoordinator() {
		err = s.writeFile(ctx, dir.join(globalName), global)
	} else {
		err = global(interruptible{ctx: ctx, Writer: io.Discard})
	}
	return sum, err
}

// commit makes next the newest version by one rename.
func (s *Store) commit(next version) error {
	partial, committed := s.dir.partial(next), s.dir.committed(next)
	if err := partial.sync(); err != nil {
		return err
	}
	if err := s.lock.check(); err != nil {
		return err
	}
	older, err := s.setAsideDamaged()
	if err != nil {
		return err
	}
	if err := partial.moveTo(committed); err != nil {
		return err
	}
	s.reach(stepRenamed)
	if err := s.dir.sync(); err != nil {
		return errors.Join(err, committed.moveTo(partial))
	}
	s.reach(stepCommitted)
	s.log.close() // NFS cannot delete a directory that holds an open file
	s.retire(older[min(len(older), s.Keep-1):])
	return nil
}

// setAsideDamaged renames the versions that Load passed over, which would
// otherwise outrank the next one. It returns the rest, newest first.
func (s *Store) setAsideDamaged() ([]version, error) {
	versions, err := s.dir.versions()
	for err == nil && len(versions) > 0 && versions[0].Number > s.current.Number {
		err = s.dir.committed(versions[0]).moveTo(directory(s.dir.join(damagedPrefix + versions[0].String())))
		versions = versions[1:]
		s.reach(stepSetAside)
	}
	return versions, err
}

// retire deletes versions, and the results from before the first. Each loses
// its name first, so that a half-deleted one is not taken for a damaged one.
func (s *Store) retire(versions []version) {
	for _, v := range slices.Backward(append(versions, version{})) {
		warnOfLitter(unlessAbsent(s.dir.committed(v).moveTo(s.dir.partial(v))))
	}
	s.reach(stepRetired)
	s.dir.sweep()
}
