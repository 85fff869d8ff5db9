package checkpoint

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// A resumption is where a job picks up after a kill: so many versions past the
// round of the kill, with so many calls on record.
type resumption struct{ versions, replayed int }

var (
	noResult   = resumption{0, 0}
	oneResult  = resumption{0, 1}
	oldVersion = resumption{0, callsPerRound}
	newVersion = resumption{1, 0}
)

const other collectives.Rank = jobRanks - 1

// Where two resumptions are allowed, the coordinator races with the end of the job.
var killPoints = []struct {
	rank    collectives.Rank
	step    step
	skip    int
	allowed []resumption
}{
	{coordinator, stepLogCreated, 0, []resumption{noResult}},
	{coordinator, stepPrepared, 0, []resumption{noResult}},
	{other, stepPrepared, 1, []resumption{oneResult}},
	{coordinator, stepReduced, 0, []resumption{noResult}},
	{other, stepReduced, 0, []resumption{noResult, oneResult}},
	{coordinator, stepRecordBegun, 0, []resumption{noResult}},
	{coordinator, stepRecordBegun, 3, []resumption{oneResult}}, // all of the second but its checksum
	{coordinator, stepRecordWritten, 0, []resumption{oneResult}},
	{other, stepRecorded, 0, []resumption{oneResult}},

	{coordinator, stepStaged, 0, []resumption{oldVersion}},
	{other, stepWriting, 0, []resumption{oldVersion}},
	{coordinator, stepWriting, 2, []resumption{oldVersion}}, // within the global state
	{other, stepWritten, 0, []resumption{oldVersion}},
	{coordinator, stepWritten, 1, []resumption{oldVersion}},
	{other, stepSynced, 0, []resumption{oldVersion}},
	{coordinator, stepAgreed, 0, []resumption{oldVersion}},
	{other, stepAgreed, 0, []resumption{oldVersion, newVersion}},
	{coordinator, stepRenamed, 0, []resumption{newVersion}},
	{coordinator, stepCommitted, 0, []resumption{newVersion}},
	{coordinator, stepRetired, 0, []resumption{newVersion}},
	{other, stepSaved, 0, []resumption{newVersion}},
}

func killAt(rank collectives.Rank, s step) kill {
	return kill{Ranks: []collectives.Rank{rank}, Step: s}
}

// recoveryKill picks the nth way to die while recovering.
func recoveryKill(n int, next resumption) kill {
	steps := []step{stepLocked, stepListed, stepRead, stepReplay}
	s := steps[n%len(steps)]
	if s == stepReplay && next.replayed == 0 {
		s = stepRead
	}
	if s == stepLocked || n/len(steps)%2 == 0 {
		return killAt(coordinator, s)
	}
	return killAt(other, s)
}

// One long job dies at every kill point in turn, and once more while it recovers
// from each.
func TestKillAtEveryStep(t *testing.T) {
	onEachTransport(t, func(t *testing.T, l testjob.Launcher) {
		const spacing = 2 // rounds between kills, so that each resumption can be observed
		rounds := spacing * len(killPoints)
		want := job{Dir: t.TempDir(), Rounds: rounds}.launch(t, l, kill{}).result

		j := job{Dir: t.TempDir(), Rounds: rounds}
		resume := func(n int, k kill) attempt {
			a := j.launch(t, l, k)
			require.NotContains(t, a.Stderr, "WARN")
			if n > 0 {
				last := killPoints[n-1]
				got := resumption{a.loaded - spacing*(n-1), a.replayed}
				require.Contains(t, last.allowed, got, "after rank %d died at %s", last.rank, last.step)
			}
			return a
		}
		for n, p := range killPoints {
			k := killAt(p.rank, p.step)
			k.Round, k.Skip = spacing*n, p.skip
			for _, a := range []attempt{resume(n, k), j.launch(t, l, recoveryKill(n, p.allowed[0]))} {
				require.True(t, a.killed, "kill point %d", n)
				require.NotZero(t, a.Status)
			}
		}
		assert.Equal(t, want, resume(len(killPoints), kill{}).result)
		assert.Equal(t, []string{"trace", "tutti.lock", "v00000041-*", "v00000042-*"}, listing(t, j.Dir))
	})
}

func TestKillWhileReplacingADamagedVersion(t *testing.T) {
	onEachTransport(t, func(t *testing.T, l testjob.Launcher) {
		j := job{Dir: t.TempDir(), Rounds: 3}
		want := j.launch(t, l, kill{}).result
		overwrite(t, filepath.Join(versionDir(t, j.Dir, 3), "local-1"), nil)

		a := j.launch(t, l, killAt(coordinator, stepSetAside))
		require.True(t, a.killed)
		assert.Equal(t, 2, a.loaded)

		a = j.launch(t, l, kill{})
		assert.Equal(t, resumption{2, callsPerRound}, resumption{a.loaded, a.replayed})
		assert.Equal(t, want, a.result)
	})
}
