//go:build linux

package e2e

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// promised is how soon a rank hears of a killed peer, or of who is missing.
const promised = 2 * time.Second

// firstNamed matches an error in which the first rank to be called lost is this one.
func firstNamed(rank int) string { return fmt.Sprintf(`broken: (job )?rank %d is lost`, rank) }

func TestKilledRankIsNamedByEverySurvivor(t *testing.T) {
	withAndWithoutSharedMemory(t, func(t *testing.T, shared bool) {
		for _, victim := range []int{0, 5} {
			j := startJob(t, 7, shared)
			survivors := j.without(victim)
			survivors[:4].tell("sum 1")
			survivors[4].tell(fmt.Sprint("recv-from ", survivors[5].rank)) // neither waits for the victim
			survivors[5].tell(fmt.Sprint("recv-from ", survivors[4].rank))
			time.Sleep(20 * time.Millisecond)
			j[victim].signal(syscall.SIGKILL)
			survivors.expectWithin(promised, firstNamed(victim))
			survivors.finish()
		}
	})
}

func TestSurvivorsThatExitAllNameTheFirstLoss(t *testing.T) {
	withAndWithoutSharedMemory(t, func(t *testing.T, shared bool) {
		for victim, length := range []int{1, 1 << 18, 1, 1 << 18} {
			j := startJob(t, 5, shared).tell(fmt.Sprint("sum-until-error ", length))
			time.Sleep(30 * time.Millisecond)
			j[victim].signal(syscall.SIGKILL)
			j.without(victim).expectWithin(promised, firstNamed(victim))
			for _, p := range j.without(victim) {
				p.requireExit(1)
			}
		}
	})
}

func TestFailureOfOneRankReachesTheOthersWithItsCause(t *testing.T) {
	j := startJob(t, 4, true)
	j.without(2).tell("sum 1")
	job{j[2]}.tell("fail").expect("^tutti: rank 2: the disk is on fire$")
	j.without(2).expectWithin(promised, firstNamed(2)+".*the disk is on fire")
	j[2].requireExit(1)
}

func TestStoppedRankIsMissingAtADeadline(t *testing.T) {
	t.Parallel()
	withAndWithoutSharedMemory(t, func(t *testing.T, shared bool) {
		t.Parallel()
		for _, stopped := range []int{0, 3} {
			j := startJob(t, 5, shared)
			j[stopped].signal(syscall.SIGSTOP)
			rest := j.without(stopped).tell("barrier-within-ms 200")
			rest.expectWithin(200*time.Millisecond+promised, fmt.Sprintf(`^missing \[%d\]$`, stopped))
			rest.finish()
		}
	})
}

func TestStoppedRankIsLateNotLost(t *testing.T) {
	t.Parallel()
	withAndWithoutSharedMemory(t, func(t *testing.T, shared bool) {
		t.Parallel()
		j := startJob(t, 3, shared, "TUTTI_PEER_TIMEOUT=1s", "TUTTI_STALL_WARNING=2s")
		j[1].signal(syscall.SIGSTOP)
		j.tell("sum 1000000")
		j.without(1).expect("WARN.*(rank 1|\\[1\\])")
		time.Sleep(500 * time.Millisecond)
		j[1].signal(syscall.SIGCONT)
		for _, p := range j {
			for line := p.hear(); line != "ok"; line = p.hear() {
				require.Contains(t, line, "WARN")
			}
		}
		j.finish()
	})
}

func TestWaitingTakesLittleCPU(t *testing.T) {
	t.Parallel()
	withAndWithoutSharedMemory(t, func(t *testing.T, shared bool) {
		t.Parallel()
		j := startJob(t, 3, shared)
		j.tell("sum 1000000").expect("^ok$")
		j[:2].tell("barrier-cpu-percent").expect("measuring")
		time.Sleep(2 * time.Second)
		j[2].tell("barrier-within-ms 60000")
		for _, p := range j[:2] {
			percent, err := strconv.ParseFloat(p.hear(), 64)
			require.NoError(t, err)
			t.Logf("rank %d used %.1f%% of a core", p.rank, percent)
			require.Less(t, percent, 5.0)
		}
	})
}

func TestWorkersOutliveTheEndOfRankZerosWork(t *testing.T) {
	j := startJob(t, 4, false)
	require.NoError(t, j[0].input.Close())
	j[1:2].tell("recv-from 0").expect("rank 0.*closed")
	j[1].tell("send-to 2")
	j[2].tell("recv-from 1")
	j[1:3].expect("^ok$")
	j[3:].tell("print").expect("^ok$")
	j[:1].expect(`^\[rank 3\] hello$`)
	j[3].signal(syscall.SIGKILL)
	j[1:3].tell("recv-from 3").expectWithin(promised, firstNamed(3))
	j[0].requireExit(0)
}

func TestCloseLeaksNothing(t *testing.T) {
	for _, shm := range []string{"on", "off"} {
		var j job
		master := "MASTER_ADDR=" + ownLoopbackAddress() + ":65535"
		for rank := range 4 {
			j = append(j, startPuppet(t, rank, nil, roleVariable+"=tidy", "WORLD_SIZE=4", master, "TUTTI_SHM="+shm))
		}
		j.expect("^leaks: <nil>$")
	}
}
