package grouptest_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
	"github.com/tutti-hpc/tutti/collectives/internal/harness"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// Each case runs again in a child process, where it is meant to fail.
func TestFailureOnOneRankFailsTheTest(t *testing.T) {
	const failing = "GROUPTEST_FAILING"
	for name, run := range map[string]func(*testing.T, int, harness.Body){
		"goroutines": grouptest.Run, "mpi": grouptest.RunMPI, "tcp": grouptest.RunTCP,
	} {
		t.Run(name, func(t *testing.T) {
			if name == "mpi" {
				testjob.NeedMPI(t)
			}
			if os.Getenv(failing) != "" {
				run(t, 3, func(t *testing.T, g *collectives.Group) {
					if g.Rank() == 1 {
						t.Error("the answer is wrong")
					}
					// Nobody sends, so only the failure can end this.
					_, _ = collectives.RecvAny(context.Background(), g, []int{0})
				})
				return
			}
			p := testjob.Self(t)
			p.Env = append(p.Env, failing+"=1")
			result := testjob.Run(t, testjob.Direct{}, p)
			assert.NotZero(t, result.Status)
			assert.Contains(t, result.Stdout, "the answer is wrong")
			assert.NotContains(t, result.Stdout, "deadline")
		})
	}
}
