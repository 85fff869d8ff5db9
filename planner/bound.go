package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// boundAllChoices sets a bound that holds whatever cuts are chosen, or proves
// that none fit.
func (c *chooser) boundAllChoices() error {
	var settled []place.Table // those with one cut
	var index []int
	shards := 0
	for i, cuts := range c.cuts {
		if shards += slices.MinFunc(cuts, func(a, b cut) int { return a.Count - b.Count }).Count; shards > MaxShards {
			return errTooManyShards
		}
		if len(cuts) == 1 {
			settled, index = append(settled, c.Tables[i].sharded(&cuts[0])), append(index, i)
		}
	}
	model, err := place.NewModel(c.cluster, settled)
	if err != nil {
		return err
	}
	if short := c.leastMemoryShortage(); short != nil {
		return c.infeasible(short, nil, true)
	}
	if short := model.Disprove(); short != nil {
		short.Table = index[short.Table]
		return c.infeasible(short, nil, true)
	}
	c.bound = max(model.LowerBound(), c.pricedBound(place.Load{}))
	_, price := c.cheapest(func(k *cut) float64 {
		return k.Total.Cost + float64(float64(len(c.cluster.Capacity))*max(k.Peak.Cost-c.bound, 0))
	}, 1)
	if c.price = price.Load; price.Bytes() > 0 {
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
			least := slices.MinFunc(cuts, func(a, b cut) int { return cmp.Compare(a.Total.Dot(kind), b.Total.Dot(kind)) }).Total.Dot(kind)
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
	refund := c.refund(price)
	possible := func(highest float64) bool {
		total := 0.0
		for _, cuts := range c.cuts {
			least := math.Inf(1)
			for k := range cuts {
				if cuts[k].Peak.Cost <= highest {
					least = min(least, cuts[k].Total.Cost+cuts[k].Total.Dot(price))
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

// refund returns the worth of all memory at a price, generously for rounding.
func (c *chooser) refund(price place.Load) float64 {
	return float64(c.capacity.Dot(price) * (1 + 1e-9))
}
