package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

func launchTutti(t *testing.T, l testjob.Launcher, env []string, args ...string) testjob.Result {
	t.Helper()
	return testjob.Run(t, l, testjob.Program{Path: testjob.Build(t, "."), Args: args, Env: env})
}

func TestInfoFromTheEnvironment(t *testing.T) {
	result := launchTutti(t, testjob.Direct{}, []string{"RANK=2", "MASTER_ADDR=127.0.0.1:1"}, "info", "--env", "--json")
	assert.JSONEq(t, `{"launcher": "plain", "rank": 2, "size": null, "local_rank": null, "local_size": null,
		"node": null, "num_nodes": null}`, result.Stdout)

	result = launchTutti(t, testjob.Direct{}, []string{"RANK=4", "WORLD_SIZE=4"}, "info", "--env", "--json")
	assert.NotZero(t, result.Status)
	assert.Empty(t, result.Stdout)
	assert.Contains(t, result.Stderr, "WORLD_SIZE")
}

func TestInfoTable(t *testing.T) {
	result := launchTutti(t, testjob.TCP{Ranks: 2}, []string{"GOMAXPROCS=1", "TUTTI_SHM=off"}, "info")
	require.Zero(t, result.Status, result.Stderr)
	assert.Regexp(t, `transport +tcp\nshared memory +off\n`, result.Stdout)
	assert.Regexp(t, `(?m)^\S+ +1 +1 +\S+ +1$`, result.Stdout)
	assert.Contains(t, result.Stdout, "--bind-to none")
}

func TestInfoOnUnevenHosts(t *testing.T) {
	testjob.NeedMPI(t)
	result := launchTutti(t, testjob.Hosts{Ranks: []int{2, 1, 3}}, nil, "info", "--json")
	var job jobInfo
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &job), result.Stderr)
	assert.Equal(t, "mpi", job.Transport)
	assert.Contains(t, job.Library, "MPI")
	assert.True(t, job.SharedMemory)
	var hosts []string
	var locals []int
	for _, r := range job.Ranks {
		hosts, locals = append(hosts, r.Host), append(locals, int(r.LocalRank))
	}
	assert.Equal(t, []string{"host1", "host1", "host2", "host3", "host3", "host3"}, hosts)
	assert.Equal(t, []int{0, 1, 0, 0, 1, 2}, locals)
}

func TestInfoNamesTheProtectionFromStaleData(t *testing.T) {
	testjob.NeedMPI(t)
	for env, want := range map[string]string{
		"GODEBUG=":               `(pinned pages stay in place|registration caches are off, since this kernel)`,
		"GODEBUG=madvdontneed=1": `registration caches are off`,
		"GODEBUG=madvdontneed=1 OMPI_MCA_mpi_leave_pinned=1": `none, .*OMPI_MCA_mpi_leave_pinned=1`,
	} {
		result := launchTutti(t, testjob.MPI{Ranks: 2}, strings.Fields(env), "info")
		assert.Regexp(t, `RDMA protection +`+want, result.Stdout, result.Stderr)
	}
}
