package world

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Launcher names what started a process. The names are stable, and are the
// values that TUTTI_LAUNCHER accepts.
type Launcher string

// The launchers, in the order in which [Detect] looks for them.
const (
	Torchrun   Launcher = "torchrun"
	OpenMPI    Launcher = "openmpi"
	MVAPICH2   Launcher = "mvapich2"
	Hydra      Launcher = "hydra" // the mpiexec of MPICH, Intel MPI and MVAPICH
	Flux       Launcher = "flux"
	PALS       Launcher = "pals"
	Slurm      Launcher = "slurm" // a step of srun, not a batch script
	PMI        Launcher = "pmi"   // any other PMI or PMIx server
	Plain      Launcher = "plain" // RANK and WORLD_SIZE, set by hand or by a script
	Kubernetes Launcher = "kubernetes"
	NoLauncher Launcher = "none"
)

// IsMPI reports whether l is able to start MPI jobs. Torchrun, Plain and
// Kubernetes only number their processes, which must find each other by
// themselves; under NoLauncher the process is alone.
func (l Launcher) IsMPI() bool {
	switch l {
	case OpenMPI, MVAPICH2, Hydra, Flux, PALS, Slurm, PMI:
		return true
	default:
		return false
	}
}

// Maybe is a number that a launcher may not have told. In JSON it is the
// number or null.
type Maybe[I Integer] struct {
	Value I // zero unless Known
	Known bool
}

func known[I Integer](v I) Maybe[I] { return Maybe[I]{v, true} }

// String returns the number, or "unknown".
func (m Maybe[I]) String() string {
	if !m.Known {
		return "unknown"
	}
	return fmt.Sprint(m.Value)
}

// MarshalJSON writes the number, or null.
func (m Maybe[I]) MarshalJSON() ([]byte, error) {
	if !m.Known {
		return []byte("null"), nil
	}
	return json.Marshal(m.Value)
}

// UnmarshalJSON reads a number, or null.
func (m *Maybe[I]) UnmarshalJSON(data []byte) error {
	var v *I
	if err := json.Unmarshal(data, &v); err != nil {
		return err
	}
	*m = Maybe[I]{}
	if v != nil {
		*m = known(*v)
	}
	return nil
}

// Launch is what one launcher told a process about its position.
type Launch struct {
	Launcher  Launcher    `json:"launcher"`
	Rank      Maybe[Rank] `json:"rank"`
	Size      Maybe[Rank] `json:"size"`
	LocalRank Maybe[Rank] `json:"local_rank"`
	LocalSize Maybe[Rank] `json:"local_size"`
	Node      Maybe[int]  `json:"node"`
	NumNodes  Maybe[int]  `json:"num_nodes"`
}

// World returns the process's World, with one worker, or an error that lists
// what the launcher did not tell. A collectives.Group knows its World under any
// launcher.
func (l Launch) World() (World, error) {
	var unknown []string
	for _, v := range []struct {
		name  string
		known bool
	}{
		{"rank", l.Rank.Known}, {"size", l.Size.Known},
		{"local rank", l.LocalRank.Known}, {"local size", l.LocalSize.Known},
		{"node", l.Node.Known}, {"node count", l.NumNodes.Known},
	} {
		if !v.known {
			unknown = append(unknown, v.name)
		}
	}
	if unknown != nil {
		return World{}, fmt.Errorf("world: launcher %s does not tell the %s; a collectives.Group can find out",
			l.Launcher, strings.Join(unknown, ", "))
	}
	return World{
		node:  placeOf(l.Node.Value, l.NumNodes.Value),
		rank:  placeOf(int(l.Rank.Value), int(l.Size.Value)),
		local: placeOf(int(l.LocalRank.Value), int(l.LocalSize.Value)),
	}.checked()
}
