package planner

import (
	"cmp"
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
	return usage{u.Plus(k.total.Times(sign)), u.shards + float64(sign*float64(k.count))}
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
			score := k.total.Cost
			if k.rule != place.EveryDevice {
				score += float64(devices * max(k.peak.Cost-float64(cost*c.bound), 0))
				if !k.peak.FitsIn(c.roomiest.Times(memory)) {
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
		if !offer(func(k *cut) float64 { return float64(k.peak.Bytes() / max(c.roomiest.Bytes(), 1) * c.bound) }, 1) {
			return
		}
		for _, sharding := range shardings {
			favoured := func(k *cut) float64 {
				if k.sharding == sharding {
					return k.total.Cost
				}
				return k.total.Cost + never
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
				if paid := scores[i][k] + cuts[k].total.Dot(price.Load) + float64(price.shards*float64(cuts[k].count)); paid < least {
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

// boundAllChoices sets a bound that holds whatever cuts are chosen, or proves
// that none fit.
func (c *chooser) boundAllChoices() error {
	var settled []place.Table // those with one cut
	var index []int
	shards := 0
	for i, cuts := range c.cuts {
		if shards += slices.MinFunc(cuts, func(a, b cut) int { return a.count - b.count }).count; shards > MaxShards {
			return errTooManyShards
		}
		if len(cuts) == 1 {
			settled, index = append(settled, c.sharded(&c.Tables[i], &cuts[0])), append(index, i)
		}
	}
	model, err := place.NewModel(c.cluster, settled)
	if err != nil {
		return err
	}
	if short := c.leastMemoryShortage(); short != nil {
		return c.infeasible(short, true)
	}
	if short := model.Disprove(); short != nil {
		short.Table = index[short.Table]
		return c.infeasible(short, true)
	}
	c.bound = max(model.LowerBound(), c.pricedBound(place.Load{}))
	_, price := c.cheapest(func(k *cut) float64 {
		return k.total.Cost + float64(float64(len(c.cluster.Capacity))*max(k.peak.Cost-c.bound, 0))
	}, 1)
	if price.Bytes() > 0 {
		c.bound = max(c.bound, c.pricedBound(price.Load))
	}
	return nil
}

// leastMemoryShortage compares the cluster with the least that the tables can take.
func (c *chooser) leastMemoryShortage() *place.Shortage {
	for _, kind := range []place.Load{{HBM: 1}, {DDR: 1}, {HBM: 1, DDR: 1}} {
		var need, most float64
		largest := 0
		for i, cuts := range c.cuts {
			least := slices.MinFunc(cuts, func(a, b cut) int { return cmp.Compare(a.total.Dot(kind), b.total.Dot(kind)) }).total.Dot(kind)
			if need += least; least > most {
				largest, most = i, least
			}
		}
		if short := need - c.capacity.Dot(kind); short > 0 {
			if kind.HBM > 0 {
				kind.DDR = 0 // where either would do, name HBM
			}
			reason := "it is the largest of tables that exceed the memory of all devices however they are sharded"
			return &place.Shortage{Table: largest, Short: kind.Times(short), Reason: reason}
		}
	}
	return nil
}

// pricedBound returns the highest cost that it can rule out. In a plan of cost
// T, no shard is dearer than T and all cost at most T a device. That still holds
// when memory is charged at any price and the whole capacity refunded.
func (c *chooser) pricedBound(price place.Load) float64 {
	devices := float64(len(c.cluster.Capacity))
	refund := float64(c.capacity.Dot(price) * (1 + 1e-9)) // generous, for rounding
	possible := func(highest float64) bool {
		total := 0.0
		for _, cuts := range c.cuts {
			least := math.Inf(1)
			for k := range cuts {
				if cuts[k].peak.Cost <= highest {
					least = min(least, cuts[k].total.Cost+cuts[k].total.Dot(price))
				}
			}
			if total += least; !c.meter.Spend(int64(len(cuts))) {
				break
			}
		}
		return total-refund <= highest*devices
	}
	low, high := 0.0, 1e-9
	for high < math.MaxFloat32 && !possible(high) {
		low, high = high, float64(high*256)
	}
	for range 44 {
		if middle := float64((low + high) / 2); possible(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}
