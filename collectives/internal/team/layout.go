package team

import (
	"context"
	"fmt"
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// maxStaged bounds the teams of one rank that hold stages, and so its share of
// mapped memory. Further teams move large payloads over the transport.
const maxStaged = 64

// A layout says where a team's ranks run. It is the same on all of them.
type layout struct {
	Hosts  [][]int // each host's ranks, ascending; the first leads the host
	HostOf []int
	Shared bool // the ranks of each host share memory

	interleaved bool // some host's ranks are not consecutive
	fullest     int  // the most ranks on one host
	slotPayload int
}

// Stages are mapped when a payload first needs them.
type staging uint8

const (
	untried staging = iota
	staged
	unstaged
)

// neighbours lists the ranks on this rank's host.
func (t *Team) neighbours() []int { return t.Hosts[t.HostOf[t.Me]] }

// local returns a rank's place on its host.
func (t *Team) local(rank int) int {
	i, _ := slices.BinarySearch(t.Hosts[t.HostOf[rank]], rank)
	return i
}

// settle works out the layout, and sets up shared memory if every host can.
func (t *Team) settle(ctx context.Context) error {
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
	if t.Job.Memory == nil || t.fullest == 1 {
		return nil
	}

	t.ctx, t.committed = ctx, true
	t.slotPayload = shm.SlotPayload(t.fullest)
	control, ok, err := t.share(shm.ControlSize(len(t.neighbours()), t.slotPayload), nil)
	if !ok {
		return err
	}
	t.Shared = true
	if control != nil {
		var members []Rank
		for _, i := range t.neighbours() {
			members = append(members, t.Ranks[i])
		}
		t.host = shm.NewHost(t.Job.Memory, control, members, t.local(t.Me), t.slotPayload, t, t.Job.Net.Poll)
	}
	if t.local(t.Me) == 0 {
		var leaders []Rank
		for _, host := range t.Hosts {
			leaders = append(leaders, t.Ranks[host[0]])
		}
		t.leaders = t.newCircle(leaders, t.HostOf[t.Me])
	}
	return nil
}

// stage maps the stages, or has all ranks do without them for good.
func (t *Team) stage() error {
	t.staging = unstaged // so that the steps below do not come back here
	var refusal error
	if t.host != nil && t.Job.staged.Add(1) > maxStaged {
		refusal = fmt.Errorf("%d groups of this rank have memory for large payloads already", maxStaged)
	}
	region, ok, err := t.share(len(t.neighbours())*shm.StagesPerRank, refusal)
	if ok {
		t.staging = staged
	}
	if region != nil {
		t.host.UseStages(region)
	} else if t.host != nil {
		t.Job.staged.Add(-1)
	}
	return err
}

// share maps one region on each host that has several ranks, on all of them or
// on none.
func (t *Team) share(size int, failure error) (region *shm.Region, ok bool, err error) {
	defer func() {
		if region != nil {
			if region.Unlist(); !ok {
				region.Unmap()
				region = nil
			}
		}
	}()
	leader, alone := t.neighbours()[0], len(t.neighbours()) == 1

	var mine [1]shm.Address
	if t.Me == leader && !alone && failure == nil {
		region, mine[0], failure = t.Job.Memory.Create(size)
	}
	addresses := make([]shm.Address, len(t.Ranks))
	if err := t.step(allGather(elem.Bytes(addresses), elem.Bytes(mine[:]))); err != nil {
		return region, false, err
	}
	if t.Me != leader && failure == nil && addresses[leader] != (shm.Address{}) {
		region, failure = t.Job.Memory.Attach(addresses[leader], size)
	}

	failed := []byte{0}
	if failure != nil {
		failed[0] = 1
		t.Job.Log().Debug("tutti: a group does without shared memory", "rank", t.Job.Net.Rank(), "cause", failure)
	}
	err = t.merge(failed)
	return region, err == nil && failed[0] == 0, err
}

// needsRankOrder reports whether c is a user's reduction, which need not
// commute, on hosts whose partial results would take ranks out of order.
func (t *Team) needsRankOrder(c *call.Call) bool {
	return t.interleaved && c.Name == call.NameAllReduceFunc
}

// Moved is the number of bytes that this rank has worked on in shared stages.
func (t *Team) Moved() int64 {
	if t.host == nil {
		return 0
	}
	return t.host.Moved()
}
