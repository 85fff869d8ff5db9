package launch

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStreamIsKeptUpToItsLimit(t *testing.T) {
	for limit, kept := range map[int64]bool{5: true, 4: false} {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		defer drop(r)
		_, err = w.WriteString("12345")
		require.NoError(t, err)
		require.NoError(t, w.Close())

		in := newInput(r, limit)
		var fed strings.Builder
		require.NoError(t, in.feed(&fed, nil))
		require.Equal(t, "12345", fed.String())
		if !kept {
			require.ErrorContains(t, in.lost, "redirect it from a file")
			continue
		}
		require.NoError(t, in.feed(&fed, nil))
		require.Equal(t, "1234512345", fed.String())
	}
}
