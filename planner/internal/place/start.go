package place

// balancedStart places everything, largest first, where the least is held so
// far, weighing each resource by how scarce it is. It may overfill devices.
func (m *Model) balancedStart(meter *Meter) *Assignment {
	weight, held := m.unit(), sum(m.base).Plus(m.demand())
	n := float64(len(m.Capacity))
	weight.HBM *= held.HBM * weight.HBM / n
	weight.DDR *= held.DDR * weight.DDR / n
	weighed := func(l Load) Load { return Load{l.Dot(weight), l.HBM, l.DDR} }
	roomiest := func(b *bins, need Load) int {
		bin := b.lightest(need, nil)
		if bin == None {
			bin = b.lightest(anyRoom, nil)
		}
		meter.Spend(b.work())
		return bin
	}

	a := m.newAssignment()
	excess := make([]Load, len(m.base)) // what is held, less the capacity
	for d := range excess {
		excess[d] = m.base[d].Minus(m.Capacity[d])
	}
	binOf := func(excess Load) (float64, Load) { return excess.Dot(weight), Load{}.Minus(excess) }
	fill := func(first, count int, pieces []int) {
		devices := newBins(count, func(i int) (float64, Load) { return binOf(excess[first+i]) })
		for _, i := range LargestFirst(len(pieces), func(i int) float64 { return m.pieces[pieces[i]].Dot(weight) }) {
			if meter.Err() != nil {
				return
			}
			load := m.pieces[pieces[i]].Load
			bin := roomiest(devices, load)
			devices.add(bin, weighed(load))
			a.device[pieces[i]] = first + bin
			excess[first+bin] = excess[first+bin].Plus(load)
		}
	}

	hosts := newBins(m.Hosts, func(h int) (float64, Load) { return binOf(sum(m.onHost(excess, h))) })
	for i := range m.groups {
		if g := &m.groups[i]; g.pin != None {
			hosts.add(g.pin, weighed(m.total(g)))
		}
	}
	bound := make([][]int, m.Hosts)
	for _, i := range LargestFirst(len(m.groups), func(i int) float64 { return m.total(&m.groups[i]).Dot(weight) }) {
		g := &m.groups[i]
		host := g.pin
		if host == None {
			host = roomiest(hosts, m.total(g))
			hosts.add(host, weighed(m.total(g)))
		}
		a.host[i] = host
		addTo(m.onHost(excess, host), g.row)
		bound[host] = append(bound[host], g.pieces...)
	}
	for h, pieces := range bound {
		if len(pieces) > 0 {
			fill(h*m.PerHost, m.PerHost, pieces)
		}
	}
	var loose []int
	for p, piece := range m.pieces {
		if piece.group == None {
			loose = append(loose, p)
		}
	}
	fill(0, len(excess), loose)
	return a
}
