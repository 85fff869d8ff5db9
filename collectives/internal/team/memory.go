package team

import (
	"fmt"

	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// Shared memory comes in three parts: the job's for messages, and each team's
// slots and stages. Every host gets a part or none does, which the ranks find
// out over messages.

// maxStaged bounds the teams of one rank that hold stages, and so its share of
// mapped memory. Further teams move large payloads in messages.
const maxStaged = 64

// Stages are mapped when a payload first needs them.
type staging uint8

const (
	untried staging = iota
	staged
	unstaged
)

func (t *Team) wantsMemory() bool { return t.Job.Memory != nil && t.fullest > 1 }

// connectHost has the job's messages within a host go through shared memory.
func (t *Team) connectHost() error {
	if !t.wantsMemory() {
		return nil
	}
	j, ranks := t.Job, t.neighboursInJob()
	region, ok, err := t.share(overshm.RegionSize(len(ranks))/len(ranks), 0, nil)
	if !ok {
		return err
	}
	var host *overshm.Transport
	var failure error
	if region != nil {
		if host, failure = overshm.New(j.Memory, region, len(ranks), t.local(t.Me), j.Endpoint.Engine.Wake); failure != nil {
			region.Unmap()
		}
	}
	if ok, err = t.allSucceed(failure); ok {
		if host != nil {
			failure = host.Connect()
		}
		ok, err = t.allSucceed(failure)
	}
	switch {
	case host == nil:
	case ok:
		j.Endpoint.UseSharedMemory(host, ranks)
	default:
		host.Close()
	}
	return err
}

// mapSlots sets the team up to agree in shared memory.
func (t *Team) mapSlots() error {
	if !t.wantsMemory() {
		return nil
	}
	t.slotPayload = shmalgo.SlotPayload(t.fullest)
	each, rest := shmalgo.ControlSize(len(t.neighbours()), t.slotPayload)
	control, ok, err := t.share(each, rest, nil)
	if !ok {
		return err
	}
	t.Shared = true
	if control != nil {
		t.host = shmalgo.NewHost(control, t.neighboursInJob(), t.neighboursDomains(), t.local(t.Me), t.slotPayload, &t.waiter)
	}
	if t.local(t.Me) == 0 && len(t.Hosts) > 1 {
		var leaders []Rank
		for _, host := range t.Hosts {
			leaders = append(leaders, t.Ranks[host[0]])
		}
		t.leaders.Peers = msgalgo.NewPeers(&t.waiter, leaders, t.HostOf[t.Me])
	}
	return nil
}

// mapStages maps the stages, or has all ranks do without them for good.
func (t *Team) mapStages() error {
	var refusal error
	if t.host != nil && t.Job.staged.Add(1) > maxStaged {
		refusal = fmt.Errorf("%d groups of this rank have memory for large payloads already", maxStaged)
	}
	pipeline := 0
	if len(t.Hosts) > 1 {
		pipeline = shmalgo.PipelineSize(len(t.neighbours()))
	}
	region, ok, err := t.share(shmalgo.StagesPerRank, pipeline, refusal)
	t.staging = unstaged
	if ok {
		t.staging = staged
	}
	if region != nil {
		if t.host.UseStages(region); pipeline > 0 {
			t.host.UsePipeline()
		}
	} else if t.host != nil {
		t.Job.staged.Add(-1)
	}
	return err
}

// share maps one region on each host that has several ranks, on all of them or
// on none. It has a part for each rank, whose pages that rank reserves, and then a
// rest, which is the leader's.
func (t *Team) share(each, rest int, failure error) (region *shm.Region, ok bool, err error) {
	defer func() {
		if region != nil {
			region.Unlist()
			if !ok {
				region.Unmap()
				region = nil
			}
		}
	}()
	var address [1]shm.Address
	ranks, me, memory := len(t.neighbours()), t.local(t.Me), t.Job.Memory
	if me == 0 && ranks > 1 && failure == nil {
		region, address[0], failure = memory.CreateSparse(ranks*each + rest)
	}
	if err := t.all.BroadcastWithin(t.neighbours(), elem.Bytes(address[:])); err != nil {
		return region, false, err
	}
	if me > 0 && failure == nil && address[0] != (shm.Address{}) {
		region, failure = memory.Attach(address[0], ranks*each+rest)
	}
	if region != nil {
		failure = memory.Reserve(address[0], me*each, each)
	}
	if region != nil && failure == nil && me == 0 && rest > 0 {
		failure = memory.Reserve(address[0], ranks*each, rest)
	}
	ok, err = t.allSucceed(failure)
	return region, ok, err
}

func (t *Team) allSucceed(failure error) (bool, error) {
	failed := []byte{0}
	if failure != nil {
		failed[0] = 1
		t.Job.warnOfMemory(failure)
	}
	err := t.all.Merge(failed)
	return err == nil && failed[0] == 0, err
}
