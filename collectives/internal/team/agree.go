package team

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
)

// Claim returns a call that moves no data and compares a text.
func Claim(name call.Name, claim string, failure error) *call.Call {
	s := call.Signature{Name: name, Pattern: call.Barrier, Detail: call.Hash(claim)}
	return &call.Call{Signature: s, Type: call.Byte, Claim: claim, Invalid: failure}
}

// agree compares s across the team. Who waits for whom depends on the layout
// alone, so ranks in different calls still meet.
func (t *Team) agree(s *call.Signature, in *inline, posted bool) (agreed bool, err error) {
	if t.host == nil {
		among := &t.all
		if t.Shared {
			among = &t.leaders
		}
		verdict, err := t.agreeAmong(among, *s, in, t.pack(in, nil))
		return !verdict.Conflict(), err
	}
	if t.leadsAcrossHosts() {
		return t.lead(*s, in)
	}

	if !posted {
		t.post(s, in)
	}
	if len(t.Hosts) > 1 {
		verdict, _ := t.host.Payloads(t.packedSize(in))
		in.unpack(verdict)
		return t.host.Matches(s, 0, 1)
	}
	if !t.host.Flat() && in.kind == folded {
		in.unpack(t.host.Result(in.size))
		return t.host.Released()
	}
	in.first, in.stride = t.host.Payloads(in.size)
	in.parts = len(t.Ranks)
	// Its own slot is in other ranks' caches by now, and slow to read. But a
	// fold in place overwrites the payload with its first two operands.
	if in.kernel == nil || t.Me < 2 {
		in.own = t.Me
	}
	if !t.host.Flat() {
		return t.host.Released()
	}
	return t.host.Matches(s, 0, len(t.Ranks))
}

func (t *Team) post(s *call.Signature, in *inline) {
	t.host.Begin()
	t.host.Post(s, in.payload, in.size)
	if !t.host.Flat() && len(t.Hosts) == 1 {
		t.climb(s, in)
	}
}

// climb has the last rank to come give the verdict. It also folds the payloads for
// all, in rank order, so the result depends neither on the tree nor on who is last.
func (t *Team) climb(s *call.Signature, in *inline) {
	switch last, same := t.host.Climb(s); {
	case !last:
	case !same:
		t.host.Release(&conflict)
	default:
		if in.kind == folded {
			in.first, in.stride = t.host.Payloads(in.size)
			in.fold(t.host.Result(in.size), 0, len(t.Ranks))
		}
		t.host.Release(s)
	}
}

// lead speaks for a host: it hears the host's ranks, agrees with the other
// leaders, and posts the verdict in its own slot.
func (t *Team) lead(s call.Signature, in *inline) (agreed bool, err error) {
	t.host.Begin()
	if agreed, err = t.host.Matches(&s, 1, len(t.neighbours())); err != nil {
		return false, err
	}
	var packed []byte
	if agreed {
		in.first, in.stride = t.host.Payloads(in.size)
		packed = t.pack(in, t.neighbours()[1:])
	} else {
		s = conflict
	}
	if s, err = t.agreeAmong(&t.leaders, s, in, packed); err != nil {
		return false, err
	}
	t.host.Post(&s, in.first, t.packedSize(in))
	return !s.Conflict(), nil
}

func (t *Team) agreeAmong(among *peers, s call.Signature, in *inline, packed []byte) (verdict call.Signature, err error) {
	combine := kernel.Or
	if in.kind == folded {
		combine = in.kernel
	}
	verdict, packed, err = among.Agree(s, packed, combine)
	in.unpack(packed)
	return verdict, err
}
