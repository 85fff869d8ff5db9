package checkpoint

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/collectives/grouptest"
)

type model struct {
	Step    int
	Weights []float64
	Notes   map[string]int
}

func modelAt(version int) model {
	return model{version, []float64{float64(version), 0.5}, map[string]int{"version": version}}
}

// A rank is one rank of a test, with its store.
type rank struct {
	*testing.T
	*Store
	ctx context.Context
}

// inGroup runs a job whose ranks are goroutines.
func inGroup(t *testing.T, ranks int, body func(ctx context.Context, t *testing.T, g *collectives.Group)) {
	t.Helper()
	grouptest.Run(t, ranks, func(t *testing.T, g *collectives.Group) { body(t.Context(), t, g) })
}

// inStore is inGroup with a store open on dir.
func inStore(t *testing.T, dir string, ranks int, body func(r rank)) {
	t.Helper()
	inGroup(t, ranks, func(ctx context.Context, t *testing.T, g *collectives.Group) {
		withStore(ctx, t, g, dir, body)
	})
}

func withStore(ctx context.Context, t *testing.T, g *collectives.Group, dir string, body func(r rank)) {
	s, err := Open(ctx, g, dir)
	require.NoError(t, err)
	defer func() { assert.NoError(t, s.Close()) }()
	body(rank{t, s, ctx})
}

// saved returns a directory in which a job has saved so many versions.
func saved(t *testing.T, ranks, versions int) string {
	dir := t.TempDir()
	inStore(t, dir, ranks, func(r rank) {
		for v := range versions {
			r.save(v + 1)
		}
	})
	return dir
}

func (r rank) localAt(version int) string { return fmt.Sprintf("rank %d at %d", r.g.Rank(), version) }

func (r rank) save(version int) {
	r.Helper()
	require.NoError(r, r.Save(r.ctx, modelAt(version), r.localAt(version)))
	assert.EqualValues(r, version, r.Version())
}

func (r rank) loads(want int) {
	r.Helper()
	global, local := model{}, ""
	version, err := r.Load(r.ctx, &global, &local)
	require.NoError(r, err)
	assert.EqualValues(r, want, version)
	assert.EqualValues(r, want, r.Version())
	assert.Equal(r, modelAt(want), global)
	assert.Equal(r, r.localAt(want), local)
}

// loadFails checks that Load fails with message and changes nothing.
func (r rank) loadFails(message string) {
	r.Helper()
	global, local := modelAt(-1), "untouched"
	_, err := r.Load(r.ctx, &global, &local)
	assert.ErrorContains(r, err, message)
	assert.Equal(r, modelAt(-1), global)
	assert.Equal(r, "untouched", local)
}

func onRank[T any](r rank, which collectives.Rank, there, elsewhere T) T {
	if r.g.Rank() == which {
		return there
	}
	return elsewhere
}

// at calls action when the coordinator first reaches a step.
func at(t *testing.T, s step, action func()) {
	action = sync.OnceFunc(action)
	onStep = func(r collectives.Rank, reached step) {
		if r == coordinator && reached == s {
			action()
		}
	}
	t.Cleanup(func() { onStep = nil })
}

var anyID = regexp.MustCompile(`[0-9a-f]{16}$`)

// listing returns the names in dir, with * for each id.
func listing(t testing.TB, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, anyID.ReplaceAllString(entry.Name(), "*"))
	}
	return names
}

func onlyMatch(t testing.TB, dir, pattern string) string {
	matches, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	require.Len(t, matches, 1)
	return matches[0]
}

func versionDir(t testing.TB, dir string, version int) string {
	return onlyMatch(t, dir, fmt.Sprintf("v%08d-*", version))
}

func contents(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func overwrite(t testing.TB, path string, data []byte) {
	require.NoError(t, os.WriteFile(path, data, 0o666))
}

func flipped(data []byte, i int) []byte {
	data = bytes.Clone(data)
	data[i] ^= 2
	return data
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// warnings collects what slog's default logger is told.
func warnings(t *testing.T) *bytes.Buffer {
	var text bytes.Buffer
	previous := log.Writer()
	log.SetOutput(&text)
	t.Cleanup(func() { log.SetOutput(previous) })
	return &text
}

// sorted gives all ranks the cases of a table in one order.
func sorted[V any](cases map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(cases)) {
			if !yield(key, cases[key]) {
				return
			}
		}
	}
}

func inspected(t testing.TB, dir string) []Version {
	versions, err := Inspect(dir)
	require.NoError(t, err)
	return versions
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
