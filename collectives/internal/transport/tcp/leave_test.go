package tcp

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tutti-hpc/tutti/world"
)

func (m member) requireLost(t *testing.T, rank world.Rank) error {
	t.Helper()
	gone := m.next(t).(goneRank)
	require.Equal(t, rank, gone.rank, "on rank %d: %v", m.Rank(), gone.cause)
	require.Error(t, gone.cause)
	return gone.cause
}

func TestCloseDeliversWhatWasSentFirst(t *testing.T) {
	for range 20 {
		job := newJob(t, 3)
		data, into := randomBytes(1<<20), make([]byte, 1<<20)
		transferID, _ := job[2].Pull(1, into, func() { job[2].events <- "pulled" })
		job[1].Send(2, []byte("last words"), nil)
		job[1].Push(2, transferID, data, func() {})
		job[2].Send(1, []byte("a call that may cross"), nil)
		require.NoError(t, job[1].Close(false))
		assert.Equal(t, frameFrom{1, "last words"}, job[2].next(t))
		assert.Equal(t, "pulled", job[2].next(t))
		assert.Equal(t, goneRank{1, nil}, job[2].next(t))
		assert.True(t, bytes.Equal(data, into))
	}
}

func TestEveryoneHearsOfAClosedRank(t *testing.T) {
	job := newJob(t, 4)
	require.NoError(t, job[1].Close(false))
	job[2].Send(1, []byte("too late"), nil)
	for _, rank := range []int{0, 2, 3} {
		assert.Equal(t, goneRank{1, nil}, job[rank].next(t))
	}
}

func TestRankZeroStaysToServeTheOthers(t *testing.T) {
	job := newJob(t, 4)
	closed := later(func() error { return job[0].Close(false) })
	require.NoError(t, job[3].Close(false))
	for _, m := range job[:3] {
		require.Equal(t, goneRank{3, nil}, m.next(t))
	}
	requireTalk(t, job[:3]...)
	assert.Empty(t, closed)
	job[2].kill()
	assert.ErrorContains(t, job[1].requireLost(t, 2), "broke off")
	assert.NoError(t, await(t, closed), "a loss ends the stay")
	assert.Equal(t, goneRank{0, nil}, job[1].next(t))
}

func TestWorkersGoOnAfterRankZeroLeftInAHurry(t *testing.T) {
	job := newJob(t, 4)
	require.NoError(t, job[0].Close(true))
	for _, m := range job[1:] {
		require.Equal(t, goneRank{0, nil}, m.next(t))
	}
	requireTalk(t, job[1], job[2])
	require.NoError(t, job[3].Close(false))
	job[1].Send(3, []byte("too late"), nil)
	assert.Equal(t, goneRank{3, nil}, job[1].next(t))
}

func TestClosingTogetherLosesNobody(t *testing.T) {
	for range 10 {
		job := newJob(t, 6)
		var closed []<-chan error
		for _, m := range job {
			closed = append(closed, later(func() error {
				m.Send(m.Rank().Shift(1, 6), []byte("right"), nil)
				m.Send(m.Rank().Shift(-1, 6), []byte("left"), nil)
				return m.Close(false)
			}))
		}
		for rank, c := range closed {
			require.NoError(t, await(t, c))
			require.False(t, isClosed(job[rank].anyLost))
		}
	}
}

func TestEveryoneNamesTheFirstLoss(t *testing.T) {
	for victim := range world.Rank(12) {
		victim %= 3
		job := newJob(t, 6)
		requireTalk(t, job[:4]...)
		job[victim].kill()
		var first []<-chan any
		for _, m := range job {
			if m.Rank() != victim {
				first = append(first, later(func() any {
					defer m.kill()
					return <-m.events
				}))
			}
		}
		for _, c := range first {
			gone := await(t, c).(goneRank)
			require.Equal(t, victim, gone.rank)
			require.ErrorContains(t, gone.cause, "broke off")
		}
	}
}

func TestLaterLossesNameTheFirst(t *testing.T) {
	job := newJob(t, 4)
	job[1].kill()
	require.Error(t, job[3].requireLost(t, 1))
	job[2].kill()
	assert.ErrorContains(t, job[3].requireLost(t, 2), "rank 1 was lost first")
}

func TestGarbledRankIsLost(t *testing.T) {
	job := newJob(t, 3)
	_, err := job[1].peers[0].socket().conn.Write(bytes.Repeat([]byte{0xff}, headerSize))
	require.NoError(t, err)
	assert.ErrorContains(t, job[2].requireLost(t, 1), "garbled message")
}

// A mapped file that has been cut short fails a write on a sound connection.
func TestFailedWriteIsALossAndNoHang(t *testing.T) {
	unreadable, err := unix.Mmap(-1, 0, 1<<20, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, unix.Munmap(unreadable)) })
	job := newJob(t, 2)
	transferID, _ := job[0].Pull(1, make([]byte, len(unreadable)), func() {})
	job[1].Push(0, transferID, unreadable, func() {})
	assert.ErrorIs(t, job[1].requireLost(t, 0), unix.EFAULT)
	assert.Error(t, job[0].requireLost(t, 1))
}

func TestUnreachableRankIsLost(t *testing.T) {
	all := jobVars(t, 3)
	job := openJob(t, all[0], all[1].with("TUTTI_PEER_TIMEOUT", "200ms"), all[2])
	drop(job[2].listener.sockets[0])
	job[1].Send(2, []byte("anyone there?"), nil)
	assert.ErrorContains(t, job[0].requireLost(t, 2), "rank 1 cannot reach it")
	assert.ErrorContains(t, job[2].requireLost(t, 0), "rank 0 has given up on rank 2: rank 1 cannot reach it")
}

func TestRankThatDoesNotReadIsLateAndCloseIsBounded(t *testing.T) {
	t.Parallel()
	all := jobVars(t, 2)
	job := openJob(t, all[0], all[1].with("TUTTI_PEER_TIMEOUT", "1s"))
	defer job[0].stopReading(1)()
	job[1].Push(0, 1, make([]byte, moreThanSocketsHold), func() {})
	time.Sleep(2500 * time.Millisecond)
	assert.Empty(t, job[1].events)
	assert.ErrorContains(t, job[1].Close(false), "rank 0 did not take the last messages of rank 1")
}

func TestCloseWithoutStart(t *testing.T) {
	all := jobVars(t, 2)
	master := openLater(t.Context(), t, all[0])
	worker, err := Open(t.Context(), all[1].lookup)
	require.NoError(t, err)
	require.NoError(t, worker.Close(false))
	assert.Equal(t, goneRank{1, nil}, await(t, master).next(t))
}
