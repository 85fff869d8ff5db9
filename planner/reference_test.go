package planner

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// referenceFile skips the test unless the large instances lie beside the checkout.
func referenceFile(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join("../../shared/cases/planner", name+".json")
	if _, err := os.Stat(path); err != nil {
		t.Skip("the reference instances are absent")
	}
	return path
}

func TestReferenceInstances(t *testing.T) {
	skipLongSearch(t)
	references := readJSON[map[string]struct {
		Greedy    *float64 `json:"torchrec_greedy"`
		Balanced  *float64 `json:"torchrec_memory_balanced"`
		Of2022    *float64 `json:"torchrec_2022"`
		Bound     float64  `json:"lower_bound"`
		BestKnown float64  `json:"best_known"`
	}](t, referenceFile(t, "reference"))
	require.Len(t, references, 30)
	const rounding = 1 + 1e-9
	logRatios := 0.0
	for _, name := range slices.Sorted(maps.Keys(references)) {
		ref, p := references[name], readJSON[Problem](t, referenceFile(t, name))
		plan := solve(t, p)
		for _, theirs := range []*float64{ref.Greedy, ref.Balanced, ref.Of2022} {
			if theirs != nil {
				assert.LessOrEqual(t, plan.MaxCost, *theirs*rounding, name)
			}
		}
		if ref.Of2022 != nil {
			assert.InEpsilon(t, *ref.Of2022, solve(t, p, WithStrategy(Greedy)).MaxCost, 1e-9, name)
		}
		assert.LessOrEqual(t, plan.LowerBound, ref.BestKnown*rounding, name)
		assert.GreaterOrEqual(t, plan.LowerBound*rounding, ref.Bound, name)
		logRatios += math.Log(plan.MaxCost / ref.Bound)
		t.Logf("%-28s %.4f", name, plan.MaxCost/ref.Bound)
	}
	mean := math.Exp(logRatios / float64(len(references)))
	t.Logf("geometric mean %.4f", mean)
	assert.LessOrEqual(t, mean, 1.015)
}

func TestBigInstance(t *testing.T) {
	skipLongSearch(t)
	plan := solve(t, readJSON[Problem](t, referenceFile(t, "big-10000x1024")))
	t.Logf("%.4f", plan.MaxCost/plan.LowerBound)
	assert.LessOrEqual(t, plan.MaxCost/plan.LowerBound, 1.005)
}

func BenchmarkReference(b *testing.B) {
	paths, err := filepath.Glob(filepath.Join(filepath.Dir(referenceFile(b, "reference")), "[bo]*.json"))
	require.NoError(b, err)
	for _, path := range paths {
		b.Run(filepath.Base(path), func(b *testing.B) {
			for b.Loop() {
				file, err := os.Open(path)
				require.NoError(b, err)
				p, err := ReadProblem(file)
				require.NoError(b, err)
				require.NoError(b, file.Close())
				_, err = Solve(b.Context(), p)
				require.NoError(b, err)
			}
		})
	}
}
