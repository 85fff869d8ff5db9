package team

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
)

// move is the data phase of an agreed call whose payload was not inline.
func (t *Team) move(c *call.Call) error {
	// Passing c itself to a function of the table would move every call to the heap.
	t.large = *c
	defer func() { t.large = call.Call{} }()

	op := &operations[c.Pattern]
	total, small := t.packedTotal(c)
	packs := op.packed != nil && small
	byStages := op.onHost
	if len(t.Hosts) > 1 {
		byStages = op.byLeaders
	}
	staging := t.Shared && (byStages != nil || packs) && t.fitsStages(c)
	if staging && t.staging == untried {
		if err := t.mapStages(); err != nil {
			return err
		}
	}
	switch staging = staging && t.staging == staged; {
	case packs && (!staging || len(t.Hosts) > 1):
		return t.movePacked(&t.large, total, staging, op.packed)
	case staging:
		return byStages(t, &t.large)
	}
	return op.byMessages(t, &t.large)
}

func (t *Team) fitsStages(c *call.Call) bool {
	unit := 1
	if c.Kernel != nil {
		unit = c.Type.Size
	}
	// Steps go by the longest part, and every rank takes them all. Messages cost only
	// those who have something to move.
	if c.Uneven && c.Pattern == call.AllToAll && t.fullest > shmalgo.MaxFlat && c.BlockSize()*t.fullest > shmalgo.StageSize {
		return false
	}
	return shmalgo.Fits(t.fullest, unit) && !t.needsRankOrder(c)
}

// onlyRoot returns blocks that are all empty but the root's.
func (t *Team) onlyRoot(c *call.Call, block []byte) *call.Blocks {
	parts := make([][]byte, len(t.Ranks))
	parts[c.Root] = block
	return &call.Blocks{Parts: parts}
}

func (t *Team) gatherOnHost(c *call.Call) error {
	return t.host.Gather(&c.Dst, t.neighbours(), c.Src.Data, c.BlockSize())
}

// The algorithms by leaders bring each host's data to its leader, have the leaders
// use the network, and hand the result out again.

// reduceToLeader combines the host's src into the leader's dst.
func (t *Team) reduceToLeader(c *call.Call, dst, src []byte) error {
	if t.host == nil {
		copy(dst, src)
		return nil
	}
	return t.host.ReduceTo(0, dst, src, c.Type.Size, c.Kernel, orderOf(c))
}

// handOut copies src from one rank of the host to the others that pass a dst.
func (t *Team) handOut(dst, src []byte, from int) error {
	if t.host == nil {
		return nil
	}
	return t.host.Broadcast(dst, src, len(src), from)
}

func (t *Team) allReduceByLeaders(c *call.Call) error {
	buf := c.Dst.Data
	if len(buf) > shmalgo.MaxSegment {
		return t.allReduceBySegments(c)
	}
	if err := t.reduceToLeader(c, buf, buf); err != nil {
		return err
	}
	if t.leadsAcrossHosts() {
		if err := t.allReduceAmong(&t.leaders, c, buf); err != nil {
			return err
		}
	}
	return t.handOut(buf, buf, 0)
}

// allReduceBySegments has a host work on one segment while the network has another.
func (t *Team) allReduceBySegments(c *call.Call) error {
	const size = shmalgo.MaxSegment // shorter ones lose more on the network than they overlap
	buf, unit := c.Dst.Data, c.Type.Size
	across := func(segment []byte) error {
		if len(t.Hosts) == 2 { // one exchange, which no hardware shortens, and no barrier
			return t.leaders.AllReduce(segment, unit, c.Kernel)
		}
		return t.allReduceAmong(&t.leaders, c, segment)
	}
	switch {
	case !t.leadsAcrossHosts():
		return t.host.FollowAllReduce(buf, size, unit, c.Kernel, orderOf(c))
	case t.host != nil:
		return t.host.LeadAllReduce(buf, size, unit, c.Kernel, across)
	}
	for _, segment := range call.Segments(buf, size, unit) {
		if err := across(segment); err != nil {
			return err
		}
	}
	return nil
}

// reduceByLeaders goes by segments: a leader may not use its own buffer.
func (t *Team) reduceByLeaders(c *call.Call) error {
	root := int(c.Root)
	return msgalgo.WithScratch(len(c.Src.Data), c.Type.Size, func(scratch []byte) error {
		for _, segment := range call.Segments(c.Src.Data, msgalgo.Segment, c.Type.Size) {
			sum, wanted := scratch[:len(segment)], []byte(nil)
			if t.Me == root {
				sum, wanted = segment, segment
			}
			err := t.reduceToLeader(c, sum, segment)
			if err == nil && t.leadsAcrossHosts() {
				err = t.reduceAmong(&t.leaders, c, sum, t.HostOf[root])
			}
			if err == nil && t.HostOf[root] == t.HostOf[t.Me] && t.local(root) != 0 {
				err = t.handOut(wanted, sum, 0)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Team) broadcastByLeaders(c *call.Call) error {
	buf, root := c.Dst.Data, int(c.Root)
	withRoot := t.HostOf[root] == t.HostOf[t.Me]
	if withRoot {
		if err := t.handOut(buf, buf, t.local(root)); err != nil {
			return err
		}
	}
	if t.leadsAcrossHosts() {
		if err := t.broadcastAmong(&t.leaders, buf, t.HostOf[root]); err != nil {
			return err
		}
	}
	if withRoot {
		return nil
	}
	return t.handOut(buf, buf, 0)
}

func (t *Team) allGatherByLeaders(c *call.Call) error {
	if t.host == nil {
		copy(c.Dst.At(t.Me), c.Src.Data)
	} else if err := t.gatherOnHost(c); err != nil {
		return err
	}
	if t.leadsAcrossHosts() {
		if err := t.leaders.AllGather(&c.Dst, t.Hosts); err != nil {
			return err
		}
	}
	for rank, host := range t.HostOf {
		if host == t.HostOf[t.Me] {
			continue
		}
		if err := t.handOut(c.Dst.At(rank), c.Dst.At(rank), 0); err != nil {
			return err
		}
	}
	return nil
}
