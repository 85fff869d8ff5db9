package planner

import (
	"iter"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// usage is what a choice of cuts takes from the cluster as a whole, or a price
// on each part of that.
type usage struct {
	place.Load
	shards float64
}

func (u usage) plus(k *cut, sign float64) usage {
	return usage{u.Plus(k.Total.Times(sign)), u.shards + float64(sign*float64(k.Count))}
}

func (u usage) within(limit usage) bool { return u.FitsIn(limit.Load) && u.shards <= limit.shards }

// limited returns the parts of u that have a limit.
func (u *usage) limited() [3]*float64 { return [3]*float64{&u.HBM, &u.DDR, &u.shards} }

func (c *chooser) usage(choice []int) (used usage) {
	for i, k := range choice {
		used = used.plus(&c.cuts[i][k], 1)
	}
	return used
}

// proposals yields choices of cuts that differ in how fine their shards are and
// how much memory they leave free, then one for each sharding.
func (c *chooser) proposals() iter.Seq[[]int] {
	devices := float64(len(c.cluster.Capacity))
	never := float64(1e6 * devices * max(c.bound, 1e-9))
	// A shard above a part of the bound, or of a device, is hard to place well.
	coarseness := func(cost, memory float64) func(*cut) float64 {
		return func(k *cut) float64 {
			score := k.Total.Cost
			if k.Rule != place.EveryDevice {
				score += float64(devices * max(k.Peak.Cost-float64(cost*c.bound), 0))
				if !k.Peak.FitsIn(c.roomiest.Times(memory)) {
					score += float64(memory * c.bound)
				}
			}
			return score
		}
	}
	return func(yield func([]int) bool) {
		var seen [][]int
		offer := func(score func(*cut) float64, fill float64) bool {
			choice, _ := c.cheapest(score, fill)
			if slices.ContainsFunc(seen, func(s []int) bool { return slices.Equal(s, choice) }) {
				return c.meter.Err() == nil
			}
			seen = append(seen, choice)
			return yield(choice)
		}
		for _, grain := range []struct{ cost, memory, fill float64 }{
			{1, 1, 0.99}, {1, 0.5, 0.97}, {0.7, 0.5, 0.99}, {0.5, 0.25, 0.97}, {1.3, 1, 0.9}, {0.25, 0.25, 0.9}, {1, 0.25, 0.7},
		} {
			if !offer(coarseness(grain.cost, grain.memory), grain.fill) {
				return
			}
		}
		// The finest cuts pack best, whatever they cost.
		if !offer(func(k *cut) float64 { return float64(k.Peak.Bytes() / max(c.roomiest.Bytes(), 1) * c.bound) }, 1) {
			return
		}
		for _, sharding := range shardings {
			favoured := func(k *cut) float64 {
				if k.sharding == sharding {
					return k.Total.Cost
				}
				return k.Total.Cost + never
			}
			if !offer(favoured, 1) {
				return
			}
		}
	}
}

// cheapest picks the cuts of least score that together fill no more than a part
// of the cluster's memory, by raising the price of whatever runs out.
func (c *chooser) cheapest(score func(*cut) float64, fill float64) (choice []int, price usage) {
	limit := usage{c.capacity.Times(fill), MaxShards}
	scores := make([][]float64, len(c.cuts))
	for i, cuts := range c.cuts {
		scores[i] = make([]float64, len(cuts))
		for k := range cuts {
			scores[i][k] = score(&cuts[k])
		}
	}
	choice = make([]int, len(c.cuts))
	var used usage
	buy := func() {
		for i, cuts := range c.cuts {
			if !c.meter.Spend(int64(len(cuts))) {
				break
			}
			least := math.Inf(1)
			for k := range cuts {
				if paid := scores[i][k] + cuts[k].Total.Dot(price.Load) + float64(price.shards*float64(cuts[k].Count)); paid < least {
					choice[i], least = k, paid
				}
			}
		}
		used = c.usage(choice)
	}
	buy()
	worth := max(used.Cost, 1e-9)
	for round := range 6 { // each part twice, since one price moves the use of another
		part := round % 3
		paid, taken, most := price.limited()[part], used.limited()[part], *limit.limited()[part]
		if *taken <= most {
			continue
		}
		low, high := worth/max(most, 1)/(1<<24), worth/max(most, 1)*(1<<24)
		for range 12 {
			*paid = math.Sqrt(low * high)
			if buy(); *taken <= most {
				high = *paid
			} else {
				low = *paid
			}
		}
		*paid = high
		buy()
	}
	// Like tables react to a price all at once. Hand back what need not have gone.
	for i, cuts := range c.cuts {
		for k := range cuts {
			if with := used.plus(&cuts[choice[i]], -1).plus(&cuts[k], 1); scores[i][k] < scores[i][choice[i]] && with.within(limit) {
				choice[i], used = k, with
			}
		}
	}
	return choice, price
}
