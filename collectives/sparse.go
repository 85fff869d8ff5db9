package collectives

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
	"github.com/tutti-hpc/tutti/collectives/internal/team"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// ExchangeSparse sends out[r] to each rank r in out, and returns what was sent to
// this one, by sender. It is collective. No rank needs to know who sends to it, and
// the cost is that of the parts and two barriers, however large the group.
//
// An empty part arrives as one. The result is new memory, and nil after an error.
func ExchangeSparse[T any](ctx context.Context, g *Group, out map[Rank][]T) (in map[Rank][]T, err error) {
	err = g.inTurn(ctx, call.NameExchangeSparse, func() error {
		t := typeOf[T](g)
		c := team.Claim(call.NameExchangeSparse, "of "+t.Name, t.Refusal)
		c.Type, c.TypeID = t, t.ID
		sent, highest := make([]match.Message, 0, len(out)), Rank(0)
		for to, part := range out {
			if highest = max(highest, to); to < g.Size() {
				sent = append(sent, *sliceMessage(new(match.Message), g, part, g.ranks[to]))
			}
		}
		refuse(&c.Invalid, g.checkRank("receiver", highest))

		received, err := g.team.ExchangeSparse(ctx, c, sent)
		if err != nil {
			return err
		}
		in = make(map[Rank][]T, len(received))
		for _, m := range received {
			in[g.fromJob(m.Peer)] = elem.Appended([]T{}, m.Data, m.Count)
		}
		return nil
	})
	return in, err
}
