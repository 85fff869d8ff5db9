package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-hpc/tutti/collectives"
)

// enter starts a collective call: it returns nil only if all ranks are making
// the same one, on the same store, with sound arguments.
func (s *Store) enter(ctx context.Context, call string, failure error) error {
	if s.closed {
		failure = errClosed
	}
	return s.g.Agree(ctx, fmt.Sprintf("checkpoint.%s in %s", call, s.name), failure)
}

// A severity orders the ways in which a rank can fail; the worst decides.
type severity uint8

const (
	fine severity = iota
	damaged
	inUse
	fatal
)

var sentinels = map[severity]error{damaged: ErrDamaged, inUse: ErrInUse}

func severityOf(failure error) severity {
	if failure == nil {
		return fine
	}
	for level, sentinel := range sentinels {
		if errors.Is(failure, sentinel) {
			return level
		}
	}
	return fatal
}

// A sharedError is some ranks' failure as every rank gets it.
type sharedError struct {
	text   string
	causes []error
}

func (e *sharedError) Error() string   { return e.text }
func (e *sharedError) Unwrap() []error { return e.causes }

// maxNamed is how many ranks' failures an error spells out.
const maxNamed = 3

// endPhase ends a phase of a call that all ranks have entered: it returns nil on
// all of them or on none. The error wraps the sentinel of the worst failure, and
// this rank's own failure if it is one of the worst.
func (s *Store) endPhase(ctx context.Context, failure error) error {
	own := severityOf(failure)
	worst := []severity{own}
	if err := collectives.AllReduce(ctx, s.g, worst, collectives.Max); err != nil || worst[0] == fine {
		return err
	}
	shared := new(sharedError)
	if sentinel, ok := sentinels[worst[0]]; ok {
		shared.causes = append(shared.causes, sentinel)
	}
	var text string
	if own == worst[0] {
		text = fmt.Sprintf("rank %d: %v", s.g.Rank(), failure)
		shared.causes = append(shared.causes, failure)
	}
	texts, err := collectives.AllGatherValues(ctx, s.g, text)
	if err != nil {
		return err
	}
	shared.text = summarize(texts)
	return shared
}

func summarize(texts []string) string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	if len(texts) > maxNamed {
		texts = append(texts[:maxNamed], fmt.Sprintf("%d ranks in all", len(texts)))
	}
	return strings.Join(texts, "; ")
}

// onCoordinator runs work on the coordinator, and gives every rank its outcome.
func (s *Store) onCoordinator(ctx context.Context, work func() error) error {
	var failure error
	if s.isCoordinator() {
		failure = work()
	}
	return s.endPhase(ctx, failure)
}

// fromCoordinator is onCoordinator for work that has a result.
func fromCoordinator[T any](ctx context.Context, s *Store, work func() (T, error)) (result T, err error) {
	err = s.onCoordinator(ctx, func() (err error) {
		result, err = work()
		return err
	})
	if err == nil {
		err = collectives.BroadcastValue(ctx, s.g, &result, coordinator)
	}
	return result, err
}
