package planner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The figures are those of TorchRec's estimators for Criteo tables, to five digits.
func TestEstimatesMatchTorchRec(t *testing.T) {
	for _, c := range []struct {
		hosts       int
		sharding    Sharding
		rows, width int64 // of the shard
		pooling     float64
		cost        float64
		hbm         Bytes
	}{
		{1, TableWise, 17295, 128, 1, 0.15741, 25894400},
		{2, TableWise, 20265, 128, 6, 5.7414, 47075840},
		{2, ColumnWise, 39060, 64, 2, 2.684, 27825152},
		{2, ColumnWise, 40000000, 32, 100, 6.154, 5180817408},
		{2, RowWise, 2500000, 128, 12, 5.2697, 1313947648},
		{1, TableRowWise, 5000000, 128, 100, 0.81053, 2580054016},
		{2, TableRowWise, 5000000, 128, 7, 1.0121, 2594013184},
		{1, DataParallel, 155, 128, 5, 0.081665, 2340352},
		{2, DataParallel, 155, 128, 5, 0.082035, 2340352},
	} {
		p := problem(c.hosts, 8, 0, 0)
		load := loadOf(p.estimator(&Table{Width: 128, Pooling: c.pooling, BatchSize: 4096}).load(c.sharding, InHBM, [2]int64{c.rows, c.width}))
		assert.InEpsilon(t, c.cost, load.Cost, 5e-5, "%+v", c)
		assert.Equal(t, c.hbm, load.HBM, "%+v", c)
	}
}

func TestEachFeatureHasAnOutput(t *testing.T) {
	for _, pooling := range []float64{10, 0} {
		p := problem(2, 4, GiB, 0, Table{Rows: 100_000, Width: 128, Features: 10, Pooling: pooling, BatchSize: 8192, Shardings: []Sharding{TableWise}})
		shard := solve(t, p, brief).Layouts["t0"].Shards[0]
		assert.InDelta(t, 52.1, shard.Cost, 0.05, "TorchRec's estimate")
		assert.Equal(t, Bytes(391_987_200), shard.HBM)
	}
	// But for the weights, a shared table is like a table for each feature.
	p := problem(2, 4, GiB, 0)
	for _, sharding := range shardings[:5] {
		one := p.estimator(&Table{Width: 64, Pooling: 3}).load(sharding, InHBM, [2]int64{10, 64})
		five := p.estimator(&Table{Width: 64, Pooling: 15, Features: 5}).load(sharding, InHBM, [2]int64{10, 64})
		assert.InEpsilon(t, 5*one.Cost, five.Cost, 1e-12, sharding)
		assert.Equal(t, 5*(one.HBM-2560), five.HBM-2560, sharding)
	}
}

func TestClusterOfCPUs(t *testing.T) {
	p, err := ReadProblem(strings.NewReader(`{"topology": {"hosts": 1, "devices_per_host": 1, "hbm": 0, "ddr": "1GiB"}, "batch_size": 512,
		"tables": [{"name": "a", "rows": 1000, "width": 128, "shardings": ["table_wise"], "compute_kernels": ["fused"]}]}`))
	require.NoError(t, err)
	const input, row, gib = 512 * 8, 512, float64(GiB) / 1000
	got := solve(t, p, brief).Loads[0]
	assert.Equal(t, Memory{DDR: 1000*row + input + 512*row}, Memory{got.HBM, got.DDR})
	assert.InEpsilon(t, 3*(input+2*512*row)/(51*gib)+2*512*row/(600*gib), got.Cost, 1e-12)

	p = criteo(2, 4, 0)
	p.Topology.Reserve.HBM = 0
	plan := solve(t, p, WithEffort(0.05))
	assert.Equal(t, DataParallel, plan.Layouts["cat_5"].Sharding)
	assert.Equal(t, InDDR, plan.Layouts["cat_5"].Storage)

	p.Topology.DDR = 8 * GiB
	_, err = Solve(t.Context(), p)
	assert.ErrorContains(t, err, "bytes) of DDR")
	assert.NotContains(t, err.Error(), "HBM")

	p.Tables[0].Storages = []Storage{InHBM}
	_, err = Solve(t.Context(), p)
	assert.ErrorContains(t, err, "a cluster without HBM stores its tables in ddr")
}

func shape(rows, width int64, allowed ...Sharding) Table {
	return Table{Rows: rows, Width: width, Shardings: allowed}
}

func TestMemoryOfAShape(t *testing.T) {
	const buffers = 512*8 + 512*100*4
	for name, c := range map[string]struct {
		table Table
		want  Memory
	}{
		"sgd":              {Table{}, Memory{HBM: 400_000 + buffers}},
		"row-wise adagrad": {Table{Optimizer: RowWiseAdagrad}, Memory{HBM: 404_000 + buffers}},
		"adagrad":          {Table{Optimizer: Adagrad}, Memory{HBM: 800_000 + buffers}},
		"adam":             {Table{Optimizer: Adam}, Memory{HBM: 1_200_000 + buffers}},
		"float16":          {Table{Element: Float16}, Memory{HBM: 200_000 + 512*8 + 512*100*2}},
		"in DDR":           {Table{Storages: []Storage{InDDR}}, Memory{buffers, 400_000}},
		"cached":           {Table{Storages: []Storage{Cached}}, Memory{80_000 + 7200 + buffers, 400_000}},
	} {
		c.table.Rows, c.table.Width, c.table.Shardings = 1000, 100, []Sharding{TableWise}
		load := solve(t, problem(1, 1, GiB, GiB, c.table), brief).Loads[0]
		assert.Equal(t, c.want, Memory{load.HBM, load.DDR}, name)
	}
}

func TestOffsetsAndSizes(t *testing.T) {
	for name, c := range map[string]struct {
		table Table
		want  [][4]int64
	}{
		"table-wise":    {shape(10, 64, TableWise), [][4]int64{{0, 0, 10, 64}}},
		"row-wise":      {shape(10, 8, RowWise), [][4]int64{{0, 0, 3, 8}, {3, 0, 3, 8}, {6, 0, 3, 8}, {9, 0, 1, 8}}},
		"too few rows":  {shape(5, 8, RowWise), [][4]int64{{0, 0, 2, 8}, {2, 0, 2, 8}, {4, 0, 1, 8}, {5, 0, 0, 8}}},
		"table-row":     {shape(5, 8, TableRowWise), [][4]int64{{0, 0, 3, 8}, {3, 0, 2, 8}}},
		"column-wise":   {shape(7, 108, ColumnWise), [][4]int64{{0, 0, 7, 36}, {0, 36, 7, 36}, {0, 72, 7, 36}}},
		"too narrow":    {shape(7, 50, ColumnWise), [][4]int64{{0, 0, 7, 50}}},
		"table-column":  {shape(7, 128, TableColumnWise), [][4]int64{{0, 0, 7, 64}, {0, 64, 7, 64}}},
		"data-parallel": {shape(7, 4, DataParallel), [][4]int64{{0, 0, 7, 4}, {0, 0, 7, 4}, {0, 0, 7, 4}, {0, 0, 7, 4}}},
	} {
		p := problem(2, 2, GiB, 0, c.table)
		var got [][4]int64
		for _, b := range solve(t, p, brief).Layouts["t0"].Shards {
			got = append(got, [4]int64{b.Offsets[0], b.Offsets[1], b.Sizes[0], b.Sizes[1]})
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestCutsSumTheirShards(t *testing.T) {
	p := problem(3, 4, GiB, GiB)
	for rows := range int64(30) {
		table := shape(rows+1, 256)
		cuts, err := p.cuts(&table)
		require.NoError(t, err)
		for _, c := range cuts {
			total := c.Total.Times(0)
			for _, shard := range table.sharded(&c).Shards {
				total = total.Plus(shard)
			}
			assert.True(t, sameLoad(loadOf(total), loadOf(c.Total)), "%d rows, %+v", table.Rows, c)
		}
	}
}

func TestChoiceFollowsTheHardware(t *testing.T) {
	chosen := func(p Problem) Layout { return solve(t, p, WithEffort(0.1)).Layouts["t0"] }
	assert.Equal(t, DataParallel, chosen(problem(2, 4, GiB, 0, shape(10, 128))).Sharding, "a tiny table")
	assert.Equal(t, RowWise, chosen(problem(2, 4, GiB, 0, shape(14<<20, 128))).Sharding, "one that needs every device")
	assert.Equal(t, Cached, chosen(problem(2, 4, GiB, TiB, shape(32<<20, 128))).Storage, "one above all HBM")
	assert.Equal(t, InDDR, chosen(problem(2, 4, GiB, TiB, shape(1<<30, 128))).Storage, "one whose cache is above it")

	p := problem(2, 4, GiB, 0, shape(1<<20, 16))
	assert.Equal(t, TableRowWise, chosen(p).Sharding, "a slow network")
	p.Topology.Bandwidth.InterHost = 600
	p.Tables[0].Pooling = 50
	assert.Equal(t, RowWise, chosen(p).Sharding, "a fast one")
}

// manyShapes has far too many choices to try them all.
func manyShapes(hbm, ddr Bytes) Problem {
	var tables []Table
	for i := range int64(40) {
		tables = append(tables, Table{Rows: 10 + i*i*i*i*4, Width: 32 << (i % 3), Pooling: float64(1 + i*7%23)})
	}
	return problem(2, 4, hbm, ddr, tables...)
}

func TestFreeChoiceBeatsAnyOneSharding(t *testing.T) {
	free := solve(t, manyShapes(5*GiB, 0), WithEffort(0.2))
	assert.Less(t, free.MaxCost/free.LowerBound, 1.03)
	assert.LessOrEqual(t, free.MaxCost, solve(t, manyShapes(5*GiB, 0), WithStrategy(Greedy)).MaxCost)
	for _, only := range []Sharding{RowWise, ColumnWise, TableRowWise} {
		p := manyShapes(5*GiB, 0)
		for i := range p.Tables {
			p.Tables[i].Shardings = []Sharding{only}
		}
		assert.Less(t, free.MaxCost, solve(t, p, WithEffort(0.05)).MaxCost, only)
	}
}

func TestOnlyWhatMustSpillsToDDR(t *testing.T) {
	var tables []Table
	for range 10 {
		tables = append(tables, shape(2<<20, 128)) // 1 GiB
	}
	spilled := 0
	for _, layout := range solve(t, problem(1, 2, 4*GiB+400*MiB, TiB, tables...), WithEffort(0.1)).Layouts {
		if layout.Storage != InHBM {
			spilled++
		}
	}
	assert.Equal(t, 2, spilled)
}

func TestConstraintsHoldAmongManyShapes(t *testing.T) {
	p := manyShapes(8*GiB, 0)
	p.Topology.Overrides = []Override{{Devices: ranks(1), HBM: new(2 * GiB)}}
	p.Topology.Reserve.HBM = GiB
	p.Tables[20].PinDevices = ranks(6)
	p.Tables[23].PinDevices = ranks(7, 0)
	p.Tables[30].PinHost = new(1)
	p.Tables[1].SameHost, p.Tables[30].SameHost = "tower", "tower"
	p.Tables[2].SameDevice, p.Tables[25].SameDevice = "pair", "pair"
	for _, strategy := range []Strategy{Search, Greedy} {
		plan := solve(t, p, WithStrategy(strategy), WithEffort(0.05))
		assert.Subset(t, ranks(6), plan.Devices["t20"])
		assert.Equal(t, ranks(7, 0), plan.Devices["t23"])
		assert.Subset(t, ranks(4, 5, 6, 7), append(plan.Devices["t1"], plan.Devices["t30"]...))
		assert.Subset(t, plan.Devices["t2"][:1], append(plan.Devices["t2"], plan.Devices["t25"]...))
		assert.LessOrEqual(t, plan.Loads[1].HBM, GiB)
	}
}
