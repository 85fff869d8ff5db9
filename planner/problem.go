package planner

import (
	"slices"

	"github.com/tutti-hpc/tutti/world"
)

// Limits on a problem. Past them, calls fail at once.
const (
	MaxDevices  = 1 << 16
	MaxShards   = 1 << 20
	MaxShapes   = 100_000  // tables given by their shape
	MaxFileSize = 64 * MiB // of a problem
)

// Problem is a cluster and the tables to place on it. Its JSON form is the
// problem file.
type Problem struct {
	Version  int      `json:"version,omitempty" strict:"positive"` // of the format: 1, the default
	Name     string   `json:"name,omitempty"`
	Topology Topology `json:"topology" strict:"required"`
	// BatchSize and Optimizer apply to the tables given by shape that set none.
	BatchSize int64     `json:"batch_size,omitempty" strict:"positive"`
	Optimizer Optimizer `json:"optimizer,omitempty"`
	Tables    []Table   `json:"tables" strict:"required"`
}

// Topology is a cluster of hosts that each have the same number of devices. If
// it has DDR and no HBM, the devices are CPUs, and work in DDR.
type Topology struct {
	Hosts          int        `json:"hosts" strict:"required"`
	DevicesPerHost int        `json:"devices_per_host" alias:"local_world_size" strict:"required"`
	HBM            Bytes      `json:"hbm" alias:"hbm_cap" strict:"required"` // of each device
	DDR            Bytes      `json:"ddr" alias:"ddr_cap"`                   // each device's share of its host's memory
	Overrides      []Override `json:"overrides,omitempty"`
	Reserve        Memory     `json:"reserve,omitzero"` // kept free on every device
	Bandwidth      Bandwidth  `json:"bandwidth,omitzero"`
}

// Override gives some devices another capacity. Nil keeps the topology's.
type Override struct {
	Devices []world.Rank `json:"devices" strict:"required"`
	HBM     *Bytes       `json:"hbm,omitempty"`
	DDR     *Bytes       `json:"ddr,omitempty"`
}

// Memory is an amount of each kind of memory.
type Memory struct {
	HBM Bytes `json:"hbm"`
	DDR Bytes `json:"ddr"`
}

// Bandwidth holds the speeds, in GiB/s, from which costs are estimated. Zero
// stands for the default.
type Bandwidth struct {
	HBM       float64 `json:"hbm,omitempty" strict:"positive"`        // default 897
	DDR       float64 `json:"ddr,omitempty" strict:"positive"`        // from a device to its host's memory; default 32, and 51 for CPUs
	IntraHost float64 `json:"intra_host,omitempty" strict:"positive"` // default 600
	InterHost float64 `json:"inter_host,omitempty" strict:"positive"` // default 12.5
}

// Capacities returns the memory that each device offers to shards, after
// overrides and the reserve. The topology must be one that [Solve] accepts.
func (t Topology) Capacities() []Memory {
	capacities := make([]Memory, t.devices())
	for d := range capacities {
		capacities[d] = Memory{t.HBM - t.Reserve.HBM, t.DDR - t.Reserve.DDR}
	}
	for _, o := range t.Overrides {
		for _, d := range o.Devices {
			if o.HBM != nil {
				capacities[d].HBM = *o.HBM - t.Reserve.HBM
			}
			if o.DDR != nil {
				capacities[d].DDR = *o.DDR - t.Reserve.DDR
			}
		}
	}
	return capacities
}

func (t Topology) devices() int { return t.Hosts * t.DevicesPerHost }

// cpusOnly reports whether the devices are CPUs, which work in DDR.
func (t Topology) cpusOnly() bool {
	given := func(size *Bytes) bool { return size != nil && *size > 0 }
	return t.HBM == 0 && !slices.ContainsFunc(t.Overrides, func(o Override) bool { return given(o.HBM) }) &&
		(t.DDR > 0 || slices.ContainsFunc(t.Overrides, func(o Override) bool { return given(o.DDR) }))
}

// Load is what a shard puts on its device, or the sum of that over a device.
// Estimated costs are milliseconds a training step; given ones have any unit.
type Load struct {
	Cost float64 `json:"cost" strict:"required"`
	HBM  Bytes   `json:"hbm" strict:"required"`
	DDR  Bytes   `json:"ddr"`
}

// Table is given either by its shards or by its shape.
type Table struct {
	Name string `json:"name" strict:"required"`

	// A table given by its shards sets these two.
	Placement Placement `json:"placement,omitempty"`
	Shards    []Load    `json:"shards,omitempty"`

	// A table given by its shape sets Rows and Width, and may set the rest.
	Rows      int64      `json:"rows,omitempty" alias:"num_embeddings" strict:"positive"`
	Width     int64      `json:"width,omitempty" alias:"embedding_dim" strict:"positive"`
	Element   Element    `json:"element,omitempty" alias:"data_type"`                         // default Float32
	Features  int        `json:"features,omitempty" strict:"positive"`                        // that share the table, each with an output; default 1
	Pooling   float64    `json:"pooling,omitempty" strict:"positive"`                         // rows looked up for a sample, over all features; default 1 each
	BatchSize int64      `json:"batch_size,omitempty" strict:"positive"`                      // samples on each device
	Optimizer Optimizer  `json:"optimizer,omitempty"`                                         // default SGD
	Shardings []Sharding `json:"shardings,omitempty" alias:"sharding_types"`                  // those allowed; default all
	Storages  []Storage  `json:"storages,omitempty" alias:"compute_kernels"`                  // those allowed; default all
	MinWidth  int64      `json:"min_width,omitempty" alias:"min_partition" strict:"positive"` // of a block of columns; default 32

	// PinDevices is one device for the whole table, or one for each shard.
	PinDevices []world.Rank `json:"pin_devices,omitempty"`
	// PinHost keeps the whole table on that host.
	PinHost *int `json:"pin_host,omitempty"`
	// SameHost and SameDevice are labels. All shards of all tables with one
	// label share a host, or a device.
	SameHost   string `json:"same_host,omitempty"`
	SameDevice string `json:"same_device,omitempty"`
}

func (t *Table) hasShape() bool { return t.Rows != 0 || t.Width != 0 }

// Placement is the rule for a table that is given by its shards.
type Placement string

// The placements.
const (
	// OnDevices lets each shard go to any device.
	OnDevices Placement = "device"
	// OnOneHost keeps the shards on one host. If there are as many as the host
	// has devices, shard i goes to its device i.
	OnOneHost Placement = "host"
	// Uniform needs one shard for each device, and puts shard i on device i.
	Uniform Placement = "uniform"
)

// Sharding is a way to cut a table.
type Sharding string

// The shardings.
const (
	TableWise       Sharding = "table-wise"        // whole, on one device
	RowWise         Sharding = "row-wise"          // a block of rows on every device
	ColumnWise      Sharding = "column-wise"       // blocks of columns on any devices
	TableRowWise    Sharding = "table-row-wise"    // a block of rows on every device of one host
	TableColumnWise Sharding = "table-column-wise" // blocks of columns on one host
	DataParallel    Sharding = "data-parallel"     // a copy on every device
)

// Storage says which memory holds a table's weights and optimizer state.
type Storage string

// The storages.
const (
	InHBM  Storage = "hbm"
	Cached Storage = "cached" // in DDR, with a fifth of the rows also in HBM
	InDDR  Storage = "ddr"
)

// Element is the type of a table's weights.
type Element string

// The element types.
const (
	Float64  Element = "float64"
	Float32  Element = "float32"
	Float16  Element = "float16"
	BFloat16 Element = "bfloat16"
	Int8     Element = "int8"
)

// Optimizer decides how much state is stored beside the weights.
type Optimizer string

// The optimizers.
const (
	SGD            Optimizer = "sgd"              // none
	RowWiseAdagrad Optimizer = "row-wise-adagrad" // one element a row
	Adagrad        Optimizer = "adagrad"          // one element a weight
	Adam           Optimizer = "adam"             // two elements a weight
)

var (
	placements = []Placement{OnDevices, OnOneHost, Uniform}
	shardings  = []Sharding{TableWise, RowWise, ColumnWise, TableRowWise, TableColumnWise, DataParallel}
	storages   = []Storage{InHBM, Cached, InDDR}
	elements   = []Element{Float64, Float32, Float16, BFloat16, Int8}
	optimizers = []Optimizer{SGD, RowWiseAdagrad, Adagrad, Adam}
)
