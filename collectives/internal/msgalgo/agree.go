package msgalgo

import (
	"errors"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/collectives/internal/match"
)

// MaxInline is the longest inline payload of Agree.
const MaxInline = 64 << 10

// Agree compares signatures by recursive doubling, and combines the inline
// payloads; an empty one counts for nothing. The verdict is s, or a conflict if
// the members differ. The result is good until the next call.
func (p *Peers) Agree(s call.Signature, payload []byte, k *kernel.Kernel) (verdict call.Signature, result []byte, err error) {
	p.mine = append(append(p.mine[:0], s.Bytes()...), payload...)
	if err := p.agree(k); err != nil {
		return verdict, nil, err
	}
	result = p.mine[copy(verdict.Bytes(), p.mine):]
	return verdict, result, nil
}

// Barrier returns once every member has called it.
func (p *Peers) Barrier() error {
	_, _, err := p.Agree(call.Signature{Pattern: call.Barrier}, nil, nil)
	return err
}

// Merge ORs every member's buf into all of them. With each member's entry among
// zeros, that is an allgather in about log P rounds.
func (p *Peers) Merge(buf []byte) error {
	if len(buf) > MaxInline {
		return p.AllReduce(buf, 1, kernel.Or)
	}
	verdict, merged, err := p.Agree(call.Signature{Pattern: call.AllReduce, Count: int64(len(buf))}, buf, kernel.Or)
	copy(buf, merged)
	if err == nil && verdict.Conflict() {
		return errors.New("ranks run different versions of tutti")
	}
	return err
}

func (p *Peers) agree(k *kernel.Kernel) error {
	q := p.cube()
	if q.outside(p.Me) {
		if err := p.tell(p.Me + 1); err != nil {
			return err
		}
		p.mine = p.mine[:call.SignatureSize] // the answer includes the payload
		return p.hear(p.Me+1, k)
	}
	if q.paired(p.Me) {
		if err := p.hear(p.Me-1, k); err != nil {
			return err
		}
	}
	for bit := 1; bit < q.size; bit *= 2 {
		peer := q.across(p.Me, bit)
		if err := p.tell(peer); err != nil {
			return err
		}
		if err := p.hear(peer, k); err != nil {
			return err
		}
	}
	if q.paired(p.Me) {
		return p.tell(p.Me - 1)
	}
	return nil
}

// maxPart keeps the messages of an agreement eager. The last part is shorter.
const maxPart = match.MaxCollectiveEager

// tell sends what this member has learnt so far.
func (p *Peers) tell(peer int) (err error) {
	for offset := 0; offset <= len(p.mine) && err == nil; offset += maxPart {
		p.startSend(peer, call.Cut(p.mine, offset, maxPart))
		_, err = p.finish(&p.outgoing)
	}
	return err
}

// hear adds what another member has learnt.
func (p *Peers) hear(peer int, k *kernel.Kernel) (err error) {
	p.theirs = p.theirs[:0]
	for parts := 0; len(p.theirs) == parts*maxPart; parts++ {
		p.startReceive(peer, p.theirs, true)
		if p.theirs, err = p.finish(&p.incoming); err != nil {
			return err
		}
	}
	const n = call.SignatureSize
	switch mine, theirs := p.mine[n:], p.theirs[n:]; {
	case [n]byte(p.mine) != [n]byte(p.theirs):
		p.mine = p.mine[:n]
		clear(p.mine)
	case len(theirs) == 0:
	case len(mine) == 0:
		p.mine, p.theirs = p.theirs, p.mine
	default:
		p.combineWith(peer, k, mine, mine, theirs)
	}
	return nil
}
