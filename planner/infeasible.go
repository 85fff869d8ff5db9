package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tutti-hpc/tutti/planner/internal/place"
)

// InfeasibleError says why [Solve] has no plan.
type InfeasibleError struct {
	// Proved is true if no plan exists, and false if none was found.
	Proved bool
	// Table names the table most in the way.
	Table string
	// Short is the memory missing where Reason says. That much more lifts this
	// obstacle; there may be others behind it.
	Short Memory
	// Reason names the obstacle in its first line. Any further lines account for
	// what else takes the room: the reserve, optimizer state, buffers and pinned tables.
	Reason string
}

func (e *InfeasibleError) Error() string {
	verdict := "no plan found, though one may exist"
	if e.Proved {
		verdict = "no plan exists (proved)"
	}
	var short []string
	for kind, size := range []Bytes{e.Short.HBM, e.Short.DDR} {
		if size > 0 {
			short = append(short, fmt.Sprintf("%s of %s", exactly(size), [...]string{"HBM", "DDR"}[kind]))
		}
	}
	lines := strings.Split(e.Reason, "\n")
	lines[0] = fmt.Sprintf("%s: table %q is in the way: %s; short by %s", verdict, e.Table, lines[0], strings.Join(short, " and "))
	return strings.Join(lines, "\n  ")
}

func exactly(size Bytes) string {
	if size < KiB {
		return size.String()
	}
	return fmt.Sprintf("%v (%d bytes)", size, int64(size))
}

// infeasible explains a shortage under a choice of cuts or, given nil, under any.
func (c *chooser) infeasible(s *place.Shortage, choice []int, proved bool) error {
	short, lines := loadOf(s.Short), []string{s.Reason}
	for _, a := range []account{{c, "HBM", place.Load{HBM: 1}, choice}, {c, "DDR", place.Load{DDR: 1}, choice}} {
		if s.Short.Dot(a.kind) > 0 {
			lines = append(lines, a.lines(s.Table)...)
		}
	}
	return &InfeasibleError{proved, c.Tables[s.Table].Name, Memory{short.HBM, short.DDR}, strings.Join(lines, "\n")}
}

// account says what takes one kind of memory.
type account struct {
	*chooser
	name   string
	kind   place.Load
	choice []int // or nil, for each table's leanest cut
}

func (a account) bytes(l place.Load) Bytes { return Bytes(min(l.Dot(a.kind), maxBytes)) }

func (a account) cut(i int) *cut {
	if a.choice != nil {
		return &a.cuts[i][a.choice[i]]
	}
	return new(slices.MinFunc(a.cuts[i], func(k, l cut) int { return cmp.Compare(k.Total.Dot(a.kind), l.Total.Dot(a.kind)) }))
}

// lines is empty where the problem's own figures say it all.
func (a account) lines(culprit int) []string {
	reserve := Load{HBM: a.Topology.Reserve.HBM, DDR: a.Topology.Reserve.DDR}.exact()
	device, fixed := a.device(culprit)
	if reserve.Dot(a.kind)+fixed.Dot(a.kind) == 0 && !slices.ContainsFunc(a.Tables, func(t Table) bool { return t.hasShape() }) {
		return nil
	}
	var all use
	for i := range a.Tables {
		all = all.plus(a.use(i))
	}
	how, k := "", a.cut(culprit)
	if k.sharding != "" {
		how = fmt.Sprintf(", %s in storage %s,", k.sharding, k.storage)
	}
	table := fmt.Sprintf("table %q%s takes %s", a.Tables[culprit].Name, how, a.use(culprit).describe(a.name))
	if k.Count > 1 {
		table += fmt.Sprintf(", up to %v on one device", a.bytes(k.Peak))
	}
	verb := "take "
	if a.choice == nil && slices.ContainsFunc(a.cuts, func(cuts []cut) bool { return len(cuts) > 1 }) {
		verb = "take at least "
	}
	return []string{
		fmt.Sprintf("device %d has %s", device, a.room(a.cluster.Capacity[device], reserve, fixed)),
		table,
		"all devices have " + a.room(a.capacity, reserve.Times(float64(len(a.cluster.Capacity))), place.Load{}),
		"all tables " + verb + all.describe(a.name),
	}
}

func (a account) room(capacity, reserve, fixed place.Load) string {
	text := fmt.Sprintf("%v of %s", a.bytes(capacity.Plus(reserve)), a.name)
	var less []string
	if size := a.bytes(reserve); size > 0 {
		less = append(less, fmt.Sprintf("%v reserved", size))
	}
	if size := a.bytes(fixed); size > 0 {
		less = append(less, fmt.Sprintf("%v for other tables that are pinned there or on every device", size))
	}
	if len(less) == 0 {
		return text
	}
	return fmt.Sprintf("%s, less %s, which leaves %v", text, strings.Join(less, " and "), max(a.bytes(capacity.Minus(fixed)), 0))
}

// device returns the device that tells most, and what other tables must have on
// it. It is the fullest that the culprit must use, or else the roomiest that it may.
func (a account) device(culprit int) (int, place.Load) {
	fixed := make([]place.Load, len(a.cluster.Capacity))
	var candidates []int
	for i := range a.Tables {
		if a.choice == nil && len(a.cuts[i]) > 1 {
			continue
		}
		k, pins := a.cut(i), a.Tables[i].PinDevices
		for shard := 0; shard < k.Count && (k.Rule == place.EveryDevice || len(pins) > 0); shard++ {
			d := shard
			if len(pins) > 0 {
				d = int(pins[shard%len(pins)])
			}
			if i == culprit {
				candidates = append(candidates, d)
			} else {
				fixed[d] = fixed[d].Plus(k.Shard(shard))
			}
		}
	}
	byRoom := func(d, e int) int {
		return cmp.Compare(a.cluster.Capacity[d].Minus(fixed[d]).Dot(a.kind), a.cluster.Capacity[e].Minus(fixed[e]).Dot(a.kind))
	}
	if len(candidates) > 0 {
		d := slices.MinFunc(candidates, byRoom)
		return d, fixed[d]
	}
	for d := range fixed {
		if pin := a.Tables[culprit].PinHost; pin == nil || *pin == d/a.cluster.PerHost {
			candidates = append(candidates, d)
		}
	}
	d := slices.MaxFunc(candidates, byRoom)
	return d, fixed[d]
}

// use is memory by what it holds, in the order of useNames.
type use [len(useNames)]float64

var useNames = [...]string{"given shards", "weights", "optimizer state", "cache", "buffers for the batch"}

func (a account) use(i int) use {
	t, k := &a.Tables[i], a.cut(i)
	total := k.Total.Dot(a.kind)
	if !t.hasShape() {
		return use{total}
	}
	e := a.estimator(t)
	weights := float64(float64(t.Rows) * float64(t.Width) * e.element)
	if k.sharding == DataParallel {
		weights = float64(weights * float64(k.Count))
	}
	state := math.Round(float64(weights * e.statePerWeight))
	switch {
	case (k.storage == InHBM) == (a.kind.HBM > 0) && total > 0:
		return use{0, weights, state, 0, total - weights - state}
	case k.storage == Cached:
		uncached := *k
		uncached.storage = InDDR
		buffers := a.measure(t, uncached).Total.HBM
		return use{0, 0, 0, total - buffers, buffers}
	}
	return use{0, 0, 0, 0, total}
}

func (u use) plus(other use) use {
	for i := range u {
		u[i] += other[i]
	}
	return u
}

func (u use) describe(memory string) string {
	var parts []string
	total := 0.0
	for i, size := range u {
		if total += size; size >= 1 {
			parts = append(parts, fmt.Sprintf("%v of %s", Bytes(min(size, maxBytes)), useNames[i]))
		}
	}
	text := fmt.Sprintf("%v of %s", Bytes(min(total, maxBytes)), memory)
	if len(parts) == 0 || total == u[0] {
		return text
	}
	return fmt.Sprintf("%s (%s)", text, strings.Join(parts, ", "))
}
