package overshm

import (
	"bytes"
	"math"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives/internal/shm"
)

// A rank is stepped by its test, and counts the rings of its doorbell.
type rank struct {
	*Transport
	rung int
}

func newHost(t *testing.T, source shm.Source, size int) []*rank {
	region, _, err := source.Create(RegionSize(size))
	require.NoError(t, err)
	host := make([]*rank, size)
	for i := range host {
		host[i] = new(rank)
		host[i].Transport, err = New(source, region, size, i, func() { host[i].rung++ })
		require.NoError(t, err)
	}
	for _, r := range host {
		require.NoError(t, r.Connect())
	}
	return host
}

func frame(number, length int) []byte { return bytes.Repeat([]byte{byte(number)}, length) }

// drain returns the frames that wait, as a rank that goes by Ready would get them.
func (r *rank) drain() (frames [][]byte) {
	for r.Ready() && r.Poll(func(_ int, frame []byte) { frames = append(frames, slices.Clone(frame)) }) {
		continue
	}
	return frames
}

// skipTo makes a link look as if it had carried count frames.
func skipTo(l *link, count uint32) {
	l.sent, l.released = count, count
	l.out.consumed.Store(count)
	for i := range uint32(len(l.runs)) {
		l.out.entry(count - 1 - i).sequence.Store(count - i)
	}
}

func TestFramesKeepTheirOrderWhileCountersWrap(t *testing.T) {
	host, random := newHost(t, new(shm.Heap), 2), rand.New(rand.NewPCG(1, 2))
	skipTo(&host[0].links[1], math.MaxUint32-1000)
	lengths := []int{0, 1, 56, 57, cellSize, cellSize + 1, 20_000, MaxFrame}
	var sent, got [][]byte
	for len(sent) < 4000 {
		longest := 1 + random.IntN(len(lengths))
		for range random.IntN(400) {
			f := frame(len(sent), lengths[random.IntN(longest)])
			host[0].Send(1, f[:len(f)/3], f[len(f)/3:])
			sent = append(sent, f)
		}
		for range random.IntN(40) {
			got = append(got, host[1].drain()...)
			host[0].drain()
		}
	}
	for turn := 0; len(got) < len(sent); turn++ {
		require.Less(t, turn, len(sent), "frames are stuck")
		host[0].drain()
		got = append(got, host[1].drain()...)
	}
	assert.True(t, slices.EqualFunc(sent, got, bytes.Equal))
	assert.False(t, host[0].anyBacklog.Load())
}

func TestStoppedReceiverHoldsUpNobodyElse(t *testing.T) {
	for stopped, atOnce := range map[int]int{1: 3, 4: 1} {
		host := newHost(t, new(shm.Heap), 2+stopped)
		for i := range 100 * stopped {
			host[0].Send(2+i/100, nil, frame(i, 16<<10))
		}
		require.True(t, host[0].anyBacklog.Load())
		for i := range 100 {
			for range atOnce {
				require.True(t, host[0].TrySend(1, nil, frame(i, MaxFrame)))
			}
			require.Len(t, host[1].drain(), atOnce)
		}
		for i := range stopped {
			host[0].Forget(2 + i)
			assert.Zero(t, host[0].links[2+i].held)
			assert.Empty(t, host[2+i].drain(), "its cells are another's now")
		}
		assert.False(t, host[0].anyBacklog.Load())
	}
}

func TestForgottenReceiverDirtiesNoOtherFrame(t *testing.T) {
	defer func(was bool) { shm.DirtyingPays = was }(shm.DirtyingPays)
	shm.DirtyingPays = true
	for _, when := range []string{"as it reads", "as it dirties"} {
		host := newHost(t, new(shm.Heap), 3)
		reuse := func() {
			host[0].Forget(1)
			host[0].Send(2, nil, frame(2, 4<<10))
		}
		host[0].Send(1, nil, frame(1, 4<<10))
		host[1].Deliver(0, func(_ int, cells []byte) {
			if when == "as it reads" {
				reuse()
				return
			}
			in := &host[1].links[0].in
			in.dirty(in.next(), cells[:1])
			reuse()
			shm.Dirty(cells)
		})
		assert.Equal(t, [][]byte{frame(2, 4<<10)}, host[2].drain(), when)
	}
}

func TestOldestFrameComesFirst(t *testing.T) {
	host, random := newHost(t, new(shm.Heap), 5), rand.New(rand.NewPCG(5, 6))
	host[0].arrivals.Store(math.MaxUint16 - 50)
	var sent [][]byte
	for i := range 100 {
		sent = append(sent, frame(i, 1))
		host[1+random.IntN(4)].Send(0, nil, sent[i])
	}
	assert.Equal(t, sent, host[0].drain())
}

func TestCellsComeBackFromPeersThatGetNoMore(t *testing.T) {
	host := newHost(t, new(shm.Heap), 2*poolWords)
	for to := 1; to < len(host); to++ {
		require.True(t, host[0].TrySend(to, nil, frame(to, MaxFrame)))
		require.Equal(t, [][]byte{frame(to, MaxFrame)}, host[to].drain())
	}
}

func TestDoorbellRingsOnceForARankThatIsArmed(t *testing.T) {
	host := newHost(t, new(shm.Heap), 2)
	host[0].Send(1, nil, nil)
	assert.Zero(t, host[1].rung)
	host[1].Arm(false)
	host[0].Send(1, nil, nil)
	host[0].Send(1, nil, nil)
	assert.Equal(t, 1, host[1].rung)

	host[0].Arm(false)
	assert.Len(t, host[1].drain(), 3)
	assert.Zero(t, host[0].rung, "it wants no room")
	for !host[0].anyBacklog.Load() {
		host[0].Send(1, nil, nil)
	}
	host[0].Arm(false)
	host[1].drain()
	assert.Equal(t, 1, host[0].rung)
}

func TestIdleRingsAreDroppedAndComeBack(t *testing.T) {
	host := newHost(t, new(shm.Heap), 70)
	polled := func() int {
		return bits.OnesCount64(host[0].polled[0].Load()) + bits.OnesCount64(host[0].polled[1].Load())
	}
	for range 3 {
		for from, r := range host[1:] {
			for range 1 + from%2 {
				r.Send(0, nil, nil)
			}
		}
		require.Len(t, host[0].drain(), 69+34)
		require.LessOrEqual(t, polled(), maxPolled)
	}
}

func TestRankNeedsUnderAMebibyte(t *testing.T) {
	for _, ranks := range []int{2, 3, 16, 17, 100, 128} {
		assert.Less(t, RegionSize(ranks)/ranks, 1<<20, "%d ranks", ranks)
	}
}

func TestPoolFindsEveryRunThatIsFree(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var p pool
		for i := range p {
			p[i] = math.MaxUint64
		}
		length := 1 + random.IntN(64)
		hole := run{uint16(64*random.IntN(poolWords) + random.IntN(65-length)), uint16(length)}
		p.free(hole)
		_, ok := p.take(length+1, poolWords)
		require.False(t, ok)
		taken, _ := p.take(length, poolWords)
		require.Equal(t, hole, taken)
	}
}

// duringRead is a Source whose reads let a test step in.
type duringRead struct {
	shm.Source
	shm.Peer
	do *func()
}

func (d duringRead) Dial(a shm.Address) (peer shm.Peer, err error) {
	d.Peer, err = d.Source.Dial(a)
	return d, err
}

func (d duringRead) Read(dst []byte, address uintptr) error {
	(*d.do)()
	return d.Peer.Read(dst, address)
}

var exposed = []byte("the sender's")

func TestHandleDecidesBetweenSenderAndReceiver(t *testing.T) {
	meanwhile := func() {}
	host := newHost(t, duringRead{Source: new(shm.Heap), do: &meanwhile}, 2)
	sender, receiver, got := host[0], host[1], make([]byte, len(exposed))
	read := func(h Handle, id uint64) error {
		return receiver.Read(0, h, id, got, uintptr(unsafe.Pointer(&exposed[0])))
	}

	h := sender.Expose(1)
	require.True(t, sender.Withdraw(h, 1))
	assert.False(t, receiver.Match(0, h, 1))
	sender.Release(h)

	require.Equal(t, h, sender.Expose(2))
	assert.False(t, receiver.Match(0, h, 1), "the word is another message's now")
	require.True(t, receiver.Match(0, h, 2))
	assert.False(t, sender.Withdraw(h, 2))
	require.NoError(t, read(h, 2))
	assert.Equal(t, exposed, got)
	assert.EqualValues(t, 1, sender.ReadsBy(1))

	meanwhile = func() { assert.False(t, sender.Revoke(h), "the buffer is being read") }
	assert.ErrorIs(t, read(h, 2), ErrRevoked)
	assert.True(t, sender.Revoke(h))
	meanwhile = func() { t.Error("a revoked buffer is read") }
	assert.ErrorIs(t, read(h, 2), ErrRevoked)
}

// stoppedPeer never gets to ring.
type stoppedPeer struct{ shm.Peer }

func (stoppedPeer) Ring() { runtime.Goexit() }

func TestSenderStoppedAtTheDoorbellLeavesItToOthers(t *testing.T) {
	host := newHost(t, new(shm.Heap), 3)
	host[0].Arm(false)
	host[1].links[0].peer = stoppedPeer{}
	var sender sync.WaitGroup
	sender.Go(func() { host[1].Send(0, nil, nil) })
	sender.Wait()
	host[2].Send(0, nil, nil)
	assert.Equal(t, 1, host[0].rung)
}

// rearmingPeer wakes, and is asleep again before its sender goes on.
type rearmingPeer struct {
	shm.Peer
	rank *rank
}

func (p rearmingPeer) Ring() { p.Peer.Ring(); p.rank.Arm(false) }

func TestRingDisarmsOnlyTheSleepThatItEnded(t *testing.T) {
	host := newHost(t, new(shm.Heap), 2)
	host[0].Arm(false)
	host[1].links[0].peer = rearmingPeer{host[1].links[0].peer, host[0]}
	host[1].Send(0, nil, nil)
	host[1].Send(0, nil, nil)
	assert.Equal(t, 2, host[0].rung)
}
