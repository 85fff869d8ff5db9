package planner

import (
	"cmp"
	"math"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// The model is TorchRec's, for pooled and unweighted lookups in training.
const (
	indexBytes   = 8
	passes       = 3     // forward, and a backward pass of twice that
	rowReduction = 2.455 // passes over the output, to sum partial pools
	denseUpdate  = 9.22  // passes over a replica, to apply its gradient
	cachedShare  = 0.2
	managedDelay = 10 // how much slower than its link managed memory is
)

// estimator gives the loads of the shards of one table. Products are wrapped in
// float64() so that no CPU fuses them with an addition.
type estimator struct {
	hosts, perHost           float64
	hbm, ddr, intra, inter   float64 // bytes a millisecond
	element, batch, pooling  float64
	features, statePerWeight float64
	cpus                     bool
}

func (p *Problem) estimator(t *Table) estimator {
	const perMillisecond = float64(GiB) / 1000
	speed := func(given, usual float64) float64 { return float64(cmp.Or(given, usual) * perMillisecond) }
	b := p.Topology.Bandwidth
	e := estimator{
		hosts: float64(p.Topology.Hosts), perHost: float64(p.Topology.DevicesPerHost),
		hbm: speed(b.HBM, 897), ddr: speed(b.DDR, 32), intra: speed(b.IntraHost, 600), inter: speed(b.InterHost, 12.5),
		element: 4, batch: float64(cmp.Or(t.BatchSize, p.BatchSize)), features: float64(cmp.Or(t.Features, 1)),
	}
	e.pooling = cmp.Or(t.Pooling, e.features)
	if e.cpus = p.Topology.cpusOnly(); e.cpus {
		e.ddr = speed(b.DDR, 51)
	}
	switch t.Element {
	case Float64:
		e.element = 8
	case Float16, BFloat16:
		e.element = 2
	case Int8:
		e.element = 1
	}
	switch cmp.Or(t.Optimizer, p.Optimizer) {
	case RowWiseAdagrad:
		e.statePerWeight = 1 / float64(t.Width)
	case Adagrad:
		e.statePerWeight = 1
	case Adam:
		e.statePerWeight = 2
	}
	return e
}

// load estimates a shard of the given rows and columns.
func (e estimator) load(sharding Sharding, storage Storage, sizes [2]int64) place.Load {
	rows, width := float64(sizes[0]), float64(sizes[1])
	samples := e.batch * e.hosts * e.perHost
	lookups := samples * e.pooling
	switch sharding {
	case DataParallel:
		samples, lookups = e.batch, e.batch*e.pooling
	case RowWise:
		lookups = e.batch * e.pooling
	case TableRowWise:
		lookups /= e.perHost
	}
	rowBytes := width * e.element
	traffic := traffic{
		input:   float64(lookups * indexBytes),
		read:    float64(lookups * rowBytes),
		output:  float64(samples * e.features * rowBytes),
		weights: float64(rows * rowBytes),
	}
	load := place.Load{Cost: e.cost(sharding, storage, width, traffic)}
	if rows == 0 {
		return load // an empty shard still takes part in every exchange
	}
	stored := traffic.weights + math.Round(float64(traffic.weights*e.statePerWeight))
	load.HBM = math.Ceil(traffic.input + traffic.output)
	switch {
	case e.cpus:
		load.HBM, load.DDR = 0, load.HBM+stored
	case storage == InHBM:
		load.HBM += stored
	case storage == Cached:
		load.HBM += math.Ceil(float64(stored*cachedShare) + float64(rows*(4+16*cachedShare)))
		fallthrough
	default:
		load.DDR = stored
	}
	return load
}

// traffic is the bytes that a shard handles in a step.
type traffic struct{ input, read, output, weights float64 }

func (e estimator) cost(sharding Sharding, storage Storage, width float64, t traffic) float64 {
	memory, network := e.hbm, e.intra
	switch {
	case e.cpus:
		memory = e.ddr
	case storage == Cached:
		memory = (float64(cachedShare*e.hbm) + float64((1-cachedShare)*e.ddr)) / managedDelay
	case storage == InDDR:
		memory = e.ddr / managedDelay
	}
	if e.hosts > 1 {
		network = e.inter
	}
	lookup := passes * (t.input + t.read + t.output) / memory
	switch sharding {
	case RowWise:
		return lookup + rowReduction*t.output/memory + 2*t.output/network
	case TableRowWise:
		cost := lookup + rowReduction*t.output/memory + 2*t.output/e.intra
		if e.hosts > 1 {
			cost += 2 * t.output / (e.perHost * e.inter)
		}
		return cost
	case DataParallel:
		allReduce := t.weights / (e.inter * e.perHost)
		if e.hosts == 2 {
			allReduce *= 1.5
		} else if e.hosts > 2 {
			allReduce *= 3
		}
		// A dense kernel reaches half the bandwidth of a fused one.
		return float64(2*(lookup+denseUpdate*t.weights/memory)) + float64(allReduce)
	}
	// Narrow rows waste part of each read, and of each block of threads.
	slowdown := 1.0
	if width < 64 {
		slowdown = 1.75
	} else if width < 128 {
		slowdown = 1.15
	}
	read := float64(t.read * max(32/width, 1))
	return passes*slowdown*(t.input+read+t.output)/memory + 2*t.output/network
}
