package refine

import (
	"math"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// How many places, drawn at random, a table is offered in a large cluster.
const (
	sampledDevices = 12
	sampledHosts   = 3
)

// Overlooking a cut now and then lets the second best win, which another table
// may need it to.
const skipOneIn = 6

// inserter finds the best layout for a table that has been taken out.
type inserter struct {
	*state
	meter    *place.Meter
	random   place.Random
	keepCuts bool
	vacated  []int // devices that the tables taken out have left

	// The table in hand, its best layout so far, and what that adds to the objective.
	table int
	best  Layout
	least float64

	trial          Layout
	devices, hosts []int // on offer
}

// insert puts a table in the layout that adds least to the objective, if that
// is below ceiling, and returns what it adds.
func (in *inserter) insert(t int, ceiling float64) (added float64, ok bool) {
	in.table, in.least = t, ceiling
	in.offerPlaces()
	cuts, present := in.Tables[t].Cuts, in.layouts[t].Cut
	for n := range cuts {
		k := present + n // the present cut is the likeliest to rule out the others
		if k >= len(cuts) {
			k -= len(cuts)
		}
		cut := cuts[k]
		hopeless := cut.Peak.Cost > in.limit[0].Cost*(1+1e-9) || float64(cut.Total.Cost*in.price) >= in.least
		skip := !math.IsInf(ceiling, 1) && (hopeless || len(cuts) > 1 && in.random.Below(skipOneIn) == 0)
		if !skip && cut.Count-in.fewest[t] <= in.spare {
			in.trial.Cut = k
			in.tryCut(cut)
		}
		if in.keepCuts {
			break
		}
	}
	in.meter.Spend(int64(40 + 3*len(cuts) + len(in.devices)))
	if in.least == ceiling {
		return 0, false
	}
	in.layouts[t].set(in.best)
	in.put(t)
	return in.least, true
}

// offerPlaces lists the devices and hosts to try: all of a small cluster, or
// else those that hold the table's data or have just been left, and a sample.
func (in *inserter) offerPlaces() {
	in.devices = in.offer(in.devices[:0], 1, sampledDevices)
	in.hosts = in.offer(in.hosts[:0], in.PerHost, sampledHosts)
	if host := in.ties[in.table].host.fixed(); host != none {
		in.hosts = append(in.hosts[:0], host)
	}
}

// offer appends places of the given number of devices each.
func (in *inserter) offer(places []int, size, sample int) []int {
	count := len(in.held) / size
	if count <= 3*sample {
		for i := range count {
			places = append(places, i)
		}
		return places
	}
	for _, near := range [...][]int{in.Tables[in.table].Homes, in.vacated} {
		for i := range min(len(near), sampledDevices) {
			if len(near) > sampledDevices {
				i = in.random.Below(len(near))
			}
			if at := near[i] / size; len(places) == 0 || places[len(places)-1] != at {
				places = append(places, at)
			}
		}
	}
	for range sample {
		places = append(places, in.random.Below(count))
	}
	return places
}

func (in *inserter) tryCut(cut *Cut) {
	pins, tie := in.Tables[in.table].PinDevices, in.ties[in.table]
	switch {
	case cut.Rule == place.EveryDevice:
		in.tryFixed(cut, func(i int) int { return i })
	case len(pins) > 0:
		in.tryFixed(cut, func(i int) int { return pins[i%len(pins)] })
	case tie.device.fixed() != none:
		in.tryFixed(cut, func(int) int { return tie.device.at })
	case cut.Rule == place.Anywhere && tie.host == nil:
		in.tryAmong(cut, len(in.devices), func(i int) int { return in.devices[i] })
	default:
		for _, host := range in.hosts {
			in.tryHost(cut, host*in.PerHost)
		}
	}
}

func (in *inserter) tryHost(cut *Cut, first int) {
	local := func(i int) int { return first + i }
	switch {
	case cut.Rule == place.AcrossHost:
		in.tryFixed(cut, local)
	case in.ties[in.table].device != nil:
		for i := range in.PerHost {
			in.tryFixed(cut, func(int) int { return first + i })
		}
	default:
		in.tryAmong(cut, in.PerHost, local)
	}
}

// tryFixed weighs a cut with each shard on a given device.
func (in *inserter) tryFixed(cut *Cut, device func(shard int) int) {
	in.trial.Devices = in.trial.Devices[:0]
	total := 0.0
	for i := 0; i < cut.Count && total < in.least; i++ {
		d, load := device(i), in.load(cut, i)
		total += in.rise(i, d, load)
		in.land(d, load)
	}
	in.conclude(cut, total, 1)
}

// tryAmong weighs a cut with each shard in turn on the best of some devices.
func (in *inserter) tryAmong(cut *Cut, count int, device func(n int) int) {
	in.trial.Devices = in.trial.Devices[:0]
	total := 0.0
	for i := 0; i < cut.Count && total < in.least; i++ {
		load, best, least := in.load(cut, i), device(0), math.Inf(1)
		for n := range count {
			d := device(n)
			if rise := in.rise(i, d, load); rise < least {
				best, least = d, rise
			}
		}
		// A sample of many homes may lack this shard's own.
		if homes := in.Tables[in.table].Homes; len(homes) == cut.Count && len(homes) > sampledDevices && in.mayLand(cut, homes[i], best) {
			if rise := in.rise(i, homes[i], load); rise < least {
				best, least = homes[i], rise
			}
		}
		total += least
		in.land(best, load)
	}
	in.conclude(cut, total, count)
}

// mayLand reports whether a shard that may go to one device may go to another.
func (in *inserter) mayLand(cut *Cut, d, allowed int) bool {
	return cut.Rule == place.Anywhere && in.ties[in.table].host == nil || d/in.PerHost == allowed/in.PerHost
}

// rise returns what a shard of the trial adds to the objective on a device.
func (in *inserter) rise(shard, d int, load place.Load) float64 {
	held := in.held[d]
	return in.value(d, held, load) + in.penalty(d, held, load) + in.fee(in.table, in.trial.Cut, shard, d)
}

func (in *inserter) land(d int, load place.Load) {
	in.held[d] = in.held[d].Plus(load)
	in.trial.Devices = append(in.trial.Devices, d)
}

// conclude takes the trial off the devices, and keeps it if it is the best.
func (in *inserter) conclude(cut *Cut, total float64, devicesWeighed int) {
	for i, d := range in.trial.Devices {
		in.held[d] = in.held[d].Minus(in.load(cut, i))
	}
	if in.fees != nil {
		devicesWeighed *= 2
	}
	in.meter.Spend(int64(8 + len(in.trial.Devices)*(5+4*devicesWeighed)))
	if total < in.least {
		in.least = total
		in.best, in.trial.Devices = in.trial, in.best.Devices
	}
}
