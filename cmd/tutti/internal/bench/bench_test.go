package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTablesTakeTheFastestVariantAndPartTheStates(t *testing.T) {
	slowdown := 1.0
	takes := func(seconds float64) Timer { return func(int) (float64, error) { return seconds, nil } }
	drifts := func(seconds float64) Timer { return func(int) (float64, error) { return slowdown * seconds, nil } }
	series := []*Series{{Case: "x", Bytes: 8}, {Case: "x", Bytes: 16}}
	for _, slowdown = range []float64{1, 4} {
		for i, c := range []float64{2e-6, 8e-6} {
			contenders := []Contender{{"tutti", drifts(1e-6)}, {"C a", takes(3 * c)}, {"C a", takes(c)}, {"C b", takes(2 * c)}}
			require.NoError(t, series[i].Race(contenders, drifts(100e-9), 3))
		}
	}
	tables := Tables(series, 200*time.Nanosecond)
	require.Len(t, tables, 2)
	assert.Equal(t, "x, fast state", tables[0].Title)
	assert.InDeltaMapValues(t, map[string]float64{fastestC: 4, "C a": 4, "C b": 8}, tables[0].Means, 1e-9)
	assert.InDeltaMapValues(t, map[string]float64{fastestC: 1, "C a": 1, "C b": 2}, tables[1].Means, 1e-9)
}

func TestVerifyCatchesACallThatDoesNothing(t *testing.T) {
	for _, call := range []string{"allreduce", "broadcast", "allgather", "alltoall", "reducescatter", "iallreduce", "late", "pingpong", "halo", "overlap"} {
		w := workload[int32]{Case: Case{Call: call, Op: "sum"}, rank: 1, size: 2, count: 4, dst: make([]int32, 4), src: make([]int32, 8)}
		assert.ErrorContains(t, w.verify(entry{inPlace: true, loop: func(int) error { return nil }}), "element", call)
	}
}
