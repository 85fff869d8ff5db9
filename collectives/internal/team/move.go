package team

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/shm"
	"github.com/tutti-hpc/tutti/collectives/internal/wire"
)

// move is the data phase of an agreed call whose payload did not ride.
func (t *Team) move(c *call.Call) error {
	if !t.Shared || !t.suitsStages(c) {
		return t.moveFlat(c)
	}
	if t.staging == untried {
		if err := t.stage(); err != nil {
			return err
		}
	}
	switch {
	case t.staging != staged:
		return t.moveFlat(c)
	case len(t.Hosts) == 1:
		return t.moveOnHost(c)
	default:
		return t.moveByLeaders(c)
	}
}

func (t *Team) suitsStages(c *call.Call) bool {
	unit := 1
	if c.Kernel != nil {
		unit = c.Type.Size
	}
	if !shm.Fits(t.fullest, unit) || t.needsRankOrder(c) {
		return false
	}
	switch c.Pattern {
	case call.AllReduce, call.Reduce, call.Broadcast, call.AllGather:
		return true
	default:
		// Across hosts, a leader would have to hold all its ranks' blocks.
		return len(t.Hosts) == 1
	}
}

// only returns blocks that are all empty but that of one rank.
func (t *Team) only(rank int, block []byte) *call.Blocks {
	parts := make([][]byte, len(t.Ranks))
	parts[rank] = block
	return &call.Blocks{Parts: parts}
}

func (t *Team) moveFlat(c *call.Call) error {
	root, unit := int(c.Root), c.Type.Size
	switch c.Pattern {
	case call.AllReduce:
		return t.allReduceOver(&t.all, c)
	case call.Reduce:
		return t.reduceOver(&t.all, c, c.Dst.Data, root)
	case call.Broadcast:
		return t.broadcastOver(&t.all, c.Dst.Data, root)
	case call.ReduceScatter:
		return t.all.ReduceScatter(c.Dst.Data, &c.Src, unit, c.Kernel)
	case call.Scan:
		return t.all.Scan(c.Dst.Data, unit, c.Kernel)
	case call.AllGather:
		copy(c.Dst.At(t.Me), c.Src.Data)
		own := make([][]int, len(t.Ranks))
		for i := range own {
			own[i] = []int{i}
		}
		return t.all.AllGather(&c.Dst, own)
	case call.Gather:
		return t.all.AllToAll(&c.Dst, t.only(root, c.Src.Data))
	case call.Scatter:
		return t.all.AllToAll(t.only(root, c.Dst.Data), &c.Src)
	default:
		return t.all.AllToAll(&c.Dst, &c.Src)
	}
}

func (t *Team) moveOnHost(c *call.Call) error {
	root, unit, size := int(c.Root), c.Type.Size, c.BlockSize()
	switch c.Pattern {
	case call.AllReduce:
		return t.host.Reduce(c.Dst.Data, c.Src.Data, unit, c.Kernel)
	case call.Reduce:
		return t.host.ReduceTo(root, c.Dst.Data, c.Src.Data, unit, c.Kernel)
	case call.Broadcast:
		return t.host.Broadcast(c.Dst.Data, c.Src.Data, size, root)
	case call.ReduceScatter:
		return t.host.ReduceScatter(c.Dst.Data, &c.Src, size, unit, c.Kernel)
	case call.Scan:
		return t.host.Scan(c.Dst.Data, unit, c.Kernel)
	case call.AllGather, call.Gather:
		return t.host.Gather(&c.Dst, t.neighbours(), c.Src.Data, size)
	case call.Scatter:
		return t.host.AllToAll(t.only(root, c.Dst.Data), &c.Src, size)
	default:
		return t.host.AllToAll(&c.Dst, &c.Src, size)
	}
}

// moveByLeaders brings each host's data to its leader, has the leaders use the
// transport, and hands the result out again.
func (t *Team) moveByLeaders(c *call.Call) error {
	switch c.Pattern {
	case call.AllReduce:
		return t.allReduceByLeaders(c)
	case call.Reduce:
		return t.reduceByLeaders(c)
	case call.Broadcast:
		return t.broadcastByLeaders(c.Dst.Data, int(c.Root))
	default:
		return t.allGatherByLeaders(c)
	}
}

func (t *Team) leads() bool { return t.leaders.Members != nil }

// reduceToLeader combines the host's src into the leader's dst.
func (t *Team) reduceToLeader(c *call.Call, dst, src []byte) error {
	if t.host == nil {
		copy(dst, src)
		return nil
	}
	return t.host.ReduceTo(0, dst, src, c.Type.Size, c.Kernel)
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
	if err := t.reduceToLeader(c, buf, buf); err != nil {
		return err
	}
	if t.leads() {
		if err := t.allReduceOver(&t.leaders, c); err != nil {
			return err
		}
	}
	return t.handOut(buf, buf, 0)
}

// reduceByLeaders goes by segments: a leader may not use its own buffer.
func (t *Team) reduceByLeaders(c *call.Call) error {
	root := int(c.Root)
	scratch := wire.Borrow(len(c.Src.Data), c.Type.Size)
	defer scratch.Return()
	for _, segment := range call.Segments(c.Src.Data, wire.Segment, c.Type.Size) {
		sum, wanted := scratch.Bytes[:len(segment)], []byte(nil)
		if t.Me == root {
			sum, wanted = segment, segment
		}
		err := t.reduceToLeader(c, sum, segment)
		if err == nil && t.leads() {
			err = t.reduceOver(&t.leaders, c, sum, t.HostOf[root])
		}
		if err == nil && t.HostOf[root] == t.HostOf[t.Me] && t.local(root) != 0 {
			err = t.handOut(wanted, sum, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Team) broadcastByLeaders(buf []byte, root int) error {
	withRoot := t.HostOf[root] == t.HostOf[t.Me]
	if withRoot {
		if err := t.handOut(buf, buf, t.local(root)); err != nil {
			return err
		}
	}
	if t.leads() {
		if err := t.broadcastOver(&t.leaders, buf, t.HostOf[root]); err != nil {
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
	} else if err := t.host.Gather(&c.Dst, t.neighbours(), c.Src.Data, c.BlockSize()); err != nil {
		return err
	}
	if t.leads() {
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
