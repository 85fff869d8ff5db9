package match

// A Tag tells a context's channels apart. Users have those from 0.
type Tag int32

// The tags in use.
const (
	UserTag       Tag = 0
	CollectiveTag Tag = -1
	SparseTag     Tag = -2
)

// ofCollectives reports whether a [Waiter] waits for the tag's messages.
func (t Tag) ofCollectives() bool { return t < 0 }

// keptChannels is how many a context has before it drops any.
const keptChannels = 256

// Channel returns the channel of a tag.
func (c *Context) Channel(tag Tag) *Channel {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	return c.channel(tag)
}

func (c *Context) channel(tag Tag) *Channel {
	ch := c.channels[tag]
	if ch == nil {
		if len(c.channels) >= max(keptChannels, c.sweepAt) {
			c.sweep()
		}
		ch = &Channel{context: c, endpoint: c.endpoint, tag: tag, maxEager: MaxEager, pairs: map[Rank]*pair{}}
		c.channels[tag] = ch
		if tag.ofCollectives() {
			ch.maxEager = MaxCollectiveEager
		}
	}
	return ch
}

// current returns ch, or the channel that has its tag since it was dropped.
func (ch *Channel) current() *Channel {
	if ch.dropped {
		return ch.context.channel(ch.tag)
	}
	return ch
}

// sweep drops the idle channels, so that a program may use a new tag for every
// step. It runs whenever their number has doubled, so each costs a constant.
func (c *Context) sweep() {
	for tag, ch := range c.channels {
		if tag > UserTag && ch.settle() {
			ch.dropped, ch.pairs, ch.recent = true, nil, nil
			delete(c.channels, tag)
		}
	}
	c.sweepAt, c.endpoint.recent = 2*len(c.channels), nil
}

// settle gives all credit back, and reports whether the channel is then as good as new.
func (ch *Channel) settle() (idle bool) {
	idle = ch.anySource.first() == nil && ch.unexpected.first() == nil && ch.moving.first() == nil
	for _, p := range ch.pairs {
		if p.owed > 0 && ch.context.closing == nil {
			p.returnCredit()
		}
		awaitsCredit := p.spent > 0 && !p.left.Load()
		idle = idle && !awaitsCredit && p.unsent.first() == nil && p.requested.first() == nil && p.posted.first() == nil
	}
	return idle
}
