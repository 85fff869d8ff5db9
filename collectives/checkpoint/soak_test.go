//go:build soak

package checkpoint

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

var soakKills = flag.Int("kills", 100, "how many times TestSoak kills a job on each of the two transports")

// TestSoak kills one rank, or all, at random moments between Open and the end of
// the job, and starts the job again until it is done.
func TestSoak(t *testing.T) {
	victims := [][]collectives.Rank{{0}, {1}, {2}, {0, 1, 2}}
	onEachTransport(t, func(t *testing.T, l testjob.Launcher) {
		const rounds = 20
		undisturbed := job{Dir: t.TempDir(), Rounds: rounds}.launch(t, l, kill{})
		kills, runs := 0, 0
		for ; kills < *soakKills; runs++ {
			j := job{Dir: t.TempDir(), Rounds: rounds}
			for loaded := 0; ; {
				a := j.launch(t, l, kill{Ranks: victims[rand.N(len(victims))], After: rand.N(undisturbed.took/3 + time.Millisecond)})
				require.NotContains(t, a.Stderr, "WARN")
				if a.loaded >= 0 {
					require.GreaterOrEqual(t, a.loaded, loaded, "a committed version was lost")
					loaded = a.loaded
				}
				if a.result != "" {
					require.Equal(t, undisturbed.result, a.result)
					break
				}
				kills++
			}
		}
		t.Logf("%d kills in %d runs, all of which ended with the undisturbed run's bits", kills, runs)
	})
}
