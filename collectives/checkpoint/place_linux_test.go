package checkpoint

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every rank calls absolute before the coordinator has made the directory. An NFS client
// that looked then would remember that it is absent.
func TestAbsoluteDoesNotOpenTheDirectory(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	require.NoError(t, os.Mkdir("saved", 0o777))
	require.NoError(t, os.Mkdir("beside", 0o777))
	events, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	require.NoError(t, err)
	defer func() { assert.NoError(t, syscall.Close(events)) }()
	_, err = syscall.InotifyAddWatch(events, "saved", syscall.IN_OPEN)
	require.NoError(t, err)

	for _, path := range []string{"saved", root + "/saved", "beside/../saved"} {
		dir, err := absolute(path)
		require.NoError(t, err)
		assert.EqualValues(t, root+"/saved", dir)
		_, err = syscall.Read(events, make([]byte, 4096))
		assert.ErrorIs(t, err, syscall.EAGAIN, path)
	}
}
