package planner

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

var familySeeds = flag.Uint64("seeds", 1, "instances to generate of each family")

// estimated draws tables of realistic shapes, cuts them at random, and sizes
// the devices so that the shards fill a part of them. A part of the tables is
// cached from DDR.
func estimated(r *rand.Rand, tables, hosts int, fill, cached float64) Problem {
	p := problem(hosts, 8, 0, 0, make([]Table, tables)...)
	var total place.Load
	for i := range p.Tables {
		shape := Table{
			Rows: int64(math.Pow(10, 4+3*r.Float64())), Width: 16 << r.IntN(5), Pooling: math.Ceil(math.Exp(2 + r.NormFloat64())),
		}
		placement, c := OnDevices, cut{sharding: ColumnWise, storage: InHBM}
		c.Count = max(1, int(shape.Rows*shape.Width>>28))
		switch draw := r.Float64(); {
		case draw < 0.005:
			placement, c.sharding, c.Count = Uniform, RowWise, 8*hosts
		case draw < 0.08 || c.Count > 4:
			placement, c.sharding, c.Count = OnOneHost, TableRowWise, 8
		case draw < 0.1:
			placement, c.Count = OnOneHost, 2
		}
		if r.Float64() < cached {
			c.storage, shape.Pooling = Cached, 1
		}
		p.Tables[i].Placement = placement
		c = p.measure(&shape, c)
		for _, shard := range shape.sharded(&c).Shards {
			p.Tables[i].Shards = append(p.Tables[i].Shards, loadOf(shard))
			total = total.Plus(shard)
		}
	}
	// Clip the largest shards, or there may be no plan, or none near the bound.
	most := loadOf(total.Times(0.2 / float64(8*hosts)))
	total = place.Load{}
	for _, t := range p.Tables {
		for i, s := range t.Shards {
			t.Shards[i] = Load{min(s.Cost, most.Cost), min(s.HBM, most.HBM), min(s.DDR, most.DDR)}
			total = total.Plus(t.Shards[i].exact())
		}
	}
	p.Topology.HBM = Bytes(total.HBM / fill / float64(8*hosts))
	p.Topology.DDR = Bytes(total.DDR / fill / float64(8*hosts))
	return p
}

// planted splits the cost and the memory of each device at random among three
// to five tables, so a perfect plan exists and few others fit.
func planted(r *rand.Rand, hosts int, fill float64) Problem {
	var tables []Table
	for range 8 * hosts {
		parts := make([][2]float64, 3+r.IntN(3))
		var whole [2]float64
		for i := range parts {
			parts[i] = [2]float64{0.15 + r.ExpFloat64(), 0.15 + r.ExpFloat64()}
			whole = [2]float64{whole[0] + parts[i][0], whole[1] + parts[i][1]}
		}
		for _, part := range parts {
			tables = append(tables, table(OnDevices, Load{Cost: part[0] / whole[0], HBM: Bytes(part[1] / whole[1] * fill * float64(32*GiB))}))
		}
	}
	r.Shuffle(len(tables), func(i, j int) { tables[i], tables[j] = tables[j], tables[i] })
	return problem(hosts, 8, 32*GiB, 0, tables...)
}

// The search must do as well on instances that it was not tuned on.
func TestGeneratedFamilies(t *testing.T) {
	skipLongSearch(t)
	logRatios, count := 0.0, 0
	for seed := range *familySeeds {
		r := rand.New(rand.NewPCG(seed, 4))
		for i, p := range []Problem{
			estimated(r, 100, 2, 0.5, 0), estimated(r, 1000, 32, 0.5, 0),
			estimated(r, 60, 1, 0.97, 0), estimated(r, 200, 4, 0.99, 0), estimated(r, 2000, 64, 0.98, 0),
			estimated(r, 300, 2, 0.9, 0.5), estimated(r, 800, 8, 0.95, 0.5),
			planted(r, 1, 0.95), planted(r, 2, 0.98), planted(r, 8, 0.99), planted(r, 16, 0.93),
		} {
			plan := solve(t, p)
			ratio := plan.MaxCost / plan.LowerBound
			logRatios, count = logRatios+math.Log(ratio), count+1
			t.Logf("seed %d family %2d: %.4f", seed, i, ratio)
			assert.Less(t, ratio, 1.05, "seed %d family %d", seed, i)
		}
	}
	mean := math.Exp(logRatios / float64(count))
	t.Logf("geometric mean %.4f", mean)
	assert.Less(t, mean, 1.01)
}
