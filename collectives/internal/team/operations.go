package team

import (
	"fmt"

	"github.com/tutti-hpc/tutti/collectives/internal/call"
)

// An operation is all that differs between the patterns.
type operation struct {
	rooted     bool
	rootOnly   bool // only the root gets a result
	scatters   bool // a rank's input has a block for each rank
	inlineKind inlineKind

	// The algorithms for a payload that is not inline. Without byLeaders, ranks on
	// several hosts use messages: a leader would have to hold all its host's blocks.
	onHost, byLeaders, byMessages func(t *Team, c *call.Call) error

	// packed takes the place of the last two for small blocks.
	packed func(t *Team, c *call.Call, p *packing) error
}

var operations = [call.Patterns]operation{
	call.AllReduce: {
		inlineKind: folded,
		onHost: func(t *Team, c *call.Call) error {
			return t.host.Reduce(c.Dst.Data, c.Src.Data, c.Type.Size, c.Kernel, orderOf(c))
		},
		byLeaders:  (*Team).allReduceByLeaders,
		byMessages: func(t *Team, c *call.Call) error { return t.allReduceAmong(&t.all, c, c.Dst.Data) },
	},
	call.Reduce: {
		rooted: true, rootOnly: true, inlineKind: folded,
		onHost: func(t *Team, c *call.Call) error {
			return t.host.ReduceTo(int(c.Root), c.Dst.Data, c.Src.Data, c.Type.Size, c.Kernel, orderOf(c))
		},
		byLeaders:  (*Team).reduceByLeaders,
		byMessages: func(t *Team, c *call.Call) error { return t.reduceAmong(&t.all, c, c.Dst.Data, int(c.Root)) },
	},
	call.Broadcast: {
		rooted: true, inlineKind: fromRoot,
		onHost: func(t *Team, c *call.Call) error {
			return t.host.Broadcast(c.Dst.Data, c.Src.Data, c.BlockSize(), int(c.Root))
		},
		byLeaders:  (*Team).broadcastByLeaders,
		byMessages: func(t *Team, c *call.Call) error { return t.broadcastAmong(&t.all, c.Dst.Data, int(c.Root)) },
	},
	call.ReduceScatter: {
		scatters: true, inlineKind: folded,
		onHost: func(t *Team, c *call.Call) error {
			return t.host.ReduceScatter(c.Dst.Data, &c.Src, c.BlockSize(), c.Type.Size, c.Kernel, orderOf(c))
		},
		byMessages: (*Team).reduceScatterByMessages,
	},
	call.Scan: {
		inlineKind: collected,
		onHost:     func(t *Team, c *call.Call) error { return t.host.Scan(c.Dst.Data, c.Type.Size, c.Kernel) },
		byMessages: func(t *Team, c *call.Call) error { return t.all.Scan(c.Dst.Data, c.Type.Size, c.Kernel) },
	},
	call.AllGather: {
		inlineKind: collected,
		onHost:     (*Team).gatherOnHost,
		packed:     (*Team).allGatherPacked,
		byLeaders:  (*Team).allGatherByLeaders,
		byMessages: func(t *Team, c *call.Call) error {
			copy(c.Dst.At(t.Me), c.Src.Data)
			return t.all.AllGather(&c.Dst, t.singles())
		},
	},
	call.Gather: {
		rooted: true, rootOnly: true, inlineKind: collected,
		onHost:     (*Team).gatherOnHost,
		packed:     (*Team).gatherPacked,
		byMessages: func(t *Team, c *call.Call) error { return t.all.AllToAll(&c.Dst, t.onlyRoot(c, c.Src.Data)) },
	},
	call.Scatter: {
		rooted: true, scatters: true, inlineKind: fromRoot,
		onHost: func(t *Team, c *call.Call) error {
			return t.host.Scatter(c.Dst.Data, &c.Src, t.neighbours(), c.BlockSize(), int(c.Root))
		},
		packed:     (*Team).scatterPacked,
		byMessages: func(t *Team, c *call.Call) error { return t.all.AllToAll(t.onlyRoot(c, c.Dst.Data), &c.Src) },
	},
	call.AllToAll: {
		scatters: true, inlineKind: collected,
		onHost:     func(t *Team, c *call.Call) error { return t.host.AllToAll(&c.Dst, &c.Src, c.BlockSize()) },
		byMessages: (*Team).allToAllByMessages,
	},
	call.Barrier: {},
}

// describe says what a rank passed.
func describe(c *call.Call) string {
	s := c.Name.String()
	switch {
	case c.Of != nil:
		s += " of " + c.Of.Name
	case c.Claim != "":
		s += " " + c.Claim
	case c.Pattern != call.Barrier:
		s += fmt.Sprintf(" of %d %s", c.Count, c.Type.Name)
	}
	if c.Op != 0 {
		s += fmt.Sprintf(" by %v", c.Op)
	}
	if operations[c.Pattern].rooted || c.Name == call.NameGatherV || c.Name == call.NameGatherValues {
		s += fmt.Sprintf(" with root %d", c.Root)
	}
	if c.Invalid != nil {
		s += fmt.Sprintf(", which failed: %v", c.Invalid)
	}
	return s
}
