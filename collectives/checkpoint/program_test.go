package checkpoint

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// programVariable turns the test binary into a rank of one of programs.
const programVariable = "CHECKPOINT_TEST_PROGRAM"

var programs = map[string]func(settings string){"job": program((*job).main)}

func program[T any](run func(*T, context.Context, *collectives.Group) error) func(string) {
	return func(settings string) {
		collectives.Main(func(ctx context.Context, g *collectives.Group) error {
			var p T
			if err := json.Unmarshal([]byte(settings), &p); err != nil {
				return err
			}
			return run(&p, ctx, g)
		})
	}
}

func programFor[T any](t testing.TB, name string, settings T) testjob.Program {
	text, err := json.Marshal(settings)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	return testjob.Program{Path: self, Env: []string{programVariable + "=" + name + " " + string(text)}}
}

func TestMain(m *testing.M) {
	name, settings, isRank := strings.Cut(os.Getenv(programVariable), " ")
	if !isRank {
		os.Exit(m.Run())
	}
	programs[name](settings)
}
