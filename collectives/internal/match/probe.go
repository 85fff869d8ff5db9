package match

import "cmp"

// Probe returns the sender of the oldest message that a receive from source would
// take at once, or AnySource if there is none. Its error is what that receive
// would end with.
func (ch *Channel) Probe(source Rank) (sender Rank, err error) {
	// Other traffic need never run dry.
	const maxPolls = 1024
	e := ch.endpoint
	for range maxPolls {
		if sender, err = ch.oldest(source); sender != AnySource || err != nil {
			break
		}
		if !e.Engine.PollAll() {
			break
		}
	}
	return sender, err
}

// OldestSender returns who sent the oldest unexpected message of a collective, or
// AnySource if there is none.
func (ch *Channel) OldestSender() Rank {
	ch.endpoint.mu.Lock()
	defer ch.endpoint.mu.Unlock()
	if m := ch.unexpected.first(); m != nil {
		return m.from.rank
	}
	return AnySource
}

func (ch *Channel) oldest(source Rank) (sender Rank, err error) {
	c := ch.context
	ch.endpoint.mu.Lock()
	defer ch.endpoint.mu.Unlock()
	if err := cmp.Or(c.Err(), c.closing); err != nil {
		return AnySource, err
	}
	if ch = ch.current(); source == AnySource {
		return ch.oldestOfAny()
	}
	switch p := ch.pair(source); {
	case p.unexpected.first() != nil:
		return source, nil
	case p.left.Load():
		return AnySource, ErrLeft
	default:
		c.subscribe(p.peer)
		return AnySource, nil
	}
}

func (ch *Channel) oldestOfAny() (sender Rank, err error) {
	c := ch.context
	if m := ch.unexpected.first(); m != nil {
		c.emptySince = 0
		return m.from.rank, nil
	}
	if c.alone() {
		return AnySource, errAllLeft
	}
	// A run of probes that find nothing counts as one long wait.
	now := ch.endpoint.Engine.Clock()
	if c.emptySince = cmp.Or(c.emptySince, now); now-c.emptySince > subscribeAllAfter {
		c.subscribeAll()
	}
	return AnySource, nil
}
