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
	meter    *place.Meter

	cluster  place.Cluster
	capacity place.Load // of all devices
	roomiest place.Load // the most that any device has of each memory
	cuts     [][]cut    // for each table
	bound    float64

	best    *candidate // nil until one fits
	closest *candidate // the least short of those that do not
	refusal error      // why a choice could not be tried
}

// candidate is a choice of cuts, and what came of placing its shards.
type candidate struct {
	choice     []int
	model      *place.Model
	assignment *place.Assignment
	cost       float64 // infinite without an assignment
	bound      float64 // on any assignment of this choice; infinite if there is none
	shortage   *place.Shortage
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
		c.polish()
	default:
		c.explore(c.steps * 2 / 3)
		c.polish()
	}
	switch {
	case c.best != nil:
		return nil
	case c.closest != nil:
		return c.infeasible(c.closest.shortage, math.IsInf(c.bound, 1))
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
	lack := func(k cut) float64 { return k.peak.Beyond(c.roomiest).Bytes() }
	c.cuts = make([][]cut, len(c.Tables))
	for i := range c.Tables {
		cuts, err := c.Problem.cuts(&c.Tables[i])
		if err != nil {
			return tableError(i, &c.Tables[i], err)
		}
		closest := slices.MinFunc(cuts, func(a, b cut) int { return cmp.Compare(lack(a), lack(b)) })
		if lack(closest) > 0 && c.Tables[i].hasShape() {
			reason := "under every allowed sharding, one of its shards fits on no device"
			return c.infeasible(&place.Shortage{Table: i, Short: closest.peak.Beyond(c.roomiest), Reason: reason}, true)
		}
		if c.cuts[i] = cuts; len(cuts) > 1 {
			c.cuts[i] = slices.DeleteFunc(cuts, func(k cut) bool { return lack(k) > 0 })
		}
		if !c.meter.Spend(10 * int64(len(cuts))) {
			return c.meter.Err()
		}
	}
	return nil
}

func (c *chooser) infeasible(s *place.Shortage, proved bool) error {
	short := loadOf(s.Short)
	return &InfeasibleError{proved, c.Tables[s.Table].Name, Memory{short.HBM, short.DDR}, s.Reason}
}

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
		least = min(least, c.try(choice, nil, steps/int64(choices)).bound)
	}
	c.bound = max(c.bound, least)
}

// explore tries the proposals briefly, then changes the cuts of the best a few
// tables at a time.
func (c *chooser) explore(steps int64) {
	brief := steps / 256
	for choice := range c.proposals() {
		if c.reachedBound() || c.meter.Err() != nil {
			return
		}
		c.try(choice, nil, brief)
	}
	if c.strategy == Greedy {
		return
	}
	var random place.Random
	for c.meter.Spend(int64(len(c.cuts))) && c.meter.Steps() < steps && !c.reachedBound() {
		from := cmp.Or(c.best, c.closest)
		if from == nil {
			return
		}
		c.try(c.vary(from, &random), nil, brief)
	}
}

// polish spends the last third of the steps on the most promising choice.
func (c *chooser) polish() {
	if winner := cmp.Or(c.best, c.closest); winner != nil && c.strategy == Search && !c.reachedBound() {
		c.try(winner.choice, winner.assignment, c.steps/3)
	}
}

// vary changes the cuts of one to three tables, favouring one that is in the way.
func (c *chooser) vary(from *candidate, random *place.Random) []int {
	choice := slices.Clone(from.choice)
	for range 1 + random.Below(3) {
		i := random.Below(len(choice))
		if from.shortage != nil && random.Below(2) == 0 {
			i = from.shortage.Table
		}
		choice[i] = random.Below(len(c.cuts[i]))
	}
	return choice
}

// try places the shards of a choice, unless a bound shows that to be useless.
func (c *chooser) try(choice []int, start *place.Assignment, steps int64) *candidate {
	k := &candidate{choice: choice, cost: math.Inf(1)}
	used := c.usage(choice)
	if k.bound = used.Cost / float64(len(c.cluster.Capacity)); k.bound >= c.bestCost() || c.meter.Err() != nil {
		return k
	}
	var err error
	if k.model, err = c.model(choice, used); err != nil {
		c.refusal = err
		return k
	}
	if k.bound = k.model.LowerBound(); k.bound >= c.bestCost() {
		return k
	}
	var result place.Result
	if c.strategy == Greedy {
		result = place.Greedy(k.model, c.meter)
		if result.Shortage != nil {
			result.Shortage = cmp.Or(k.model.Disprove(), result.Shortage)
		}
	} else {
		result = place.Search(k.model, start, steps, c.meter)
	}
	c.keep(k, result)
	return k
}

func (c *chooser) keep(k *candidate, result place.Result) {
	if k.assignment, k.shortage = result.Assignment, result.Shortage; k.shortage != nil {
		if k.shortage.Proved {
			k.bound = math.Inf(1)
		}
		if c.closest == nil || k.closerThan(c.closest) {
			c.closest = k
		}
		return
	}
	if k.cost = k.model.MaxCost(k.assignment); result.Optimal {
		k.bound = k.cost
	}
	if k.cost < c.bestCost() {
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
		tables[i] = c.sharded(&c.Tables[i], &c.cuts[i][k])
	}
	// Building and bounding a model costs more than the steps that they count.
	c.meter.Spend(int64(20*used.shards) + int64(300*len(tables)+50*len(c.cluster.Capacity)))
	return place.NewModel(c.cluster, tables)
}
