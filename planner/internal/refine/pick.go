package refine

import (
	"cmp"
	"slices"
)

// mostTied is how many tables with one label can change places together.
const mostTied = 32

func (s *search) pick(t int) {
	if t != none && t != s.frozen && !slices.Contains(s.picked, t) {
		s.picked = append(s.picked, t)
	}
}

func (s *search) pickOnly(t int) { s.picked = append(s.picked[:0], t) }

// tableOn draws a table with a shard on a device, or none. It favours those of
// few shards, since one that is everywhere seldom has a better place.
func (s *search) tableOn(d int) int {
	held, t := s.onDevice[d], none
	for range min(len(held), 1+s.random.Below(12)) {
		if other := held[s.random.Below(len(held))].table; t == none || len(s.layouts[other].Devices) < len(s.layouts[t].Devices) {
			t = other
		}
	}
	return t
}

// pickAround picks table t, which is placed, and others that may be in its way.
func (s *search) pickAround(t int) {
	s.picked = s.picked[:0]
	s.pick(t)
	if s.random.Below(2) == 0 {
		s.pickFew(t)
	} else {
		s.pickOnTwoHosts(t)
	}
	s.pickTied(t)
	if n := len(s.picked); n > 1 {
		s.pickTied(s.picked[s.random.Below(n)])
	}
}

// pickTied now and then picks the tables without which t cannot leave its host or device.
func (s *search) pickTied(t int) {
	if anchor := s.ties[t].host; anchor != nil && len(anchor.tables) > 1 && s.random.Below(2) == 0 {
		if device := s.ties[t].device; device != nil && s.random.Below(2) == 0 {
			anchor = device
		}
		for _, other := range anchor.tables[:min(len(anchor.tables), mostTied)] {
			s.pick(other)
		}
	}
}

// elsewhere draws a device for table t to go to: often a home, if it has any.
func (s *search) elsewhere(t int) int {
	if homes := s.Tables[t].Homes; len(homes) > 0 && s.random.Below(2) == 0 {
		return homes[s.random.Below(len(homes))]
	}
	return s.random.Below(len(s.held))
}

func (s *search) ownDevice(t int) int {
	devices := s.layouts[t].Devices
	return devices[s.random.Below(len(devices))]
}

// pickFew picks up to three tables, mostly of one device, to trade places with t.
func (s *search) pickFew(t int) {
	d := s.elsewhere(t)
	for range s.random.Below(4) {
		switch s.random.Below(4) {
		case 0:
			d = s.ownDevice(t)
		case 1:
			d = s.elsewhere(t)
		}
		s.pick(s.tableOn(d))
	}
	if n := len(s.picked); n > 1 && s.random.Below(2) == 0 {
		other := s.random.Below(n)
		s.picked[0], s.picked[other] = s.picked[other], s.picked[0]
	}
}

// pickOnTwoHosts clears enough for a table that spans a host to come or go.
func (s *search) pickOnTwoHosts(t int) {
	hosts := [2]int{s.ownDevice(t) / s.PerHost, s.elsewhere(t) / s.PerHost}
	for range 4 + s.random.Below(12) {
		s.pick(s.tableOn(hosts[s.random.Below(2)]*s.PerHost + s.random.Below(s.PerHost)))
	}
	if s.meter.Spend(100); s.random.Below(2) == 0 {
		slices.SortFunc(s.picked, func(a, b int) int { return cmp.Or(cmp.Compare(s.size(b), s.size(a)), a-b) })
	}
}

// size weighs a table under its present cut against a device.
func (s *state) size(t int) float64 { return s.Tables[t].Cuts[s.layouts[t].Cut].Total.Dot(s.unit) }
