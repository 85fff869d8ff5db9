package tcp

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives/internal/transport"
)

// moreThanSocketsHold is a size that cannot be written to a peer that does not read.
const moreThanSocketsHold = 64 << 20

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func notifier() (done func(), called <-chan struct{}) {
	c := make(chan struct{})
	return func() { close(c) }, c
}

// stopReading makes a rank as deaf to one peer as a stopped process is.
func (m member) stopReading(peer int) (resume func()) {
	m.peers[peer].delivering.Lock()
	return m.peers[peer].delivering.Unlock
}

func TestCallsThatCrossMakeOneConnection(t *testing.T) {
	for range 5 {
		job := newJob(t, 8)
		requireTalk(t, job...)
		assert.Equal(t, job[3].peers[5].socket().conn.LocalAddr().String(), job[5].peers[3].socket().conn.RemoteAddr().String())
	}
}

func TestWorkersConnectOnlyWhenTheyTalk(t *testing.T) {
	job := newJob(t, 4)
	requireTalk(t, job[1], job[2])
	assert.NotNil(t, job[1].peers[2].socket())
	assert.Nil(t, job[1].peers[3].socket())
	assert.Nil(t, job[3].peers[2].socket())
}

func TestFramesKeepTheirOrderThroughAFullSocket(t *testing.T) {
	job := newJob(t, 3)
	data := randomBytes(transport.MaxFrame)
	var sizes []int
	for i := range 200 {
		sizes = append(sizes, i, transport.MaxFrame-i)
	}
	resume := job[2].stopReading(1)
	for _, size := range sizes {
		job[1].Send(2, data[:size/3], data[size/3:size])
	}
	resume()
	for _, size := range sizes {
		require.True(t, job[2].next(t) == frameFrom{1, string(data[:size])}, "frame of %d bytes", size)
	}
}

func TestTransfersRunBothWaysAtOnce(t *testing.T) {
	for _, polling := range []bool{false, true} {
		t.Run(fmt.Sprint("polling=", polling), func(t *testing.T) {
			job := newJob(t, 3)
			var sent, got [][]byte
			var pending []<-chan struct{}
			for _, size := range []int{8<<20 + 3, 1, minBuffer, maxChunk, maxChunk + 1} {
				for from := 1; from <= 2; from++ {
					sender, receiver := job[from], job[3-from]
					data, into := randomBytes(size), make([]byte, size)
					pulled, isPulled := notifier()
					pushed, isPushed := notifier()
					transferID, _ := receiver.Pull(sender.Rank(), into, pulled)
					sender.Push(receiver.Rank(), transferID, data, pushed)
					sent, got, pending = append(sent, data), append(got, into), append(pending, isPulled, isPushed)
				}
			}
			for _, c := range pending {
				for polling && !isClosed(c) {
					job[1].Poll()
					job[2].Poll()
				}
				await(t, c)
			}
			for i := range sent {
				assert.True(t, bytes.Equal(sent[i], got[i]), "transfer of %d bytes", len(sent[i]))
			}
		})
	}
}

// stuckTransfer pushes from rank 0 to a rank 1 that does not read, until the socket is full.
func stuckTransfer(t *testing.T, job []member, into, data []byte) (pull, push transport.Transfer, resume func()) {
	resume = job[1].stopReading(0)
	transferID, pull := job[1].Pull(0, into, func() { t.Error("a cancelled transfer was completed") })
	push = job[0].Push(1, transferID, data, func() {})
	for job[0].peers[1].out.advance() == nil {
		continue
	}
	return pull, push, resume
}

func TestCancelledPushLetsGoAndSparesOtherTraffic(t *testing.T) {
	job := newJob(t, 2)
	data, into := make([]byte, moreThanSocketsHold), make([]byte, moreThanSocketsHold)
	_, push, resume := stuckTransfer(t, job, into, data)
	job[0].Send(1, []byte("after"), nil)
	require.True(t, push.Cancel())
	copy(data, bytes.Repeat([]byte{1}, len(data)))
	resume()
	assert.Equal(t, frameFrom{0, "after"}, job[1].next(t))
	assert.Equal(t, -1, bytes.IndexByte(into, 1), "the buffer was read after Cancel")
}

func TestCancelledPullLetsGoAndSparesOtherTraffic(t *testing.T) {
	job := newJob(t, 2)
	data, into := bytes.Repeat([]byte{1}, moreThanSocketsHold), make([]byte, moreThanSocketsHold)
	pull, _, resume := stuckTransfer(t, job, into, data)
	for range 2 {
		require.NoError(t, job[1].peers[0].receive(job[1].peers[0].socket()))
	}
	require.True(t, pull.Cancel())
	filled := bytes.IndexByte(into, 0)
	require.Positive(t, filled)
	resume()
	job[0].Send(1, []byte("after"), nil)
	assert.Equal(t, frameFrom{0, "after"}, job[1].next(t))
	assert.Equal(t, filled, bytes.IndexByte(into, 0), "the buffer was written after Cancel")
}

func TestTrafficGoesOnWhenPollingStops(t *testing.T) {
	job := newJob(t, 2)
	for range 20 {
		job[0].peers[1].enterPollMode()
		job[1].peers[0].enterPollMode()
		pulled, isPulled := notifier()
		transferID, _ := job[1].Pull(0, make([]byte, 10), pulled)
		job[0].Push(1, transferID, make([]byte, 10), func() {})
		await(t, isPulled)
	}
}
