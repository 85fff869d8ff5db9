package planner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/world"
)

func TestGreedyMatchesTorchRec(t *testing.T) {
	cases := readJSON[[]struct {
		Instance Problem
		Devices  map[string][]world.Rank
	}](t, "testdata/greedy-exact.json")
	require.NotEmpty(t, cases)
	for _, c := range cases {
		assert.Equal(t, c.Devices, solve(t, c.Instance, WithStrategy(Greedy)).Devices, c.Instance.Name)
	}
}

func TestGreedyLacksTorchRecsBugs(t *testing.T) {
	greedy := WithStrategy(Greedy)
	t.Run("ignored DDR", func(t *testing.T) {
		_, err := Solve(t.Context(), problem(1, 2, 10, 10, repeated(Uniform, 2, Load{1, 1, 50})), greedy)
		var infeasible *InfeasibleError
		require.ErrorAs(t, err, &infeasible)
		assert.Equal(t, Memory{DDR: 40}, infeasible.Short)
	})
	t.Run("minimum over pairs", func(t *testing.T) {
		uniform := table(Uniform, Load{1, 2, 0}, Load{1, 1, 8}, Load{1, 0, 0}, Load{1, 0, 0})
		plan := solve(t, problem(2, 2, 10, 10, uniform, repeated(OnOneHost, 2, Load{1, 1, 5})), greedy)
		assert.Equal(t, ranks(2, 3), plan.Devices["t1"])
	})
	t.Run("double booking", func(t *testing.T) {
		p := problem(2, 2, 10, 10, repeated(OnOneHost, 2, Load{3, 1, 0}), repeated(OnOneHost, 2, Load{2, 6, 0}), repeated(OnOneHost, 3, Load{1, 4, 0}))
		assert.Equal(t, ranks(0, 1, 0), solve(t, p, greedy).Devices["t2"])
	})
	t.Run("host capacity is one device's", func(t *testing.T) {
		plan := solve(t, problem(1, 4, 10, 10, repeated(OnOneHost, 2, Load{1, 6, 0}), repeated(OnOneHost, 2, Load{1, 6, 0})), greedy)
		assert.ElementsMatch(t, ranks(0, 1, 2, 3), append(plan.Devices["t0"], plan.Devices["t1"]...))
	})
	t.Run("too few uniform shards", func(t *testing.T) {
		_, err := Solve(t.Context(), problem(1, 4, 10, 10, repeated(Uniform, 3, Load{1, 1, 0})), greedy)
		assert.ErrorContains(t, err, "one shard for each of the 4 devices, not 3")
	})
}

func TestSearchPacksWhatGreedyCannot(t *testing.T) {
	p := problem(1, 2, 6, 0, repeated(OnDevices, 2, Load{1, 3, 0}), repeated(OnDevices, 3, Load{1, 2, 0}))
	_, err := Solve(t.Context(), p, WithStrategy(Greedy))
	assert.Equal(t, &InfeasibleError{Table: "t1", Short: Memory{HBM: 1}, Reason: "the greedy strategy left no room for it"}, err)
	assert.Equal(t, 3.0, solve(t, p).MaxCost)
}
