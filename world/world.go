package world

import (
	"cmp"
	"fmt"
	"math"
)

// World is the position of one worker in a job: nodes hold ranks, and ranks
// hold workers (goroutines). Nodes may hold different numbers of ranks, in any
// order, so a per-node count is that of this node alone. All ranks are taken to
// have the same number of workers.
//
// A World is immutable and comparable. The zero World is a lone process with
// one worker.
type World struct {
	node   place // this node among the job's
	rank   place // this rank among the job's
	local  place // this rank among the node's
	worker place // this worker among the rank's
}

// place is a position in 0..last. Keeping last, not the count, makes the zero
// value 0 of 1.
type place struct{ index, last int }

func placeOf(index, count int) place { return place{index, count - 1} }

func (p place) count() int { return p.last + 1 }

func (p place) check(indexName, countName string) error {
	if err := checkCount(countName, p.count()); err != nil {
		return err
	}
	if p.index < 0 || p.index > p.last {
		return fmt.Errorf("world: %s is %d, outside 0 to %d (%s is %d)", indexName, p.index, p.last, countName, p.count())
	}
	return nil
}

func checkCount(name string, n int) error {
	if n < 1 {
		return fmt.Errorf("world: %s is %d, and must be at least 1", name, n)
	}
	return nil
}

const maxRanks = int(min(uint64(NoRank-1), math.MaxInt))

// New returns the World of a worker, numbered across the whole job, where
// equal nodes hold consecutive ranks. For any other placement use [FromHosts].
func New(nodes, ranksPerNode, workersPerRank, worker int) (World, error) {
	if err := cmp.Or(
		checkCount("num_nodes", nodes),
		checkCount("ranks_per_node", ranksPerNode),
		checkCount("workers_per_rank", workersPerRank),
	); err != nil {
		return World{}, err
	}
	if nodes > maxRanks/ranksPerNode {
		return World{}, fmt.Errorf("world: %d nodes of %d ranks exceed the limit of %d ranks", nodes, ranksPerNode, maxRanks)
	}
	size := nodes * ranksPerNode
	if err := checkWorkerCount(size, workersPerRank); err != nil {
		return World{}, err
	}
	if err := placeOf(worker, size*workersPerRank).check("worker", "num_workers"); err != nil {
		return World{}, err
	}
	w := inBlocks(worker/workersPerRank, size, ranksPerNode)
	w.worker = placeOf(worker%workersPerRank, workersPerRank)
	return w, nil
}

func checkWorkerCount(size, workersPerRank int) error {
	if workersPerRank > math.MaxInt/size {
		return fmt.Errorf("world: %d ranks of %d workers are more than an int can count", size, workersPerRank)
	}
	return nil
}

// inBlocks fills nodes of perNode ranks in order; the last may be short.
func inBlocks(rank, size, perNode int) World {
	node := rank / perNode
	return World{
		node:  place{node, (size - 1) / perNode},
		rank:  placeOf(rank, size),
		local: placeOf(rank%perNode, min(perNode, size-node*perNode)),
	}
}

// FromHosts returns the exact World of rank, with one worker, in a job whose
// rank r runs on hosts[r]. Nodes are numbered by their lowest rank, and a
// node's ranks in ascending order. It does not keep hosts.
func FromHosts[H comparable](hosts []H, rank Rank) (World, error) {
	if uint64(rank) >= uint64(len(hosts)) {
		return World{}, fmt.Errorf("world: rank %d has no host: the list has %d", rank, len(hosts))
	}
	nodeOf := make(map[H]int)
	var localRank, localSize int
	for r, host := range hosts {
		if _, seen := nodeOf[host]; !seen {
			nodeOf[host] = len(nodeOf)
		}
		if host == hosts[rank] {
			if r == int(rank) {
				localRank = localSize
			}
			localSize++
		}
	}
	return World{
		node:  placeOf(nodeOf[hosts[rank]], len(nodeOf)),
		rank:  placeOf(int(rank), len(hosts)),
		local: placeOf(localRank, localSize),
	}.checked()
}

// checked returns w if some job could contain it.
func (w World) checked() (World, error) {
	if err := cmp.Or(
		w.node.check("node", "num_nodes"),
		w.rank.check("rank", "num_ranks"),
		w.local.check("rank_of_node", "ranks_per_node"),
		w.worker.check("worker_of_rank", "workers_per_rank"),
	); err != nil {
		return World{}, err
	}
	size := w.rank.count()
	if size > maxRanks {
		return World{}, fmt.Errorf("world: num_ranks is %d, over the limit of %d", size, maxRanks)
	}
	// Every other node holds a rank, and every other rank is on a node.
	elsewhere, otherNodes := size-w.local.count(), w.node.last
	if elsewhere < otherNodes || (elsewhere > 0 && otherNodes == 0) {
		return World{}, fmt.Errorf("world: num_ranks %d cannot be spread over num_nodes %d with ranks_per_node %d on this node",
			size, w.node.count(), w.local.count())
	}
	if err := checkWorkerCount(size, w.worker.count()); err != nil {
		return World{}, err
	}
	return w, nil
}

// ForWorker returns the World of worker i of n within this rank.
func (w World) ForWorker(i, n int) (World, error) {
	w.worker = placeOf(i, n)
	return w.checked()
}

// Replicate returns the World in which each run of factor adjacent ranks acts
// as one rank, as tensor-parallel ranks that read the same samples do. The
// factor must divide the number of ranks. Workers within the rank are kept.
//
// For a factor above 1 the result's nodes are notional, not machines: the new
// ranks fill, in order, nodes of the job's mean size rounded up, and the last
// node may be short. All ranks agree on that layout, however uneven the hosts.
func (w World) Replicate(factor int) (World, error) {
	if err := checkCount("the replication factor", factor); err != nil {
		return World{}, err
	}
	size := w.rank.count()
	if size%factor != 0 {
		return World{}, fmt.Errorf("world: the replication factor %d does not divide the %d ranks", factor, size)
	}
	if factor == 1 {
		return w, nil
	}
	perNode := (size-1)/w.node.count() + 1
	replica := inBlocks(w.rank.index/factor, size/factor, perNode)
	replica.worker = w.worker
	return replica, nil
}

// Node is this node's number in the job.
func (w World) Node() int { return w.node.index }

// NumNodes is the number of nodes in the job.
func (w World) NumNodes() int { return w.node.count() }

// IsMultinode reports whether the job has more than one node.
func (w World) IsMultinode() bool { return w.NumNodes() > 1 }

// Rank is this rank's number in the job.
func (w World) Rank() Rank { return Rank(w.rank.index) }

// Size is the number of ranks in the job.
func (w World) Size() Rank { return Rank(w.rank.count()) }

// LocalRank is this rank's number on its node.
func (w World) LocalRank() Rank { return Rank(w.local.index) }

// LocalSize is the number of ranks on this node.
func (w World) LocalSize() Rank { return Rank(w.local.count()) }

// Worker is this worker's number in the job.
func (w World) Worker() int { return w.rank.index*w.WorkersPerRank() + w.WorkerOfRank() }

// NumWorkers is the number of workers in the job.
func (w World) NumWorkers() int { return w.rank.count() * w.WorkersPerRank() }

// WorkerOfNode is this worker's number on its node.
func (w World) WorkerOfNode() int { return w.local.index*w.WorkersPerRank() + w.WorkerOfRank() }

// WorkersPerNode is the number of workers on this node.
func (w World) WorkersPerNode() int { return w.local.count() * w.WorkersPerRank() }

// WorkerOfRank is this worker's number within its rank.
func (w World) WorkerOfRank() int { return w.worker.index }

// WorkersPerRank is the number of workers in each rank.
func (w World) WorkersPerRank() int { return w.worker.count() }

// IsLeader reports whether this is the job's first worker.
func (w World) IsLeader() bool { return w.Worker() == 0 }

// IsLocalLeader reports whether this is the node's first worker.
func (w World) IsLocalLeader() bool { return w.WorkerOfNode() == 0 }

// String describes the position, for logs.
func (w World) String() string {
	return fmt.Sprintf("rank %d of %d (node %d of %d, local rank %d of %d, worker %d of %d)",
		w.Rank(), w.Size(), w.Node(), w.NumNodes(), w.LocalRank(), w.LocalSize(), w.WorkerOfRank(), w.WorkersPerRank())
}
