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

var soakKills = flag.Int("kills", 100, "how many times each soak kills a job on each of the two transports")

// soak kills one rank, or all, at random moments between Open and the end of the
// job, and starts the job again until it is done.
func soak(t *testing.T, elastic bool, ranks func() int) {
	onEachTransport(t, func(t *testing.T, l testjob.Launcher) {
		fresh := func() job { return job{Dir: t.TempDir(), Rounds: 20, Elastic: elastic} }
		undisturbed := fresh().launch(t, l, kill{})
		kills, runs := 0, 0
		for ; kills < *soakKills; runs++ {
			for j, loaded := fresh(), 0; ; kills++ {
				size := ranks()
				k := kill{Ranks: []collectives.Rank{rand.N(collectives.Rank(size))}, After: rand.N(undisturbed.took/3 + time.Millisecond)}
				if rand.N(4) == 0 {
					k.Ranks = []collectives.Rank{0, 1, 2, 3, 4}
				}
				a := j.launch(t, resized(l, size), k)
				require.NotContains(t, a.Stderr, "WARN")
				if a.loaded >= 0 {
					require.GreaterOrEqual(t, a.loaded, loaded, "a committed version was lost")
					loaded = a.loaded
				}
				if a.result != "" {
					require.Equal(t, undisturbed.result, a.result)
					break
				}
			}
		}
		t.Logf("%d kills in %d runs, all of which ended with the undisturbed run's bits", kills, runs)
	})
}

func TestSoak(t *testing.T) { soak(t, false, func() int { return jobRanks }) }

func TestSoakWithResizing(t *testing.T) { soak(t, true, func() int { return 1 + rand.N(5) }) }

func TestSoakOfLastSaves(t *testing.T) { eachLastSave(t, max(1, *soakKills/10)) }
