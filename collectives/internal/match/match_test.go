package match

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/transport"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/inproc"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
)

// Every wait here sleeps at once, and only a wake-up ends it.

// patientWait ends a test that hangs. No passing test waits for it.
const patientWait = 10 * time.Second

const large = 3*maxRead + 5

// A way is how two ranks reach each other.
type way string

const (
	network    way = "network"
	singleCopy way = "single copy"
	pieces     way = "pieces"
)

func onEachWay(t *testing.T, test func(t *testing.T, a, b *rank)) {
	for _, w := range []way{network, singleCopy, pieces} {
		t.Run(string(w), func(t *testing.T) {
			a, b := connect(t, w)
			test(t, a, b)
		})
	}
}

// A rank has one context, shared with one peer.
type rank struct {
	*Endpoint
	t      *testing.T
	group  *Context
	peer   Rank
	net    *delayingNet
	memory *watchedMemory
}

// delayingNet can keep frames back.
type delayingNet struct {
	transport.Transport
	mu       sync.Mutex
	delaying bool
	delayed  []func()
}

func (n *delayingNet) Send(to Rank, head, body []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if frame := slices.Concat(head, body); n.delaying {
		n.delayed = append(n.delayed, func() { n.Transport.Send(to, frame, nil) })
	} else {
		n.Transport.Send(to, frame, nil)
	}
}

func (n *delayingNet) delay(on bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, send := range n.delayed {
		send()
	}
	n.delaying, n.delayed = on, nil
}

// watchedMemory counts reads, and can refuse or hold them.
type watchedMemory struct {
	shm.Source
	shm.Peer
	refuses  bool
	reads    atomic.Int32
	holdRead func()
}

func (m *watchedMemory) Dial(a shm.Address) (peer shm.Peer, err error) {
	m.Peer, err = m.Source.Dial(a)
	return m, err
}

func (m *watchedMemory) Read(dst []byte, address uintptr) error {
	if m.reads.Add(1); m.refuses {
		return errors.New("refused")
	}
	if m.holdRead != nil {
		m.holdRead()
	}
	return m.Peer.Read(dst, address)
}

func connect(t *testing.T, w way) (a, b *rank) {
	heap, members := new(shm.Heap), []Rank{0, 1}
	region, _, err := heap.Create(overshm.RegionSize(2))
	require.NoError(t, err)
	var ranks []*rank
	var hosts []*overshm.Transport
	for me, net := range inproc.NewJob(2) {
		r := &rank{t: t, peer: Rank(1 - me), net: &delayingNet{Transport: net}, memory: &watchedMemory{Source: heap, refuses: w == pieces}}
		r.Endpoint = NewEndpoint(r.net, new(progress.Policy))
		r.group = r.Open(1, members, Options{})
		t.Cleanup(func() {
			r.group.Break(errors.New("the test is over"))
			assert.NoError(t, net.Close(true))
			r.Close()
		})
		host, err := overshm.New(r.memory, region, 2, me, r.Engine.Wake)
		require.NoError(t, err)
		ranks, hosts = append(ranks, r), append(hosts, host)
	}
	for i := 0; i < 2 && w != network; i++ {
		require.NoError(t, hosts[i].Connect())
		ranks[i].UseSharedMemory(hosts[i], members)
	}
	return ranks[0], ranks[1]
}

func filled(value, size int) []byte { return bytes.Repeat([]byte{byte(value)}, size) }

func (r *rank) send(ctx context.Context, data []byte) *Request {
	request := &Request{Nonblocking: true}
	r.group.Channel(UserTag).Send(ctx, request, &Message{Peer: r.peer, Type: call.Byte, Data: data})
	return request
}

func (r *rank) receive(ctx context.Context) *Request {
	request := &Request{Nonblocking: true}
	r.group.Channel(UserTag).Receive(ctx, request, &Message{Peer: r.peer, Type: call.Byte, Appends: true})
	return request
}

func (r *rank) result(request *Request) error {
	r.t.Helper()
	require.True(r.t, request.Wait(patientWait), "the request hangs")
	return request.Err()
}

func (r *rank) expect(request *Request, want []byte) {
	r.t.Helper()
	require.NoError(r.t, r.result(request))
	require.True(r.t, bytes.Equal(want, request.Data), "%d bytes of %v, not %d", len(request.Data), request.Data[:min(len(request.Data), 1)], len(want))
}

// flushTo returns once the peer has handled all that r has sent, on any tag.
func (r *rank) flushTo(peer *rank) {
	var sent, received Request
	const other = 7
	r.group.Channel(other).Send(r.t.Context(), &sent, &Message{Peer: r.peer, Type: call.Byte})
	peer.group.Channel(other).Receive(r.t.Context(), &received, &Message{Peer: peer.peer, Type: call.Byte})
	require.NoError(r.t, peer.result(&received))
}

func TestMessagesOfEverySizeKeepTheirOrder(t *testing.T) {
	onEachWay(t, func(t *testing.T, a, b *rank) {
		sizes := slices.Repeat([]int{0, 24, 25, MaxEager, MaxEager + 1, 1, maxPiece, maxPiece + 1, large}, 8)
		var sends []*Request
		for i, size := range sizes {
			sends = append(sends, a.send(t.Context(), filled(i, size)))
		}
		for i, size := range sizes {
			b.expect(b.receive(t.Context()), filled(i, size))
		}
		for _, r := range sends {
			require.NoError(t, a.result(r))
		}
		assert.Empty(t, a.rendezvous)
		assert.Zero(t, a.moving.Load()+b.moving.Load())
	})
}

func TestReceiverReadsUnlessItWasRefused(t *testing.T) {
	for w, reads := range map[way]int{singleCopy: 2 * 4, pieces: 1} {
		a, b := connect(t, w)
		for range 2 {
			a.send(t.Context(), filled(1, large))
			b.expect(b.receive(t.Context()), filled(1, large))
		}
		assert.EqualValues(t, reads, b.memory.reads.Load(), w)
	}
}

func TestUnexpectedMessagesAreBounded(t *testing.T) {
	onEachWay(t, func(t *testing.T, a, b *rank) {
		const size, fit = 1000, window / (1000 + overhead)
		var sends []*Request
		for i := range 3 * fit {
			sends = append(sends, a.send(t.Context(), filled(i, size)))
		}
		a.flushTo(b)
		assert.Equal(t, fit, slices.IndexFunc(sends, func(r *Request) bool { return !r.Met() }))
		for i := range sends {
			b.expect(b.receive(t.Context()), filled(i, size))
		}
	})
}

func TestWithdrawnMessagesGiveTheirWindowBack(t *testing.T) {
	onEachWay(t, func(t *testing.T, a, b *rank) {
		for range 2 * window / overhead {
			ctx, cancel := context.WithCancel(t.Context())
			r := a.send(ctx, make([]byte, MaxEager+1))
			cancel()
			require.ErrorIs(t, a.result(r), context.Canceled)
		}
		a.send(t.Context(), filled(1, MaxEager))
		b.expect(b.receive(t.Context()), filled(1, MaxEager))
	})
}

func TestMoreLargeSendsThanHandles(t *testing.T) {
	a, b := connect(t, singleCopy)
	const tags, each = 3, 300
	for tag := range Tag(tags) {
		for i := range each {
			a.group.Channel(tag).Send(t.Context(), new(Request), &Message{Peer: 1, Type: call.Byte, Data: filled(i, MaxEager+1)})
		}
	}
	for tag := Tag(tags - 1); tag >= 0; tag-- {
		for i := range each {
			r := new(Request)
			b.group.Channel(tag).Receive(t.Context(), r, &Message{Type: call.Byte, Appends: true})
			b.expect(r, filled(i, MaxEager+1))
		}
	}
}

func TestWithdrawalThatCrossesAClearToSend(t *testing.T) {
	a, b := connect(t, network)
	first, second := b.receive(t.Context()), b.receive(t.Context())
	b.net.delay(true)
	ctx, cancel := context.WithCancel(t.Context())
	withdrawn := a.send(ctx, filled(1, large))
	a.send(t.Context(), filled(2, 1))
	a.send(t.Context(), filled(3, 1))
	a.flushTo(b)
	cancel()
	require.ErrorIs(t, a.result(withdrawn), context.Canceled)
	b.net.delay(false)
	b.expect(first, filled(2, 1))
	b.expect(second, filled(3, 1))
}

func TestWithdrawnMessageIsNoMismatch(t *testing.T) {
	a, b := connect(t, network)
	ctx, cancel := context.WithCancel(t.Context())
	withdrawn := a.send(ctx, filled(1, large))
	a.flushTo(b)
	a.net.delay(true)
	cancel()
	require.ErrorIs(t, a.result(withdrawn), context.Canceled)

	r, channel := new(Request), b.group.Channel(UserTag)
	channel.Receive(t.Context(), r, &Message{Type: call.Byte, Count: 1, Data: make([]byte, 1)})
	require.True(t, a.group.Channel(UserTag).TrySend(t.Context(), &Message{Peer: 1, Type: call.Byte, Count: 1, Data: filled(2, 1)}))
	a.net.delay(false)
	b.expect(r, filled(2, 1))
}

func TestWithdrawalInSharedMemoryBeatsItsFrames(t *testing.T) {
	a, b := connect(t, singleCopy)
	r := b.receive(t.Context())
	b.mu.Lock() // as if it were stopped
	ctx, cancel := context.WithCancel(t.Context())
	withdrawn := a.send(ctx, filled(1, large))
	a.send(t.Context(), filled(2, 1))
	cancel()
	err := a.result(withdrawn)
	b.mu.Unlock()
	require.ErrorIs(t, err, context.Canceled)
	b.expect(r, filled(2, 1))
}

// endedContext has ended without telling anybody yet.
type endedContext struct {
	context.Context
	ended atomic.Bool
}

func (c *endedContext) Err() error {
	if c.ended.Load() {
		return context.Canceled
	}
	return nil
}

func TestReceiveWhoseContextHasEndedTakesNothing(t *testing.T) {
	a, b := connect(t, singleCopy)
	ctx := &endedContext{Context: context.Background()}
	cancelled, next := b.receive(ctx), b.receive(t.Context())
	ctx.ended.Store(true)
	a.send(t.Context(), filled(1, 1))
	b.expect(next, filled(1, 1))
	assert.ErrorIs(t, b.result(cancelled), context.Canceled)
}

func TestSenderKeepsWaitingWhileItsBufferIsRead(t *testing.T) {
	a, b := connect(t, singleCopy)
	reading, goOn := make(chan struct{}), make(chan struct{})
	b.memory.holdRead = func() {
		close(reading)
		<-goOn
	}
	received, sent := b.receive(t.Context()), a.send(t.Context(), filled(1, MaxEager+1))
	<-reading
	cause := errors.New("broken")
	a.group.BreakEverywhere(cause)
	assert.False(t, sent.Met())
	close(goOn)
	assert.ErrorIs(t, a.result(sent), cause)
	assert.ErrorContains(t, b.result(received), "broken")
}

func TestLastFramesOfARankThatHasGoneAreDelivered(t *testing.T) {
	a, b := connect(t, singleCopy)
	// Only the news may make it look at the ring: not its engine, nor a's greeting.
	a.net.delay(true)
	b.Engine.Stop()
	b.Engine = progress.New(b.Endpoint, new(progress.Policy))
	last, none := b.receive(t.Context()), b.receive(t.Context())
	a.send(t.Context(), filled(1, 1))
	b.Gone(0, nil)
	b.Engine.Start()
	b.expect(last, filled(1, 1))
	assert.ErrorIs(t, b.result(none), ErrLeft)
}

func TestNetworkTellsOfAPeerInSharedMemoryThatEnds(t *testing.T) {
	a, b := connect(t, singleCopy)
	r := b.receive(t.Context())
	require.NoError(t, a.net.Close(true))
	assert.ErrorIs(t, b.result(r), ErrLeft)
}

func TestBacklogIsSentWithoutAWaiter(t *testing.T) {
	a, b := connect(t, singleCopy)
	const count = 400 // more than a ring has entries
	b.mu.Lock()
	for i := range count {
		require.True(t, a.send(t.Context(), filled(i, 1)).Met())
	}
	b.mu.Unlock()
	for i := range count {
		b.expect(b.receive(t.Context()), filled(i, 1))
	}
}

func TestBacklogOutlivesItsSender(t *testing.T) {
	a, b := connect(t, singleCopy)
	const count = 400
	b.mu.Lock()
	for i := range count {
		a.send(t.Context(), filled(i, 1))
	}
	a.group.Close(errors.New("closed"))
	a.Retire()
	require.NoError(t, a.net.Close(false))
	a.mu.Lock() // it sends no more
	defer a.mu.Unlock()
	b.mu.Unlock()
	for i := range count {
		b.expect(b.receive(t.Context()), filled(i, 1))
	}
	assert.ErrorIs(t, b.result(b.receive(t.Context())), ErrLeft)
}

func TestIdleWatchersAreBounded(t *testing.T) {
	a, b := connect(t, network)
	for range 100 {
		ctx, cancel := context.WithCancel(t.Context())
		t.Cleanup(cancel)
		r := b.receive(ctx)
		a.send(t.Context(), nil)
		b.expect(r, nil)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	assert.LessOrEqual(t, len(b.watchers.byDone), 16)
}

func TestCloseSendsNothingMore(t *testing.T) {
	a, b := connect(t, network)
	ctx, closed := &endedContext{Context: context.Background()}, errors.New("closed")
	for range window / (MaxEager + overhead) {
		a.send(t.Context(), make([]byte, MaxEager))
	}
	a.send(ctx, make([]byte, MaxEager)) // for which there is no credit
	behind := []*Request{a.send(t.Context(), nil), a.send(t.Context(), nil)}
	ctx.ended.Store(true)

	// This one is moving, so Close waits for it.
	b.send(t.Context(), filled(1, large))
	b.flushTo(a)
	a.net.delay(true)
	moving := a.receive(t.Context())
	var closing sync.WaitGroup
	closing.Go(func() { a.group.Close(closed) })
	for _, r := range behind {
		assert.ErrorIs(t, a.result(r), closed)
	}
	late := a.send(t.Context(), filled(2, large))
	assert.True(t, late.Met(), "the receiver would match it, and wait for ever")
	a.net.delay(false)
	closing.Wait()
	a.expect(moving, filled(1, large))
}

func TestLargeMessagesOfOneTagHoldUpNoOther(t *testing.T) {
	a, b := connect(t, singleCopy)
	var other Request
	start, readsBefore := make(chan struct{}), 0
	b.memory.holdRead = func() {
		<-start
		if !other.Met() {
			readsBefore++
		}
	}
	var receives []*Request
	for range 10 {
		receives = append(receives, b.receive(t.Context()))
	}
	b.group.Channel(1).Receive(t.Context(), &other, &Message{Type: call.Byte, Appends: true})
	for range receives {
		a.send(t.Context(), filled(1, large))
	}
	a.group.Channel(1).Send(t.Context(), new(Request), &Message{Peer: 1, Type: call.Byte, Data: filled(2, MaxEager+1)})
	close(start)
	b.expect(&other, filled(2, MaxEager+1))
	for _, r := range receives {
		b.expect(r, filled(1, large))
	}
	assert.Less(t, readsBefore, 20, "of 40")
}

func TestCancelledMessagesGoOnWhileTheyMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := connect(t, network)
		ctx, cancel := context.WithCancel(t.Context())
		a.send(t.Context(), filled(1, large))
		a.flushTo(b)
		b.net.delay(true)
		stuck := b.receive(ctx)
		b.net.delayed = nil // its clear to send
		b.net.delay(false)
		cancel()
		for range 5 {
			time.Sleep(Grace * 3 / 4)
			r := a.receive(t.Context())
			b.send(t.Context(), filled(2, large))
			a.expect(r, filled(2, large))
		}
		require.NoError(t, b.group.Err())
		assert.ErrorContains(t, b.result(stuck), "gave up in the middle of a message")
	})
}

func TestBacklogForARankThatEndsIsDropped(t *testing.T) {
	a, b := connect(t, singleCopy)
	require.NoError(t, b.net.Close(true))
	b.mu.Lock() // it polls no more
	defer b.mu.Unlock()
	a.mu.Lock()
	left := &a.group.peer(1).left
	a.mu.Unlock()
	for range 1000 {
		a.group.NotifyMember(1)
	}
	assert.True(t, a.Engine.Wait(t.Context(), progress.When(&a.group.Changed, left.Load), progress.Passive, patientWait))
	assert.False(t, a.host.Load().Ready())
}
