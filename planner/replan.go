package planner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/tutti-hpc/tutti/planner/internal/refine"
)

const replanTolerance = 0.05

// WithLostHosts tells [Replan] which hosts, as the saved plan numbers them, are
// gone with their data. If the problem has fewer hosts than the saved plan, those
// after a lost one are numbered down. If not, an empty host has taken its number.
func WithLostHosts(hosts ...int) Option {
	return func(o *settings) { o.lost = append(o.lost, hosts...) }
}

// Replan returns a plan for a problem that has changed since a plan was saved.
// It moves as few bytes as it can find a way to, while the highest cost stays
// within a tolerance of what [Solve] gives: 5%, or that of [WithTolerance]. The
// plan's Migration lists the moves.
//
// Tables are matched by name, and devices by number. The problem describes the
// cluster as it is now: if that is smaller, the hosts of [WithLostHosts] are
// gone, and after them the last ones. Errors are those of Solve.
func Replan(ctx context.Context, p Problem, saved Plan, opts ...Option) (Plan, error) {
	set, err := newSettings(opts)
	if err = cmp.Or(err, p.check()); err != nil {
		return Plan{}, err
	}
	from, err := newOrigin(&p, &saved, set.lost)
	if err != nil {
		return Plan{}, err
	}
	c := newChooser(ctx, &p, set, 2)
	// Where a search from nothing finds no plan, the saved one may yet lead to one.
	noPlan := c.choose()
	if e, ok := errors.AsType[*InfeasibleError](noPlan); noPlan != nil && (!ok || e.Proved) || ctx.Err() != nil {
		return Plan{}, cmp.Or(ctx.Err(), noPlan)
	}
	migration := &Migration{Added: from.added, Removed: from.removed}
	if c.best != nil {
		migration.FreshCost = c.best.cost
	}
	k := c.migrate(from, float64(c.bestCost()*(1+set.toleranceOr(replanTolerance))))
	if k == nil {
		return Plan{}, cmp.Or(ctx.Err(), noPlan)
	}
	plan, err := c.plan(ctx, k)
	if err != nil {
		return Plan{}, err
	}
	migration.Moves = c.moves(from, k)
	plan.Migration = migration
	return plan, nil
}

// migrate searches for the fewest bytes moved, from the saved plan and from the
// fresh one, which is far away but known to be within the limit.
func (c *chooser) migrate(from *origin, limit float64) *candidate {
	saved := &candidate{choice: make([]int, len(c.Tables))}
	for i := range c.Tables {
		if k, exact := c.savedCut(i, from.tables[i].layout); k >= 0 {
			saved.choice[i], from.tables[i].cut, from.tables[i].exact = k, &c.cuts[i][k], exact
		}
	}
	c.joint = nil // the cuts have changed
	j := c.jointProblem()
	for n, p := range j.parts {
		j.Tables[n].Homes = from.tables[p.table].homes(p)
		j.Tables[n].Settled = from.tables[p.table].cut != nil
	}
	fees := func(n, k, shard, device int) float64 {
		p := j.parts[n]
		return from.tables[p.table].fee(&c.cuts[p.table][k], p.first+shard, device)
	}
	limit = float64(limit * (1 + 1e-10)) // a saved plan of just that cost must pass, however its sum is rounded
	typical := min(limit, max(c.bound, c.usage(saved.choice).Cost))

	var best *candidate
	least, floor := math.Inf(1), float64(from.displaced()*(1+1e-6))
	consider := func(k *candidate) {
		if k == nil {
			return
		}
		if paid := c.fees(from, k); best == nil || cmp.Or(cmp.Compare(paid, least), cmp.Compare(k.cost, best.cost)) < 0 {
			best, least = k, paid
		}
	}
	search := func(start *candidate, steps int64) {
		consider(c.candidateOf(refine.LeastFees(&j.Problem, j.layouts(start), fees, floor, limit, typical, steps, c.meter)))
	}
	// A search of few tables ends early, and the next may end elsewhere.
	for end := c.meter.Steps() + c.steps*2/3; least > floor && c.meter.Spend(1) && c.meter.Steps() < end; {
		search(saved, min(c.steps*2/3, max(c.steps/12, 100_000*int64(len(j.parts)))))
	}
	// Working back from the fresh plan seldom saves more than three quarters of its moves.
	if least > floor && c.best != nil && c.meter.Err() == nil && c.fees(from, c.best) < 4*least {
		search(c.best, c.steps/6)
	}
	if least > floor && best != nil && c.meter.Err() == nil {
		search(best, c.steps/6)
	}
	consider(c.best) // where little can stay, it may move no more, and cost less
	return best
}

// savedCut finds a table's saved layout among its cuts. One that the planner
// would not try is added, if the problem still allows it. If the table or the
// cluster has changed size, it finds the cut of the same kind, or -1.
func (c *chooser) savedCut(i int, layout Layout) (index int, exact bool) {
	t := &c.Tables[i]
	if !t.hasShape() {
		return 0, true
	}
	if len(layout.Shards) == 0 {
		return -1, false
	}
	k := cut{sharding: layout.Sharding, storage: layout.Storage, blocks: make([]Block, len(layout.Shards))}
	for n, b := range layout.Shards {
		k.blocks[n] = Block{Offsets: b.Offsets, Sizes: b.Sizes}
	}
	alike := slices.IndexFunc(c.cuts[i], func(known cut) bool {
		return known.sharding == k.sharding && known.storage == k.storage && (known.Count == len(k.blocks) || k.sharding == DataParallel)
	})
	if alike >= 0 && slices.Equal(c.cuts[i][alike].layout(t).Shards, k.blocks) {
		return alike, true
	}
	loads, err := c.blocks(t, Layout{k.sharding, k.storage, k.blocks})
	k.Cut = cutInto(loads, k.sharding.rule())
	if err != nil || !c.Topology.hasDevicesFor(k.Rule, k.Count) || c.Topology.admits(t, k.Rule, k.Count) != nil {
		return alike, false
	}
	c.cuts[i] = append(c.cuts[i], k)
	return len(c.cuts[i]) - 1, true
}

func (c *chooser) fees(from *origin, k *candidate) (total float64) {
	for i, devices := range k.devices {
		for shard, d := range devices {
			total += from.tables[i].fee(&c.cuts[i][k.choice[i]], shard, d)
		}
	}
	return total
}

func (c *chooser) moves(from *origin, k *candidate) (moves []Move) {
	for i, devices := range k.devices {
		for shard, d := range devices {
			moves = from.tables[i].appendMoves(moves, &c.cuts[i][k.choice[i]], shard, d)
		}
	}
	return moves
}
