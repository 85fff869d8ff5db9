package shmalgo

import (
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/tutti-hpc/tutti/collectives/internal/kernel"
	"github.com/tutti-hpc/tutti/internal/elem"
)

func TestFollowersWorkWhileTheLeaderHasTheNetwork(t *testing.T) {
	const ranks, segments, each = 4, 5, 1000
	synctest.Test(t, func(t *testing.T) {
		hosts, sum := newHosts(t, ranks, 0), kernel.For(reflect.Int, kernel.Sum)
		for _, h := range hosts {
			h.UsePipeline()
		}
		var all sync.WaitGroup
		for _, h := range hosts {
			all.Go(func() {
				var buf, want []int
				for i := range segments {
					buf = append(buf, slices.Repeat([]int{i + h.me}, each)...)
					want = append(want, slices.Repeat([]int{-(ranks*i + 6)}, each)...)
				}
				if h.me > 0 {
					assert.NoError(t, h.FollowAllReduce(elem.Bytes(buf), 8*each, 8, sum, AnyOrder))
				} else {
					assert.NoError(t, h.LeadAllReduce(elem.Bytes(buf), 8*each, 8, sum, func(segment []byte) error {
						synctest.Wait()
						assert.Equal(t, min(h.segments+1, segments), h.counters(1).segments.Load(), "segments that are ready")
						for i, v := range elem.As[int](segment) {
							elem.As[int](segment)[i] = -v
						}
						return nil
					}))
				}
				assert.Equal(t, want, buf)
			})
		}
		all.Wait()
	})
}
