package tcp

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/world"
)

func TestWelcomeDoesNotGrowWithTheJob(t *testing.T) {
	welcome := func(size int) []byte { return roster{addresses: make([]netip.AddrPort, size)}.encode(1) }
	assert.Len(t, welcome(maxRanks), len(welcome(blockSize)))
}

func TestOtherBlocksAreKnownOnlyByAsking(t *testing.T) {
	const far = world.Rank(blockSize)
	job := newJob(t, blockSize+4)
	require.False(t, job[1].peers[far].address.IsValid())
	requireTalk(t, job[1], job[2], job[far])

	require.NoError(t, job[far+1].Close(false))
	require.Equal(t, goneRank{far + 1, nil}, job[0].next(t))
	assert.Equal(t, goneRank{far + 1, nil}, job[far].next(t), "in its block")
	job[1].Send(far+1, []byte("too late"), nil)
	assert.Equal(t, goneRank{far + 1, nil}, job[1].next(t), "on asking afterwards")

	drop(job[far+2].listener.sockets[0])
	job[1].Send(far+2, []byte("never taken"), nil)
	job[1].Send(0, []byte("asked"), nil)
	require.Equal(t, frameFrom{1, "asked"}, job[0].next(t))
	require.NoError(t, job[far+2].Close(false))
	assert.Equal(t, goneRank{far + 2, nil}, job[1].next(t), "while calling it")

	require.NoError(t, job[0].Close(true))
	assert.Equal(t, goneRank{0, nil}, job[3].next(t), "the first that a bystander hears")
	job[3].Send(far+3, []byte("where to?"), nil)
	assert.ErrorContains(t, job[3].requireLost(t, far+3), "rank 0 left before saying where it listens")
}
