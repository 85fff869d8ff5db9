package team

import (
	"context"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
)

// ExchangeSparse agrees on c, sends out, and returns what was sent to this rank.
// Peers are job ranks. The next call's agreement keeps the rounds apart.
func (t *Team) ExchangeSparse(ctx context.Context, c *call.Call, out []match.Message) (in []match.Message, err error) {
	if err := t.Run(ctx, c); err != nil {
		return nil, err
	}
	err = t.proceed(ctx, c.Name, func() (err error) {
		in, err = t.all.ExchangeSparse(out, c.Type, func() error {
			_, err := t.agree(&c.Signature, &inline{own: -1}, false)
			return err
		})
		return err
	})
	return in, err
}
