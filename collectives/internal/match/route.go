package match

import (
	"github.com/tutti-hpc/tutti/collectives/internal/call"
	"github.com/tutti-hpc/tutti/collectives/internal/transport/overshm"
)

// A route is how this rank reaches another.
type route struct {
	rank         Rank
	hostRank     int  // its number in shared memory, or otherHost
	diverted     bool // its frames follow its backlog over the network
	greeted      bool
	transferSize int             // see pull
	knownType    map[uint64]bool // it has been told their names
	gone         bool            // nothing more is sent to it
	reported     bool            // and the contexts have been told
	lost         error           // why, unless it left in good order
}

const otherHost = -1

// UseSharedMemory reaches ranks through host from now on, and takes it over.
// Nothing that they sent before may be still on its way.
func (e *Endpoint) UseSharedMemory(host *overshm.Transport, ranks []Rank) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, rank := range ranks {
		e.route(rank).hostRank = i
	}
	e.oneHost = len(ranks) == int(e.net.Size())
	e.fromHost = func(from int, frame []byte) { e.deliver(ranks[from], frame) }
	e.host.Store(host)
	e.Engine.Wake() // to arm it
}

func (e *Endpoint) route(rank Rank) *route {
	r := e.routes[rank]
	if r == nil {
		r = &route{rank: rank, hostRank: otherHost, transferSize: firstTransfer}
		e.routes[rank] = r
	}
	return r
}

// send sends e.header and body. The lock keeps frames in order.
func (e *Endpoint) send(to *route, body []byte) {
	if to.gone {
		return
	}
	if to.hostRank == otherHost || to.diverted {
		e.net.Send(to.rank, bytesOf(&e.header), body)
	} else if host := e.host.Load(); host != nil {
		if sent := host.Send(to.hostRank, bytesOf(&e.header), body); !sent {
			e.noteBacklog(to)
		}
	}
}

func (e *Endpoint) noteBacklog(to *route) {
	if e.retired {
		e.divertBacklog(to)
	} else {
		e.greet(to) // or the backlog could wait for a rank that has gone
		e.expect()
	}
}

func (e *Endpoint) divertBacklog(to *route) {
	if host := e.host.Load(); host != nil && to.hostRank != otherHost {
		for _, frame := range host.TakeBacklog(to.hostRank) {
			to.diverted = true
			e.net.Send(to.rank, frame, nil)
		}
	}
}

// expect tells the engine of new work, unless that came up as it polled.
func (e *Endpoint) expect() {
	if !e.polling {
		e.Engine.Expect()
	}
}

// greet has the network report the end of a rank on this host, which shared
// memory cannot.
func (e *Endpoint) greet(to *route) {
	if to.hostRank != otherHost && !to.greeted {
		to.greeted, e.header = true, header{kind: kindHello}
		e.net.Send(to.rank, bytesOf(&e.header), nil)
	}
}

// nameType tells a rank, once, what to call a type in an error.
func (e *Endpoint) nameType(to *route, t *call.Type) {
	const maxName = 200
	if to.knownType == nil {
		to.knownType = map[uint64]bool{}
	}
	if !to.knownType[t.ID] {
		to.knownType[t.ID], e.header = true, header{kind: kindTypeName, typeID: t.ID}
		e.send(to, []byte(t.Name[:min(len(t.Name), maxName)]))
	}
}
