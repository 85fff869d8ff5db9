package team

import (
	"runtime"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/progress"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// A layout says where a team's ranks run. It is the same on all of them.
type layout struct {
	Hosts  [][]int // each host's ranks, ascending; the first leads the host
	HostOf []int
	Shared bool // the ranks of each host share slots

	interleaved bool // some host's ranks are not consecutive
	fullest     int  // the most ranks on one host
	slotPayload int
	alone       [][]int // see singles
}

// locateRanks finds out where the job's ranks run.
func (t *Team) locateRanks() error {
	type place struct {
		Host, Cores uint64
		Domains     shm.Domains
		NoMemory    uint16
	}
	j, places := t.Job, make([]place, len(t.Ranks))
	mine := &places[t.Me]
	mine.Host, mine.Cores = call.Hash(j.Host+"\x00"+j.Machine), call.Hash(j.Cores+"\x00"+j.Machine)
	mine.Domains = j.Domains
	if j.Memory == nil {
		mine.NoMemory = 1
	}
	if err := t.all.Merge(elem.Bytes(places)); err != nil {
		return err
	}
	sharing := 0
	j.hosts, j.domains = make([]uint64, len(places)), map[Rank]shm.Domains{}
	for rank, p := range places {
		if j.hosts[rank] = p.Host; p.Host == mine.Host {
			j.domains[Rank(rank)] = p.Domains
		}
		if p.NoMemory != 0 {
			j.Memory = nil
		}
		if p.Cores == mine.Cores {
			sharing++
		}
	}
	if j.Policy == nil && sharing <= runtime.NumCPU() {
		j.Endpoint.Engine.SetPolicy(progress.OwnCore)
	}
	return nil
}

// findLayout is local.
func (t *Team) findLayout() error {
	numbers := map[uint64]int{}
	for i, rank := range t.Ranks {
		host, known := numbers[t.Job.hosts[rank]]
		if !known {
			host = len(t.Hosts)
			numbers[t.Job.hosts[rank]], t.Hosts = host, append(t.Hosts, nil)
		}
		t.interleaved = t.interleaved || host != len(t.Hosts)-1
		t.Hosts[host], t.HostOf = append(t.Hosts[host], i), append(t.HostOf, host)
		t.fullest = max(t.fullest, len(t.Hosts[host]))
	}
	return nil
}

// neighbours lists the ranks on this rank's host.
func (t *Team) neighbours() []int { return t.Hosts[t.HostOf[t.Me]] }

func (t *Team) neighboursInJob() (ranks []Rank) {
	for _, i := range t.neighbours() {
		ranks = append(ranks, t.Ranks[i])
	}
	return ranks
}

func (t *Team) neighboursDomains() (domains []shm.Domains) {
	for _, i := range t.neighbours() {
		domains = append(domains, t.Job.domains[t.Ranks[i]])
	}
	return domains
}

// local returns a rank's place on its host.
func (t *Team) local(rank int) int {
	i, _ := slices.BinarySearch(t.Hosts[t.HostOf[rank]], rank)
	return i
}

func (t *Team) leadsAcrossHosts() bool { return t.leaders.Peers != nil }

// singles is Hosts as if each rank had its own.
func (t *Team) singles() [][]int {
	for rank := len(t.alone); rank < len(t.Ranks); rank++ {
		t.alone = append(t.alone, []int{rank})
	}
	return t.alone
}

// orderOf allows for a user's reduction, which need not commute.
func orderOf(c *call.Call) shmalgo.Order {
	if c.Name == call.NameAllReduceFunc {
		return shmalgo.RankOrder
	}
	return shmalgo.AnyOrder
}

// needsRankOrder reports whether the hosts' partial results would take ranks out of
// an order that c needs.
func (t *Team) needsRankOrder(c *call.Call) bool {
	return t.interleaved && orderOf(c) == shmalgo.RankOrder
}
