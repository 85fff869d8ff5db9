package planner

import (
	"fmt"
	"strings"

	"github.com/tutti-hpc/tutti/world"
)

const formatVersion = 1

// Plan says where every shard goes. It is a plain value, fit to broadcast, and
// its JSON form is the plan file.
type Plan struct {
	Version int `json:"version" strict:"positive"` // of the format
	// MaxCost is the highest cost of any device. No plan's is below LowerBound,
	// so where the two are equal this plan is the best there is.
	MaxCost    float64 `json:"max_cost"`
	LowerBound float64 `json:"lower_bound"`
	// Devices holds, by table name, the device of each shard.
	Devices map[string][]world.Rank `json:"devices" strict:"required"`
	// Layouts holds, by name, how each table given by its shape is cut.
	Layouts map[string]Layout `json:"layouts,omitempty"`
	// Loads holds the sum of the shards on each device.
	Loads []Load `json:"loads,omitempty"`
}

// Layout is how a table is cut and stored.
type Layout struct {
	Sharding Sharding `json:"sharding" strict:"required"`
	Storage  Storage  `json:"storage" strict:"required"`
	Shards   []Block  `json:"shards" strict:"required"` // in the order of Plan.Devices
}

// Block is the rectangle of a table that one shard holds, and its estimated
// load. It has no rows when a table has too few to go round.
type Block struct {
	Offsets [2]int64 `json:"offsets" strict:"required"` // first row, first column
	Sizes   [2]int64 `json:"sizes" strict:"required"`   // rows, columns
	Load
}

// InfeasibleError says why [Solve] has no plan.
type InfeasibleError struct {
	// Proved is true if no plan exists, and false if none was found.
	Proved bool
	// Table names the table most in the way.
	Table string
	// Short is the memory missing where Reason says. That much more lifts this
	// obstacle; there may be others behind it.
	Short  Memory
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
	return fmt.Sprintf("%s: table %q is in the way: %s; short by %s", verdict, e.Table, e.Reason, strings.Join(short, " and "))
}

func exactly(size Bytes) string {
	if size < KiB {
		return size.String()
	}
	return fmt.Sprintf("%v (%d bytes)", size, int64(size))
}
