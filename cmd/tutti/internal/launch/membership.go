package launch

import "github.com/tutti-hpc/tutti/internal/runreport"

// A membership follows the ranks into the job and out of it, to find one whose
// status of 0 is no success. It knows nothing of ranks that do not use tutti.
type membership struct {
	size        int
	joins       map[int]int // how often each rank has begun to join
	waiting     map[int]bool
	initialized map[int]bool // and MPI is not finalized
}

func newMembership(size int) membership {
	return membership{size, map[int]int{}, map[int]bool{}, map[int]bool{}}
}

func (m membership) hear(r report) {
	if r.number != m.size && r.number != 0 {
		return // of some job that a rank has started by hand
	}
	switch r.event {
	case runreport.Joining:
		m.joins[r.rank]++
		m.waiting[r.rank] = true
	case runreport.Waited:
		delete(m.waiting, r.rank)
	case runreport.Initialized:
		m.initialized[r.rank] = true
	case runreport.Finalized:
		delete(m.initialized, r.rank)
	}
}

// neverJoined returns the exit of a rank that others wait for in vain, or nil.
func (m membership) neverJoined(exits []exit) *exit {
	gaveUp := map[int]bool{}
	for _, e := range exits {
		gaveUp[e.rank] = !e.forced
	}
	awaited := 0
	for rank := range m.waiting {
		if !gaveUp[rank] {
			awaited = max(awaited, m.joins[rank])
		}
	}
	return blame(exits, "without joining the job, while other ranks waited for it", func(rank int) bool { return m.joins[rank] < awaited })
}

// neverFinalized returns the exit of a rank that left MPI running, or nil.
func (m membership) neverFinalized(exits []exit) *exit {
	return blame(exits, "in mid-job, without finalizing MPI", func(rank int) bool { return m.initialized[rank] })
}

// blame turns the first success of a guilty rank into a failure.
func blame(exits []exit, fault string, guilty func(rank int) bool) *exit {
	for _, e := range exits {
		if e.rank != noRank && e.status == 0 && !e.forced && guilty(e.rank) {
			return &exit{process: e.process, status: 1, fault: fault}
		}
	}
	return nil
}
