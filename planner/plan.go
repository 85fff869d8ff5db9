package planner

import "github.com/tutti-hpc/tutti/world"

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
	// Migration is set by [Replan] alone.
	Migration *Migration `json:"migration,omitempty"`
}

// Migration is the way from a saved plan to a new one.
type Migration struct {
	// FreshCost is the lowest highest cost that the search of [Solve] finds for
	// the same problem, or zero if it finds no plan.
	FreshCost float64 `json:"fresh_cost"`
	// Added and Removed name the tables that only the new plan has, and only the
	// saved one. Neither kind moves.
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
	Moves   []Move   `json:"moves,omitempty"` // in the order of tables and shards
}

// Move is data that a shard of the new plan takes from one of the saved plan.
// The two are on one device if only the storage changes.
type Move struct {
	Table string     `json:"table" strict:"required"`
	Shard int        `json:"shard"` // of the new plan
	From  world.Rank `json:"from"`  // as the saved plan numbers devices
	To    world.Rank `json:"to"`
	// Lost is true if From is on a lost host: the data must come from a checkpoint.
	Lost bool `json:"lost,omitempty"`
	// Offsets and Sizes are the rectangle that moves, of a table given by its shape.
	Offsets [2]int64 `json:"offsets"`
	Sizes   [2]int64 `json:"sizes"`
	// Bytes counts weights and optimizer state, or a given shard's HBM and DDR.
	Bytes Bytes `json:"bytes"`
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
