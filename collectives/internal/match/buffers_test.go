package match

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestHoldsFindEveryOverlapAndNoOther(t *testing.T) {
	e, memory, random := new(Endpoint), make([]byte, 3000), rand.New(rand.NewPCG(1, 2))
	pick := func() []byte { return memory[random.IntN(2900):][:1+random.IntN(100)/(1+random.IntN(20))] }
	var holds []*hold
	for range 20_000 {
		if holds = append(holds, new(hold)); random.IntN(200) > len(holds) {
			e.hold(holds[len(holds)-1], pick(), random.IntN(2) == 0)
		} else {
			i := random.IntN(len(holds))
			holds[i].release()
			holds = slices.DeleteFunc(holds, func(h *hold) bool { return h.in == nil })
		}
		wanted, writes := pick(), random.IntN(2) == 0
		start, end := span(wanted)
		conflicts := func(h *hold) bool { return h.start < end && start < h.end && (writes || h.in == &e.buffers.written) }
		found := e.buffers.conflict(wanted, writes)
		require.Equal(t, slices.ContainsFunc(holds, conflicts), found != nil)
		require.True(t, found == nil || conflicts(found))
	}
}

func TestOrderedCallHidesNoOther(t *testing.T) {
	e, memory, random := new(Endpoint), make([]byte, 300), rand.New(rand.NewPCG(3, 4))
	var all []*hold
	for range 20_000 {
		group, wanted, writes := time.Month(1+random.IntN(3)), memory[random.IntN(260):][:1+random.IntN(40)], random.IntN(2) == 0
		start, end := span(wanted)
		refused := slices.ContainsFunc(all, func(h *hold) bool {
			return h.owner != group && h.start < end && start < h.end && (writes || h.in == &e.buffers.written)
		})
		written, read := wanted, []byte(nil)
		if !writes {
			written, read = read, written
		}
		holds, err := e.HoldBuffers(group, written, read, func(other fmt.Stringer) bool { return other == group })
		require.Equal(t, refused, err != nil)
		if err == nil {
			all = append(all, cmp.Or(holds[:]...))
		}
		if len(all) > 20 {
			e.ReleaseBuffers(Holds{all[0]})
			all = all[1:]
		}
	}
}

func (h *hold) depth() int {
	if h == nil {
		return 0
	}
	return 1 + max(h.left.depth(), h.right.depth())
}

func TestCostOfAHoldGrowsWithTheLogarithm(t *testing.T) {
	const pending = 100_000
	e, memory := new(Endpoint), make([]byte, pending)
	for i := range memory {
		e.hold(new(hold), memory[i:][:1], true)
		e.hold(new(hold), memory, false)
	}
	require.Less(t, max(e.buffers.written.depth(), e.buffers.read.depth()), 4*bits.Len(pending))
}
