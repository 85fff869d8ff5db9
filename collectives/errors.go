package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

// Errors to test for with [errors.Is].
var (
	// ErrMismatch says that ranks made different calls, or that a message did
	// not fit its receive. No buffer has changed, and the group stays usable.
	ErrMismatch = errors.New("ranks disagree")

	// ErrBroken says that a member gave up, left during a call, raced itself or
	// was lost. The group is good only for Close.
	ErrBroken = errors.New("the group is broken")

	// ErrNotMember is the result of a call on a group that this rank is not in.
	ErrNotMember = errors.New("this rank is not a member of the group")

	// ErrClosed is the result of a call on a group that this rank has closed.
	ErrClosed = errors.New("the group is closed")

	// ErrPeerClosed says that a message needs a member that has closed the group in
	// good order, or for a receive from any member that all others have. What it
	// sent before can still be received, and the other members reached.
	ErrPeerClosed = match.ErrLeft

	// ErrOverlap says that a call was refused because it would write memory that a pending
	// request still uses, or read what one still writes. The group stays usable.
	ErrOverlap = match.ErrOverlap

	// ErrDeadlock says, in strict mode, that ranks wait for each other. It breaks the groups
	// that they wait in.
	ErrDeadlock = match.ErrDeadlock
)

// A StallError says that a context ended while a collective was waiting, on
// this rank or another. It wraps the context's error. It also matches
// [ErrBroken], unless the call was to make a group.
type StallError struct {
	// Missing are the group's ranks that were not confirmed in the call within
	// a second of asking. It is empty if the last one came just too late, or if the
	// names had not reached this rank when its call ended. Of more than 256, only the
	// rank that asked has them all.
	Missing []Rank

	call  string
	who   string
	where string
	cause error
	broke bool
}

func (e *StallError) Error() string {
	if len(e.Missing) == 0 {
		return fmt.Sprintf("collectives: %s: a rank gave up: %v", e.call, e.cause)
	}
	text := fmt.Sprintf("collectives: %s: %s did not arrive: %v", e.call, cmp.Or(e.who, team.NameRanks(e.Missing)), e.cause)
	if e.where != "" {
		text += "; " + e.where
	}
	return text
}

// Unwrap returns the context's error.
func (e *StallError) Unwrap() error { return e.cause }

// Is matches [ErrBroken].
func (e *StallError) Is(target error) bool { return e.broke && target == ErrBroken }

// report turns an error of the layers below into this package's.
func (g *Group) report(ctx context.Context, call string, err error) error {
	if err == nil {
		return nil
	}
	var stall *team.Stall
	var mismatch *team.Mismatch
	switch {
	case errors.As(err, &mismatch):
		if mismatch.Differ {
			err = fmt.Errorf("%w: %w", ErrMismatch, err)
		}
	case errors.As(err, &stall):
		r := stall.Report()
		return &StallError{Missing: slices.Clone(r.Missing), call: call, who: r.Who(), where: r.Where, cause: cmp.Or(ctx.Err(), stall.Cause), broke: g.brokenBy(err)}
	case errors.Is(err, ErrMismatch):
	case g.Member() && g.closed.Load() || errors.Is(err, team.ErrClosed):
		err = ErrClosed
	case g.brokenBy(err):
		err = fmt.Errorf("%w: %w", ErrBroken, err)
	}
	return fmt.Errorf("collectives: %s: %w", call, g.withLegend(err))
}

// withLegend says which processes the ranks are that err names.
func (g *Group) withLegend(err error) error {
	if g.Member() {
		if legend := g.team.Legend(err.Error()); legend != "" {
			return fmt.Errorf("%w (%s)", err, legend)
		}
	}
	return err
}

func (g *Group) brokenBy(err error) bool {
	return g.team != nil && errors.Is(err, g.team.Context.Err())
}
