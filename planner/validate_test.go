package planner

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The samples are stored formats: every later release must accept them as they are.
const (
	sampleProblem = "testdata/problem-v1.json"
	samplePlan    = "testdata/plan-v1.json"
)

func TestValidateNamesEachBrokenRule(t *testing.T) {
	layout := func(name string, change func(*Layout)) func(*Problem, *Plan) {
		return func(_ *Problem, plan *Plan) {
			l := plan.Layouts[name]
			change(&l)
			plan.Layouts[name] = l
		}
	}
	on := func(name string, devices ...uint32) func(*Problem, *Plan) {
		return func(_ *Problem, plan *Plan) {
			data, _ := json.Marshal(map[string][]uint32{name: devices})
			require.NoError(t, json.Unmarshal(data, &plan.Devices))
		}
	}
	for want, spoil := range map[string]func(*Problem, *Plan){
		`"loose": is missing from the plan`:                        func(_ *Problem, p *Plan) { delete(p.Devices, "loose") },
		`"stranger": is in the plan but not`:                       on("stranger", 0),
		`"loose": has 2 shards, but the plan gives 1`:              on("loose", 0),
		`devices[1]: there is no device 4`:                         on("loose", 0, 4),
		`"everywhere": shard 2 is on device 3 and must be on`:      on("everywhere", 0, 1, 3, 2),
		`"rows": shard 0 is on device 3 and must be on device 2`:   on("rows", 3, 2),
		`"columns": shard 2 is on host 1, but its first shard`:     on("columns", 0, 1, 2),
		`"columns": shard 0 is on host 0, but same_host`:           on("columns", 0, 1, 0),
		`"rows": shard 0 is on host 0, but pin_host`:               on("rows", 0, 1),
		`"pinned": shard 0 is on device 1, but pin_devices`:        on("pinned", 1),
		`"café": shard 0 is on device 1, but same_device`:          on("café", 1),
		`"items": is on devices [0 1], but pin_devices is [1 0]`:   on("items", 0, 1),
		`"users": shard 0 is on device 1 and must be on device 0`:  on("users", 1, 0, 2, 3),
		`overfills the HBM of device 3`:                            func(p *Problem, _ *Plan) { p.Topology.Overrides[0].HBM = new(2 * GiB) },
		`overfills the DDR of device`:                              func(p *Problem, _ *Plan) { p.Topology.Reserve.DDR = p.Topology.DDR },
		`"users": has no layout`:                                   func(_ *Problem, p *Plan) { delete(p.Layouts, "users") },
		`"loose": has a layout`:                                    layout("loose", func(*Layout) {}),
		`"users": may not be data-parallel`:                        layout("users", func(l *Layout) { l.Sharding = DataParallel }),
		`"items": may not be column-wise in storage hbm`:           layout("items", func(l *Layout) { l.Storage = InHBM }),
		`shard 1 at [7 0] of size [250000 64] is not the next row`: layout("users", func(l *Layout) { l.Shards[1].Offsets[0] = 7 }),
		`its shards cover 750000 of its 1000000 rows`:              layout("users", func(l *Layout) { l.Shards = l.Shards[:3] }),
		`shard 0 has 4 columns, fewer than min_width`:              layout("items", func(l *Layout) { l.Shards[0].Sizes[1] = 4 }),
		`shard 0 claims a load`:                                    layout("users", func(l *Layout) { l.Shards[0].HBM-- }),
		`max_cost: the plan claims`:                                func(_ *Problem, p *Plan) { p.MaxCost *= 0.999 },
		`is above the plan's own cost`:                             func(_ *Problem, p *Plan) { p.LowerBound = p.MaxCost * 1.001 },
		`loads[2]: the plan claims`:                                func(_ *Problem, p *Plan) { p.Loads[2].DDR++ },
		`loads: lists 1 devices of 4`:                              func(_ *Problem, p *Plan) { p.Loads = p.Loads[:1] },
		`reads format 1, not 2`:                                    func(_ *Problem, p *Plan) { p.Version = 2 },
	} {
		p, plan := readJSON[Problem](t, sampleProblem), readJSON[Plan](t, samplePlan)
		spoil(&p, &plan)
		_, err := Validate(p, plan)
		assert.ErrorContains(t, err, want)
	}
}

func TestValidateFillsInABarePlan(t *testing.T) {
	bare := readJSON[Plan](t, samplePlan)
	bare.Version, bare.MaxCost, bare.Loads = 0, 0, nil
	bare.Layouts["users"].Shards[0].Load = Load{}
	filled, err := Validate(readJSON[Problem](t, sampleProblem), bare)
	require.NoError(t, err)
	assert.Equal(t, readJSON[Plan](t, samplePlan), filled)
	assert.Zero(t, bare.Layouts["users"].Shards[0].Load, "Validate changed its argument")
}
