package shm

import (
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestDoorbell(t *testing.T) {
	rung := make(chan struct{}, 1)
	address, stop, err := System{}.Listen(func() {
		select {
		case rung <- struct{}{}:
		default:
		}
	})
	require.NoError(t, err)
	peer, err := System{}.Dial(address)
	require.NoError(t, err)
	defer peer.Close()
	for range 3 {
		peer.Ring()
		<-rung
	}

	stranger := address
	stranger.Nonce[0]++
	_, err = System{}.Dial(stranger)
	assert.ErrorContains(t, err, "not the job's doorbell")

	stop()
	for range 100_000 { // more than the pipe holds, with nobody listening
		peer.Ring()
	}
}

var source = []byte("from the peer")

func TestReadReportsMemoryThatIsNotThere(t *testing.T) {
	peer, got := &process{pid: uintptr(os.Getpid())}, make([]byte, len(source))
	if err := peer.Read(got, uintptr(unsafe.Pointer(&source[0]))); err != nil {
		t.Skip("this system allows no single copy: ", err)
	}
	assert.Equal(t, source, got)
	assert.Error(t, peer.Read(got, 8))
}

func TestDetachedRegionReadsAsZeros(t *testing.T) {
	region, _, err := System{}.Create(4096)
	require.NoError(t, err)
	defer region.Unmap()
	region.Unlist()
	region.Bytes[0] = 1
	region.Detach()
	assert.Zero(t, region.Bytes[0])
}

func TestSparseRegionGetsOnlyThePagesThatAreReserved(t *testing.T) {
	const part = 4 << 20 // whole pages, even if they are huge
	region, address, err := System{}.CreateSparse(3 * part)
	require.NoError(t, err)
	defer region.Unmap()
	allocated := func() int64 {
		var stat unix.Stat_t
		require.NoError(t, unix.Fstat(int(address.FD), &stat))
		return stat.Blocks * 512
	}
	assert.Zero(t, allocated())
	require.NoError(t, System{}.Reserve(address, part, part))
	assert.EqualValues(t, part, allocated())
	region.Bytes[part], region.Bytes[2*part-1] = 1, 1
	assert.EqualValues(t, part, allocated())

	region.Unlist()
	assert.Error(t, System{}.Reserve(address, 0, part))
}
