// Package place puts shards of known cost and size on devices.
//
// Every rank of a job may compute the same plan, so nothing here depends on
// time, map order or the CPU. Each product is wrapped in float64(), which
// forbids the compiler to fuse it with an addition.
package place

import (
	"fmt"
	"slices"
)

// None stands for no device, host, group or table.
const None = -1

// Rule says where the shards of a table may go.
type Rule int

// The rules.
const (
	Anywhere    Rule = iota // each shard on any device
	OneHost                 // all on one host, on any of its devices
	AcrossHost              // shard i on device i of one host
	EveryDevice             // shard i on device i
)

// Cluster is the hardware. Capacity has one entry a device; its costs are zero.
type Cluster struct {
	Hosts, PerHost int
	Capacity       []Load
}

// onHost returns the part of a per-device slice that belongs to a host.
func (c *Cluster) onHost(loads []Load, host int) []Load {
	return loads[host*c.PerHost : (host+1)*c.PerHost]
}

// Table is a table already cut into shards. Its constraints agree with its rule.
type Table struct {
	Name   string
	Rule   Rule
	Shards []Load
	Constraints
}

// Constraints tie a table to a place, or to the tables with the same label.
type Constraints struct {
	PinDevices           []int // none, one for all shards, or one for each
	PinHost              int   // or None
	SameHost, SameDevice string
}

// piece is one shard, or several that must share a device.
type piece struct {
	Load
	table int // the one to name in reports
	group int // or None
}

// group is what must share a host.
type group struct {
	row    []Load // for each of the host's devices, or nil
	pieces []int
	lead   Load // the sum of each table's first shard, by which Greedy ranks groups
	table  int
	pin    int // a host, or None
}

// Model is a problem reduced to the choices left: a host for each group and a
// device for each piece.
type Model struct {
	Cluster
	tables []Table
	base   []Load // what each device holds whatever is chosen
	pieces []piece
	groups []group
	links  []link // one a table
}

// link leads from a table to the choices that place it.
type link struct {
	group  int
	piece  int  // of its first shard; None if pinned or placed by its rule
	shared bool // all its shards are in that one piece
	pins   []int
}

// Assignment is a device for each piece and a host for each group of a Model.
type Assignment struct{ device, host []int }

func (m *Model) newAssignment() *Assignment {
	return &Assignment{make([]int, len(m.pieces)), make([]int, len(m.groups))}
}

func (a *Assignment) clone() *Assignment {
	return &Assignment{slices.Clone(a.device), slices.Clone(a.host)}
}

// NewModel builds a model, or reports pins that contradict each other.
func NewModel(c Cluster, tables []Table) (*Model, error) {
	m := &Model{Cluster: c, tables: tables, base: make([]Load, len(c.Capacity)), links: make([]link, len(tables))}
	if err := m.spreadPins(); err != nil {
		return nil, err
	}
	if err := m.formGroups(); err != nil {
		return nil, err
	}
	sharedPieces := map[string]int{}
	for t := range tables {
		m.addShards(t, sharedPieces)
	}
	return m, nil
}

// spreadPins pins every table that shares a device with a pinned one.
func (m *Model) spreadPins() error {
	pinnedBy := map[string]*Table{}
	for t := range m.tables {
		table := &m.tables[t]
		if table.SameDevice == "" || len(table.PinDevices) == 0 {
			continue
		}
		if other := pinnedBy[table.SameDevice]; other != nil && other.PinDevices[0] != table.PinDevices[0] {
			return fmt.Errorf("tables %q and %q must share a device but are pinned to different ones", other.Name, table.Name)
		}
		pinnedBy[table.SameDevice] = table
	}
	for t, table := range m.tables {
		m.links[t] = link{group: None, piece: None, pins: table.PinDevices}
		if other := pinnedBy[table.SameDevice]; other != nil {
			m.links[t].pins = other.PinDevices[:1]
		}
	}
	return nil
}

// formGroups makes a group of each set of tables that is tied to one host.
func (m *Model) formGroups() error {
	root := LinkedTables(len(m.tables), func(t int) *Constraints { return &m.tables[t].Constraints })
	groupOf := slices.Repeat([]int{None}, len(m.tables))
	for t, table := range m.tables {
		tied := table.Rule == OneHost || table.Rule == AcrossHost || table.SameHost != "" || table.PinHost != None
		if tied && groupOf[root[t]] == None {
			groupOf[root[t]] = len(m.groups)
			m.groups = append(m.groups, group{table: t, pin: None})
		}
	}
	for t, table := range m.tables {
		if m.links[t].group = groupOf[root[t]]; m.links[t].group == None {
			continue
		}
		g, host := &m.groups[m.links[t].group], table.PinHost
		if len(table.PinDevices) > 0 {
			host = table.PinDevices[0] / m.PerHost
		}
		if host == None {
			continue
		}
		if g.pin != None && g.pin != host {
			return fmt.Errorf("tables %q and %q must share a host but are pinned to different ones", m.tables[g.table].Name, table.Name)
		}
		g.pin, g.table = host, t
	}
	return nil
}

// LinkedTables gives tables that a chain of labels joins the same number.
func LinkedTables(tables int, constraints func(table int) *Constraints) []int {
	root := make([]int, tables)
	find := func(t int) int {
		for root[t] != t {
			root[t] = root[root[t]]
			t = root[t]
		}
		return t
	}
	join := func(seen map[string]int, label string, t int) {
		if other, ok := seen[label]; ok {
			root[find(t)] = find(other)
		} else if label != "" {
			seen[label] = t
		}
	}
	hosts, devices := map[string]int{}, map[string]int{}
	for t := range tables {
		root[t] = t
		join(hosts, constraints(t).SameHost, t)
		join(devices, constraints(t).SameDevice, t)
	}
	for t := range root {
		root[t] = find(t)
	}
	return root
}

func (m *Model) addShards(t int, sharedPieces map[string]int) {
	table, link := &m.tables[t], &m.links[t]
	if m.isFixed(t) {
		for i, shard := range table.Shards {
			d := m.deviceOf(nil, t, i)
			m.base[d] = m.base[d].Plus(shard)
		}
		return
	}
	if link.group != None {
		m.groups[link.group].lead = m.groups[link.group].lead.Plus(table.Shards[0])
	}
	switch {
	case table.Rule == AcrossHost:
		g := &m.groups[link.group]
		if g.row == nil {
			g.row = make([]Load, m.PerHost)
		}
		addTo(g.row, table.Shards)
	case table.SameDevice != "":
		p, ok := sharedPieces[table.SameDevice]
		if !ok {
			p = len(m.pieces)
			sharedPieces[table.SameDevice] = p
			m.addPiece(t, Load{})
		}
		link.piece, link.shared = p, true
		m.pieces[p].Load = m.pieces[p].Plus(sum(table.Shards))
	default:
		link.piece = len(m.pieces)
		for _, shard := range table.Shards {
			m.addPiece(t, shard)
		}
	}
}

func (m *Model) addPiece(t int, load Load) {
	g := m.links[t].group
	if g != None {
		m.groups[g].pieces = append(m.groups[g].pieces, len(m.pieces))
	}
	m.pieces = append(m.pieces, piece{load, t, g})
}

func (m *Model) isFixed(t int) bool {
	return m.tables[t].Rule == EveryDevice || len(m.links[t].pins) > 0
}

// deviceOf locates a shard. The assignment may be nil if the table is fixed.
func (m *Model) deviceOf(a *Assignment, t, shard int) int {
	switch link := &m.links[t]; {
	case m.tables[t].Rule == EveryDevice:
		return shard
	case len(link.pins) > 0:
		return link.pins[shard%len(link.pins)]
	case m.tables[t].Rule == AcrossHost:
		return a.host[link.group]*m.PerHost + shard
	case link.shared:
		return a.device[link.piece]
	default:
		return a.device[link.piece+shard]
	}
}

// Devices returns the device of each shard of table t.
func (m *Model) Devices(a *Assignment, t int) []int {
	devices := make([]int, len(m.tables[t].Shards))
	for i := range devices {
		devices[i] = m.deviceOf(a, t, i)
	}
	return devices
}

// Assign is the inverse of Devices. The devices must keep the rules.
func (m *Model) Assign(devices [][]int) *Assignment {
	a := m.newAssignment()
	for t, link := range m.links {
		switch on := devices[t]; {
		case link.shared:
			a.device[link.piece] = on[0]
		case link.piece != None:
			copy(a.device[link.piece:], on)
		}
		if link.group != None {
			a.host[link.group] = devices[t][0] / m.PerHost
		}
	}
	return a
}

// loads returns what each device holds, summed in the order of the tables.
func (m *Model) loads(a *Assignment) []Load {
	loads := make([]Load, len(m.Capacity))
	for t := range m.tables {
		for i, shard := range m.tables[t].Shards {
			d := m.deviceOf(a, t, i)
			loads[d] = loads[d].Plus(shard)
		}
	}
	return loads
}

// MaxCost returns the highest cost of any device.
func (m *Model) MaxCost(a *Assignment) (highest float64) {
	for _, load := range m.loads(a) {
		highest = max(highest, load.Cost)
	}
	return highest
}

// room returns the memory that the fixed shards leave on each device.
func (m *Model) room() []Load {
	room := make([]Load, len(m.base))
	for d := range room {
		room[d] = m.Capacity[d].Minus(m.base[d]).memory()
	}
	return room
}

// total returns everything that a group brings to its host.
func (m *Model) total(g *group) Load {
	total := sum(g.row)
	for _, p := range g.pieces {
		total = total.Plus(m.pieces[p].Load)
	}
	return total
}

// hostsFor returns the half-open range of hosts that may take a group.
func (m *Model) hostsFor(g *group) (first, end int) {
	if g.pin != None {
		return g.pin, g.pin + 1
	}
	return 0, m.Hosts
}

func addTo(dst, src []Load) {
	for i, l := range src {
		dst[i] = dst[i].Plus(l)
	}
}

func takeFrom(dst, src []Load) {
	for i, l := range src {
		dst[i] = dst[i].Minus(l)
	}
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
