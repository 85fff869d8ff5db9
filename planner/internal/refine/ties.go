package refine

import "github.com/tutti-hpc/tutti/planner/internal/place"

// tie holds what a table shares with others through its labels and pins. A
// table that is free of both has neither anchor.
type tie struct{ host, device *anchor }

// anchor is the host or device of some tables. It is fixed while any of them is
// placed, and a pin counts as one that always is.
type anchor struct {
	at, placed int
	tables     []int
}

// fixed returns where the anchor is, or none if it is free or nil.
func (a *anchor) fixed() int {
	if a == nil || a.placed == 0 {
		return none
	}
	return a.at
}

func tiesOf(p *Problem) []tie {
	ties := make([]tie, len(p.Tables))
	root := place.LinkedTables(len(p.Tables), func(t int) *place.Constraints { return &p.Tables[t].Constraints })
	hosts, devices := map[int]*anchor{}, map[string]*anchor{}
	for t, table := range p.Tables {
		if table.SameHost == "" && table.SameDevice == "" && table.PinHost == none {
			continue
		}
		ties[t].host = join(hosts, root[t], t)
		if table.SameDevice != "" {
			ties[t].device = join(devices, table.SameDevice, t)
		}
		if len(table.PinDevices) > 0 {
			ties[t].add(table.PinDevices[0], p.PerHost)
		} else if table.PinHost != none {
			tie{host: ties[t].host}.add(table.PinHost*p.PerHost, p.PerHost)
		}
	}
	return ties
}

func join[K comparable](anchors map[K]*anchor, key K, t int) *anchor {
	if anchors[key] == nil {
		anchors[key] = new(anchor)
	}
	anchors[key].tables = append(anchors[key].tables, t)
	return anchors[key]
}

func (t tie) add(device, perHost int) {
	if t.host != nil {
		t.host.at = device / perHost
		t.host.placed++
	}
	if t.device != nil {
		t.device.at = device
		t.device.placed++
	}
}

func (t tie) remove() {
	for _, a := range [...]*anchor{t.host, t.device} {
		if a != nil {
			a.placed--
		}
	}
}
