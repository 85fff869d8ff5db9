package shm

import (
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
