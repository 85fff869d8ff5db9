package collectives

import (
	"context"
	"errors"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/codec"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
)

var errNilValue = errors.New("v is nil")

// BroadcastValue replaces *v, whole, with a copy of the root's on every other
// member. It is collective. A value that cannot arrive exactly, such as one
// that holds a channel, is an error on all ranks and changes nothing.
func BroadcastValue[T any](ctx context.Context, g *Group, v *T, root Rank) error {
	return g.inTurn(ctx, call.NameBroadcastValue, func() (err error) {
		u := ofValues[T](g, call.NameBroadcastValue).at(g, root)
		var data []byte
		if v == nil {
			refuse(&u.invalid, errNilValue)
		} else if g.Rank() == root {
			data, err = codec.Marshal(v)
			refuse(&u.invalid, err)
		}
		size := []int{len(data)}
		if err := g.team.Run(ctx, u.step(broadcast(new(call.Call), g, size, root))); err != nil {
			return err
		}
		if g.Rank() != root {
			data = make([]byte, size[0])
		}
		if err := g.team.Run(ctx, u.step(broadcast(new(call.Call), g, data, root))); err != nil {
			return err
		}
		var received [][]byte
		if g.Rank() != root {
			received = append(received, data)
		}
		values, err := decodeAll[T](ctx, g, u, received)
		if len(values) > 0 {
			*v = values[0]
		}
		return err
	})
}

// AllGatherValues returns a copy of every member's v, in rank order. It is
// collective, and refuses what [BroadcastValue] does.
func AllGatherValues[T any](ctx context.Context, g *Group, v T) ([]T, error) {
	return gatherValues(ctx, g, ofValues[T](g, call.NameAllGatherValues), call.AllGather, v)
}

// GatherValues is [AllGatherValues] to the root alone; the other members get
// nil. It is collective.
func GatherValues[T any](ctx context.Context, g *Group, v T, root Rank) ([]T, error) {
	return gatherValues(ctx, g, ofValues[T](g, call.NameGatherValues).at(g, root), call.Gather, v)
}

func gatherValues[T any](ctx context.Context, g *Group, u uneven, pattern call.Pattern, v T) (values []T, err error) {
	err = g.inTurn(ctx, u.name, func() error {
		data, err := codec.Marshal(&v)
		refuse(&u.invalid, err)
		var parts [][]byte
		if pattern == call.AllGather || g.Rank() == u.root {
			parts = make([][]byte, g.Size())
		}
		if err = moveParts(ctx, g, u, pattern, parts, [][]byte{data}); err == nil {
			values, err = decodeAll[T](ctx, g, u, parts)
		}
		return err
	})
	return values, err
}

// decodeAll succeeds on every rank or on none: a type's own UnmarshalBinary
// may fail on just one.
func decodeAll[T any](ctx context.Context, g *Group, u uneven, parts [][]byte) (values []T, err error) {
	for i := 0; i < len(parts) && err == nil; i++ {
		values = append(values, *new(T))
		err = codec.Unmarshal(&values[i], parts[i])
	}
	if err := g.team.Run(ctx, team.Claim(u.name, "of "+u.of.Name, err)); err != nil {
		return nil, err
	}
	return values, nil
}
