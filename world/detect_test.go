package world_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/world"
)

func detectIn(env map[string]string) (world.Launch, error) {
	return world.DetectFrom(func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
}

// variables parses "A=1 B=2".
func variables(assignments string) map[string]string {
	env := map[string]string{}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		env[name] = value
	}
	return env
}

// summary gives the launcher, then rank/size, local rank/local size and node/nodes.
func summary(l world.Launch) string {
	text := fmt.Sprintf("%s %v/%v %v/%v %v/%v", l.Launcher, l.Rank, l.Size, l.LocalRank, l.LocalSize, l.Node, l.NumNodes)
	return strings.ReplaceAll(text, "unknown", "?")
}

func TestRecordedLaunchers(t *testing.T) {
	for _, c := range readCases[struct {
		Name, Error string
		Env         map[string]string
		Want        world.Launch
	}](t, "launchers.json") {
		t.Run(c.Name, func(t *testing.T) {
			got, err := detectIn(c.Env)
			if c.Error != "" {
				require.ErrorContains(t, err, strings.Fields(c.Error)[0])
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.Want, world.Launch{Rank: got.Rank, Size: got.Size, LocalRank: got.LocalRank, LocalSize: got.LocalSize})
		})
	}
}

// launchers is in order of precedence.
var launchers = []struct {
	env, want string
	isMPI     bool
}{
	{"TORCHELASTIC_RUN_ID=x RANK=6 WORLD_SIZE=8 LOCAL_RANK=2 LOCAL_WORLD_SIZE=4 GROUP_RANK=1 GROUP_WORLD_SIZE=2", "torchrun 6/8 2/4 1/2", false},
	{"OMPI_COMM_WORLD_RANK=7 OMPI_COMM_WORLD_SIZE=9 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=3 " +
		"OMPI_MCA_orte_num_nodes=3 OMPI_COMM_WORLD_NODE_RANK=1 OMPI_UNIVERSE_SIZE=2", "openmpi 7/9 1/3 ?/3", true},
	{"MV2_COMM_WORLD_RANK=8 MV2_COMM_WORLD_SIZE=10 MV2_COMM_WORLD_LOCAL_RANK=3 MV2_COMM_WORLD_LOCAL_SIZE=5", "mvapich2 8/10 3/5 ?/?", true},
	{"PMI_RANK=9 PMI_SIZE=11 MPI_LOCALRANKID=4 MPI_LOCALNRANKS=6 HYDRA_BSTRAP_NODE_ID=0", "hydra 9/11 4/6 ?/?", true},
	{"FLUX_TASK_RANK=10 FLUX_JOB_SIZE=12 FLUX_TASK_LOCAL_ID=5 FLUX_JOB_NNODES=2", "flux 10/12 5/? ?/2", true},
	{"PALS_RANKID=11 PALS_LOCAL_RANKID=0 PALS_LOCAL_SIZE=2 PALS_NODEID=5", "pals 11/? 0/2 5/?", true},
	{"SLURM_PROCID=4 SLURM_STEP_NUM_TASKS=7 SLURM_LOCALID=1 SLURM_NODEID=1 SLURM_STEP_NUM_NODES=3 " +
		"SLURM_STEP_TASKS_PER_NODE=3,2(x2) SLURM_GTIDS=1,4 SLURM_NTASKS_PER_NODE=9", "slurm 4/7 1/2 1/3", true},
	{"PMI_RANK=12 PMI_SIZE=14", "pmi 12/14 ?/? ?/?", true},
	{"RANK=13 WORLD_SIZE=15", "plain 13/15 ?/? ?/?", false},
	{"JOB_COMPLETION_INDEX=14", "kubernetes 14/? ?/? ?/?", false},
	{"", "none 0/1 0/1 0/1", false},
}

func TestOuterLaunchersLendNothing(t *testing.T) {
	env := map[string]string{}
	for _, inner := range slices.Backward(launchers) {
		maps.Copy(env, variables(inner.env))
		assert.Equal(t, inner.want, summary(must(detectIn(variables(inner.env)))))
		nested := must(detectIn(env))
		assert.Equal(t, inner.want, summary(nested))
		assert.Equal(t, inner.isMPI, nested.Launcher.IsMPI(), inner.want)
	}
}

func TestOverrideBeatsPrecedence(t *testing.T) {
	for _, l := range launchers {
		env := variables(launchers[1].env + " " + l.env + " TUTTI_LAUNCHER=" + strings.Fields(l.want)[0])
		assert.Equal(t, l.want, summary(must(detectIn(env))))
	}
}

func TestDetect(t *testing.T) {
	const step = "SLURM_PROCID=6 SLURM_STEP_NUM_TASKS=7 SLURM_LOCALID=0 "
	for _, c := range []struct{ name, env, want string }{
		{"last node of a Slurm list", step + "SLURM_NODEID=3 SLURM_STEP_TASKS_PER_NODE=2(x3),1", "slurm 6/7 0/1 3/?"},
		{"Slurm without the list", step + "SLURM_GTIDS=0,3,6", "slurm 6/7 0/3 ?/?"},
		{"Slurm list without a node", step + "SLURM_STEP_TASKS_PER_NODE=2(x3),1", "slurm 6/7 0/? ?/?"},
		{"huge Slurm repeat", step + "SLURM_NODEID=3 SLURM_STEP_TASKS_PER_NODE=1(x2000000000)", "slurm 6/7 0/1 3/?"},
		{"Hydra's port under an outer PMI", "MPI_LOCALRANKID=1 PMI_ID=3 PMI_RANK=0 PMI_SIZE=2", "hydra 3/? 1/? ?/?"},
		{"PMIx alone", "PMIX_RANK=3", "pmi 3/? ?/? ?/?"},
		{"a size alone is not a lone process", "WORLD_SIZE=4", "plain ?/4 ?/? ?/?"},
		{"all ranks here means one node", "RANK=1 WORLD_SIZE=2 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", "plain 1/2 1/2 0/1"},
		{"blanked variables mark nothing", "RANK= WORLD_SIZE= OMPI_COMM_WORLD_RANK= TUTTI_LAUNCHER=", "none 0/1 0/1 0/1"},
		{"malformed leftovers are not read", "FLUX_TASK_RANK=1 RANK=x SLURM_STEP_NUM_TASKS=y", "flux 1/? ?/? ?/?"},
		{"override without the mark", "TUTTI_LAUNCHER=Slurm SLURM_PROCID=2", "slurm 2/? ?/? ?/?"},
		{"ranks started in srun's only task", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 RANK=1 WORLD_SIZE=2", "plain 1/2 ?/? ?/?"},
		{"the same with PMIx", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0 RANK=1", "plain 1/? ?/? ?/?"},
		{"the same with PMI-2", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMI_RANK=0 PMI_SIZE=1 RANK=1", "plain 1/? ?/? ?/?"},
		{"the same under Flux", "FLUX_TASK_RANK=0 FLUX_JOB_SIZE=1 PMI_RANK=0 PMI_SIZE=1 RANK=1", "plain 1/? ?/? ?/?"},
		{"srun's only task", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 WORLD_SIZE=1", "slurm 0/1 ?/? ?/?"},
		{"srun --mpi=cray_shasta", step + "SLURM_GTIDS=5,6 PALS_RANKID=6 PALS_LOCAL_RANKID=0 PALS_NODEID=2", "slurm 6/7 0/2 ?/?"},
		{"leading zeros are decimal", "RANK=010", "plain 10/? ?/? ?/?"},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.want, summary(must(detectIn(variables(c.env)))))
		})
	}
}

func TestDetectIgnoresSpaceAroundValues(t *testing.T) {
	l := must(detectIn(map[string]string{"RANK": " 1\r", "WORLD_SIZE": "2\n", "TUTTI_LAUNCHER": "plain\r"}))
	assert.Equal(t, "plain 1/2 ?/? ?/?", summary(l))
}

func TestBadVariablesAreNamed(t *testing.T) {
	const step = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=7 SLURM_NODEID=2 "
	for env, want := range map[string]string{
		"RANK=-1":                                 "RANK is out of range: -1",
		"RANK=4294967295":                         "RANK is out of range",
		"RANK=99999999999999999999":               "RANK is out of range",
		"RANK=1.0":                                `RANK is not an integer: "1.0"`,
		"RANK= WORLD_SIZE=4":                      `RANK is not an integer: ""`,
		"RANK=0 WORLD_SIZE=0":                     "WORLD_SIZE is out of range: 0",
		"RANK=4 WORLD_SIZE=4":                     "RANK=4 is not below WORLD_SIZE=4",
		"RANK=0 LOCAL_RANK=2 LOCAL_WORLD_SIZE=2":  "LOCAL_RANK=2 is not below LOCAL_WORLD_SIZE=2",
		"RANK=0 WORLD_SIZE=2 LOCAL_RANK=2":        "LOCAL_RANK=2 is not below WORLD_SIZE=2",
		"RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=3":  "LOCAL_WORLD_SIZE=3 is more than WORLD_SIZE=2",
		step + "SLURM_STEP_NUM_NODES=2":           "SLURM_NODEID=2 is not below SLURM_STEP_NUM_NODES=2",
		step + "SLURM_STEP_NUM_NODES=8":           "SLURM_STEP_NUM_NODES=8 is more than",
		step + "SLURM_STEP_TASKS_PER_NODE=4,3":    "SLURM_NODEID=2 is not among the 2 nodes",
		step + "SLURM_STEP_TASKS_PER_NODE=2(x3),": "SLURM_STEP_TASKS_PER_NODE is malformed",
		step + "SLURM_STEP_TASKS_PER_NODE=2(x0)":  "SLURM_STEP_TASKS_PER_NODE is malformed",
		step + "SLURM_STEP_TASKS_PER_NODE=2(3)":   "SLURM_STEP_TASKS_PER_NODE is malformed",
		step + "SLURM_GTIDS=1,,2":                 "SLURM_GTIDS is malformed",
		"TUTTI_LAUNCHER=mpirun":                   `TUTTI_LAUNCHER="mpirun" names no launcher: use torchrun, openmpi,`,
		"TUTTI_LAUNCHER=openmpi RANK=0":           "TUTTI_LAUNCHER=openmpi, but OMPI_COMM_WORLD_RANK is not set",
	} {
		assert.ErrorContains(t, errorOf(detectIn(variables(env))), want, env)
	}
}

func TestLaunchWorld(t *testing.T) {
	torchrun, openMPI := must(detectIn(variables(launchers[0].env))), must(detectIn(variables(launchers[1].env)))
	assert.Equal(t, must(world.New(2, 4, 1, 6)), must(torchrun.World()))
	assert.Equal(t, world.World{}, must(must(detectIn(nil)).World()))
	assert.ErrorContains(t, errorOf(openMPI.World()), "openmpi does not tell the node;")
}

func TestLaunchJSON(t *testing.T) {
	assert.JSONEq(t,
		`{"launcher": "plain", "rank": 0, "size": 3, "local_rank": null, "local_size": null, "node": null, "num_nodes": null}`,
		string(must(json.Marshal(must(detectIn(variables("RANK=0 WORLD_SIZE=3")))))))
}
