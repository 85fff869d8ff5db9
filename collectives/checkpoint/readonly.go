package checkpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/tutti-hpc/tutti/collectives"
)

var errReadOnly = errors.New("the store is read-only")

// OpenReadOnly opens dir for loading. It is collective. It writes nothing and takes
// no lock, so it works on a read-only mount, and beside the job that is writing there:
// each load gets the newest whole version of that moment, or that of [Store.Pin].
//
// dir must exist on all ranks. It may also be the directory of a single version, or a
// copy of one under any name. Saving is an error, and [AllReduce] only reduces.
func OpenReadOnly(ctx context.Context, g *collectives.Group, dir string) (*Store, error) {
	return openStore(ctx, g, dir, "OpenReadOnly", (*Store).openReadOnly)
}

func (s *Store) openReadOnly(ctx context.Context) error {
	s.readOnly = true
	o, err := fromCoordinator(ctx, s, func() (o opening, err error) {
		if s.place, err = findPlace(s.dir); err != nil {
			return o, err
		}
		newest, err := s.newest()
		return opening{Name: string(s.dir), Newest: newest, Single: s.single}, err
	})
	if err != nil {
		return err
	}
	s.name, s.current, s.single = o.Name, o.Newest, o.Single

	failure := s.dir.mustExist()
	if from := s.source(s.current); failure == nil && s.current.Number > 0 && from.gone() {
		failure = fmt.Errorf("the ranks do not share the directory: the version %v that rank %d sees in %s is not in %s", s.current, coordinator, s.name, s.dir)
	}
	if err := s.endPhase(ctx, failure); err != nil && (s.current.Number == 0 || !s.overtaken(ctx, s.current)) {
		return err
	}
	return nil
}
