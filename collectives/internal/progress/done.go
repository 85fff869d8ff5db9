package progress

// A DoneChannel is the channel behind a request's Done, made only if somebody
// asks for it. Its owner's lock guards it.
type DoneChannel struct{ c chan struct{} }

// Closed is the channel of whatever is done.
var Closed <-chan struct{} = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// AnyRequest is notified when a request of this process is done. One wait may be for
// those of several engines.
var AnyRequest Signal

// Get returns the channel, and whether this call made it.
func (d *DoneChannel) Get(done bool) (c <-chan struct{}, made bool) {
	if done {
		return Closed, false
	}
	if made = d.c == nil; made {
		d.c = make(chan struct{})
	}
	return d.c, made
}

// Close is called once, when the request is done.
func (d *DoneChannel) Close() {
	if d.c != nil {
		close(d.c)
	}
}
