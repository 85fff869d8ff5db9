package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// chooser picks a cut for each table by placing the shards of many choices.
type chooser struct {
	*Problem
	strategy Strategy
	steps    int64
	tieSteps int64
	meter    *place.Meter

	cluster  place.Cluster
	capacity place.Load // of all devices
	roomiest place.Load // the most that any device has of each memory
	cuts     [][]cut    // for each table
	bound    float64
	price    place.Load // of memory, in cost, at which the cheapest cuts just fit
	joint    *joint

	best    *candidate // nil until one fits
	closest *candidate // the least short of those that do not
	refusal error      // why a choice could not be tried
}

// candidate is a choice of cuts, and what came of placing its shards.
type candidate struct {
	choice   []int
	devices  [][]int // for each table; nil if they were not placed
	cost     float64 // infinite without devices
	bound    float64 // on any placement of this choice; infinite if there is none
	shortage *place.Shortage
}

// assignment returns nil if k is not placed.
func (k *candidate) assignment(model *place.Model) *place.Assignment {
	if k.devices == nil {
		return nil
	}
	return model.Assign(k.devices)
}

func (k *candidate) place(model *place.Model, a *place.Assignment) {
	k.devices, k.cost = make([][]int, len(k.choice)), model.MaxCost(a)
	for t := range k.devices {
		k.devices[t] = model.Devices(a, t)
	}
}

// fewChoices is the most choices of which every one is tried.
const fewChoices = 32

func (c *chooser) choose() error {
	if err := c.listCuts(); err != nil {
		return err
	}
	choices := 1
	for _, cuts := range c.cuts {
		choices = min(choices*len(cuts), fewChoices+1)
	}
	if choices > 1 {
		if err := c.boundAllChoices(); err != nil {
			return err
		}
	}
	switch {
	case choices == 1:
		c.tryAll(1, c.steps)
	case choices <= fewChoices:
		c.tryAll(choices, c.steps*2/3)
		c.polish(c.steps / 3)
	default:
		c.explore()
	}
	switch {
	case c.best != nil:
		return nil
	case c.closest != nil:
		return c.infeasible(c.closest.shortage, c.closest.choice, math.IsInf(c.bound, 1))
	}
	return cmp.Or(c.meter.Err(), c.refusal)
}

// listCuts keeps, for each table, the cuts whose shards fit some device.
func (c *chooser) listCuts() error {
	c.cluster = place.Cluster{Hosts: c.Topology.Hosts, PerHost: c.Topology.DevicesPerHost}
	for _, m := range c.Topology.Capacities() {
		capacity := Load{HBM: min(m.HBM, maxTotalBytes), DDR: min(m.DDR, maxTotalBytes)}.exact()
		c.cluster.Capacity = append(c.cluster.Capacity, capacity)
		c.capacity, c.roomiest = c.capacity.Plus(capacity), c.roomiest.Max(capacity)
	}
	c.cuts = make([][]cut, len(c.Tables))
	oversized := -1
	for i := range c.Tables {
		cuts, err := c.Problem.cuts(&c.Tables[i])
		if err != nil {
			return tableError(i, &c.Tables[i], err)
		}
		if !c.meter.Spend(10 * int64(len(cuts))) {
			return c.meter.Err()
		}
		closest := slices.MinFunc(cuts, func(a, b cut) int { return cmp.Compare(c.lack(&a).Bytes(), c.lack(&b).Bytes()) })
		if c.lack(&closest).Bytes() == 0 {
			c.cuts[i] = slices.DeleteFunc(cuts, func(k cut) bool { return c.lack(&k).Bytes() > 0 })
		} else if c.cuts[i] = []cut{closest}; oversized < 0 && c.Tables[i].hasShape() {
			oversized = i
		}
	}
	if oversized >= 0 {
		reason := "under every allowed sharding, one of its shards fits on no device"
		return c.infeasible(&place.Shortage{Table: oversized, Short: c.lack(&c.cuts[oversized][0]), Reason: reason}, nil, true)
	}
	return nil
}

// lack returns the memory that a cut misses on even the roomiest device.
func (c *chooser) lack(k *cut) place.Load { return k.Peak.Beyond(c.roomiest) }

// reachedBound allows for the order in which costs were added.
func (c *chooser) reachedBound() bool { return c.best != nil && c.best.cost <= c.bound*(1+1e-9) }

func (c *chooser) bestCost() float64 {
	if c.best == nil {
		return math.Inf(1)
	}
	return c.best.cost
}

// tryAll places every choice, so the least of their bounds is a bound on all.
func (c *chooser) tryAll(choices int, steps int64) {
	least := math.Inf(1)
	for n := range choices {
		choice := make([]int, len(c.cuts))
		for i, cuts := range c.cuts {
			choice[i], n = n%len(cuts), n/len(cuts)
		}
		least = min(least, c.try(&candidate{choice: choice}, steps/int64(choices)).bound)
	}
	c.bound = max(c.bound, least)
}

// polish places the most promising choice with more steps.
func (c *chooser) polish(steps int64) *candidate {
	winner := cmp.Or(c.best, c.closest)
	if winner == nil || c.strategy == Greedy || c.reachedBound() {
		return nil
	}
	return c.try(winner, steps)
}

// try places the shards of a choice, unless a bound shows that to be useless.
// It starts from the candidate's devices, if it has any.
func (c *chooser) try(from *candidate, steps int64) *candidate {
	choice := from.choice
	k := &candidate{choice: choice, cost: math.Inf(1)}
	used := c.usage(choice)
	if k.bound = used.Cost / float64(len(c.cluster.Capacity)); k.bound >= c.bestCost() || c.meter.Err() != nil {
		return k
	}
	model, err := c.model(choice, used)
	if err != nil {
		c.refusal = err
		return k
	}
	if k.bound = model.LowerBound(); k.bound >= c.bestCost() {
		return k
	}
	var result place.Result
	if c.strategy == Greedy {
		result = place.Greedy(model, c.meter)
		if result.Shortage != nil {
			result.Shortage = cmp.Or(model.Disprove(), result.Shortage)
		}
	} else {
		result = place.Search(model, from.assignment(model), steps, c.meter)
	}
	c.keep(k, model, result)
	return k
}

func (c *chooser) keep(k *candidate, model *place.Model, result place.Result) {
	if k.shortage = result.Shortage; k.shortage != nil {
		if k.shortage.Proved {
			k.bound = math.Inf(1)
		}
		if c.closest == nil || k.closerThan(c.closest) {
			c.closest = k
		}
		return
	}
	if k.place(model, result.Assignment); result.Optimal {
		k.bound = k.cost
	}
	c.consider(k)
}

func (c *chooser) consider(k *candidate) {
	if k != nil && k.cost < c.bestCost() {
		c.best = k
	}
}

// closerThan prefers a choice that may yet fit to one that cannot.
func (k *candidate) closerThan(other *candidate) bool {
	if k.shortage.Proved != other.shortage.Proved {
		return other.shortage.Proved
	}
	return k.shortage.Short.Bytes() <= other.shortage.Short.Bytes()
}

func (c *chooser) model(choice []int, used usage) (*place.Model, error) {
	if used.shards > MaxShards {
		return nil, errTooManyShards
	}
	if used.Bytes() > maxTotalBytes {
		return nil, errTooManyBytes
	}
	tables := make([]place.Table, len(choice))
	for i, k := range choice {
		tables[i] = c.Tables[i].sharded(&c.cuts[i][k])
	}
	// Building and bounding a model costs more than the steps that they count.
	c.meter.Spend(int64(20*used.shards) + int64(300*len(tables)+50*len(c.cluster.Capacity)))
	return place.NewModel(c.cluster, tables)
}
