package team

import (
	"slices"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/msgalgo"
	"github.com/tutti-hpc/tutti/collectives/internal/shmalgo"
)

// Small blocks that are not inline are packed host by host, whatever the order of
// the ranks. So a host is one message, and a call takes about log(hosts) rounds.
const (
	MaxPackedBlock = 256       // blocks up to this are packed in a team of any size
	MaxPacked      = 256 << 10 // and larger ones, up to this for all together
)

// A packing is the buffer of one such call.
type packing struct {
	among *peers
	hosts [][]int       // the ranks that each of those stands for
	home  int           // this rank's entry of hosts
	host  *shmalgo.Host // nil if this rank stands for itself alone

	buf    []byte
	blocks call.Blocks // in buf, by rank
	bounds []int       // in buf, by host from home on
}

// roomFor is the room for a rank's block. Only in AllGather do all ranks know
// the lengths of uneven blocks.
func roomFor(c *call.Call, rank int) int {
	if c.Uneven && c.Pattern == call.AllGather {
		return len(c.Dst.At(rank))
	}
	return c.BlockSize()
}

// packedTotal returns the size of all blocks, and whether they are small enough.
func (t *Team) packedTotal(c *call.Call) (total int, small bool) {
	total = len(t.Ranks) * c.BlockSize()
	if c.Uneven {
		total = 0
		for rank := range t.Ranks {
			total += roomFor(c, rank)
		}
	}
	return total, total <= max(MaxPacked, len(t.Ranks)*MaxPackedBlock)
}

// movePacked runs an algorithm among the leaders, or without stages among all ranks.
func (t *Team) movePacked(c *call.Call, total int, byLeaders bool, algorithm func(*Team, *call.Call, *packing) error) error {
	p := &t.packing
	if byLeaders {
		p.among, p.hosts, p.home, p.host = &t.leaders, t.Hosts, t.HostOf[t.Me], t.host
	} else {
		p.among, p.hosts, p.home, p.host = &t.all, t.singles(), t.Me, nil
	}
	if !p.leads() && c.Pattern != call.AllGather && t.Me != int(c.Root) {
		return algorithm(t, c, p) // it only has its own block to give or take
	}
	defer p.release()
	return msgalgo.WithBuffer(total, func(buf []byte) error {
		p.layOut(c, buf, len(t.Ranks))
		return algorithm(t, c, p)
	})
}

func (p *packing) leads() bool { return p.among.Peers != nil }

func (p *packing) layOut(c *call.Call, buf []byte, ranks int) {
	p.buf, p.bounds = buf, append(p.bounds[:0], 0)
	p.blocks.Parts = slices.Grow(p.blocks.Parts[:0], ranks)[:ranks]
	offset := 0
	for i := range p.hosts {
		for _, rank := range p.hosts[(p.home+i)%len(p.hosts)] {
			p.blocks.Parts[rank] = buf[offset:][:roomFor(c, rank)]
			offset += roomFor(c, rank)
		}
		p.bounds = append(p.bounds, offset)
	}
}

func (p *packing) release() {
	clear(p.blocks.Parts)
	p.buf = nil
}

// hostOf returns a rank's entry of hosts.
func (p *packing) hostOf(t *Team, rank int) int {
	if p.among == &t.all {
		return rank
	}
	return t.HostOf[rank]
}

// gatherHome brings the blocks of this host to its leader.
func (p *packing) gatherHome(t *Team, c *call.Call) error {
	if p.host == nil {
		copy(p.blocks.At(t.Me), c.Src.Data)
		return nil
	}
	var dst call.Blocks
	if p.leads() {
		dst = p.blocks
	}
	return p.host.Gather(&dst, t.neighbours(), c.Src.Data, c.BlockSize())
}

// pass copies the buffer from one rank of the host to those that want it.
func (p *packing) pass(t *Team, c *call.Call, from int, wanted bool) error {
	var dst []byte
	if wanted {
		dst = p.buf
	}
	total, _ := t.packedTotal(c)
	return p.host.Broadcast(dst, p.buf, total, t.local(from))
}

// followsAsRoot reports whether the root is on this host, and does not lead it.
func (p *packing) followsAsRoot(t *Team, root int) bool {
	return p.hostOf(t, root) == p.home && p.hosts[p.home][0] != root
}

func (p *packing) unpack(dst *call.Blocks) {
	for rank, block := range p.blocks.Parts {
		copy(dst.At(rank), block)
	}
}

func (t *Team) allGatherPacked(c *call.Call, p *packing) error {
	err := p.gatherHome(t, c)
	if err == nil && p.leads() {
		err = p.among.AllGatherPacked(p.buf, p.bounds)
	}
	if err == nil && p.host != nil {
		err = p.pass(t, c, t.neighbours()[0], true)
	}
	if err == nil {
		p.unpack(&c.Dst)
	}
	return err
}

func (t *Team) gatherPacked(c *call.Call, p *packing) error {
	root := int(c.Root)
	err := p.gatherHome(t, c)
	if err == nil && p.leads() {
		err = p.among.GatherPacked(p.buf, p.bounds, p.hostOf(t, root))
	}
	if err == nil && p.followsAsRoot(t, root) {
		err = p.pass(t, c, t.neighbours()[0], t.Me == root)
	}
	if err == nil && t.Me == root {
		p.unpack(&c.Dst)
	}
	return err
}

func (t *Team) scatterPacked(c *call.Call, p *packing) (err error) {
	root := int(c.Root)
	if t.Me == root {
		for rank, block := range p.blocks.Parts {
			copy(block, c.Src.At(rank))
		}
	}
	if p.followsAsRoot(t, root) {
		err = p.pass(t, c, root, p.leads())
	}
	if err == nil && p.leads() {
		err = p.among.ScatterPacked(p.buf, p.bounds, p.hostOf(t, root))
	}
	switch {
	case err != nil:
		return err
	case p.host == nil:
		copy(c.Dst.Data, p.blocks.At(t.Me))
		return nil
	}
	return p.host.Scatter(c.Dst.Data, &p.blocks, t.neighbours(), c.BlockSize(), 0)
}

// packsAllToAll reports whether blocks from each rank to each are worth forwarding.
func (t *Team) packsAllToAll(c *call.Call) bool {
	const maxDirect = 4 // with more ranks, it saves rounds
	return c.BlockSize() <= MaxPackedBlock && len(t.Ranks) > maxDirect
}

func (t *Team) allToAllByMessages(c *call.Call) error {
	if t.packsAllToAll(c) {
		return t.all.AllToAllPacked(&c.Dst, &c.Src, c.BlockSize())
	}
	return t.all.AllToAll(&c.Dst, &c.Src)
}

func (t *Team) reduceScatterByMessages(c *call.Call) error {
	if t.packsAllToAll(c) {
		return t.all.ReduceScatterPacked(c.Dst.Data, &c.Src, c.Kernel)
	}
	return t.all.ReduceScatter(c.Dst.Data, &c.Src, c.Type.Size, c.Kernel)
}
