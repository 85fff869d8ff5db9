package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

func launch(t *testing.T, l testjob.Launcher, args ...string) testjob.Result {
	t.Helper()
	return testjob.Run(t, l, testjob.Program{Path: testjob.Build(t, "."), Args: append([]string{"-json"}, args...)})
}

func clustering(t *testing.T, job testjob.Result) (r result) {
	t.Helper()
	require.Zero(t, job.Status, job.Stderr)
	require.NoError(t, json.Unmarshal([]byte(job.Stdout), &r))
	return r
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "points.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// The figures are scikit-learn's, on Optical Recognition of Handwritten Digits
// (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository).
func TestDigits(t *testing.T) {
	digits, err := filepath.Abs("../../../shared/data/digits.csv")
	require.NoError(t, err)
	if _, err := os.Stat(digits); err != nil {
		t.Skip(err)
	}
	launchers := []testjob.Launcher{testjob.Direct{}, testjob.Any(2), testjob.Any(3), testjob.Any(5), testjob.TCP{Ranks: 3}}
	if testjob.HasMPI() {
		launchers = append(launchers, testjob.MPI{Ranks: 1}, testjob.Hosts{Ranks: []int{2, 1, 3}})
	}
	for _, l := range launchers {
		t.Run(fmt.Sprintf("%T of %d", l, l.Size()), func(t *testing.T) {
			r := clustering(t, launch(t, l, "-k", "10", digits))
			assert.InDelta(t, 1167859.384007, r.Inertia, 1e-6)
			assert.Equal(t, []int{179, 120, 89, 178, 163, 370, 181, 199, 164, 154}, r.Sizes)
			assert.Equal(t, 14, r.Iterations)
		})
	}
}

func TestTieGoesToTheLowerCentreWithMoreRanksThanRows(t *testing.T) {
	r := clustering(t, launch(t, testjob.Any(4), "-k", "2", write(t, "0\n2\n1\n")))
	assert.Equal(t, result{Inertia: 0.5, Sizes: []int{2, 1}, Iterations: 2}, r)
}

func TestBadCellEndsEveryRank(t *testing.T) {
	job := launch(t, testjob.TCP{Ranks: 3}, "-k", "1", write(t, "x,y\n1,2\n3,oops\n"))
	assert.NotZero(t, job.Status)
	for rank := range 3 {
		assert.Regexp(t, fmt.Sprintf(`tutti: rank %d: .*line 3, column 2: "oops"`, rank), job.Stderr)
	}
}

func TestResumingGivesTheSameResult(t *testing.T) {
	args := []string{"-points", "2000", "-checkpoint", t.TempDir()}
	whole := clustering(t, launch(t, testjob.Any(2), args...))
	require.Greater(t, whole.Iterations, 3)

	// Losing the newest version stands for a kill before it was saved.
	versions, err := filepath.Glob(filepath.Join(args[3], "v*"))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(versions[len(versions)-1]))
	job := launch(t, testjob.Any(2), args...)
	assert.Contains(t, job.Stderr, fmt.Sprint("resuming after pass ", whole.Iterations-2))
	assert.Equal(t, whole, clustering(t, job))

	assert.Equal(t, whole.Sizes, clustering(t, launch(t, testjob.Direct{}, args...)).Sizes, "on another number of ranks")
	assert.Contains(t, launch(t, testjob.Direct{}, append(args, "-k", "3")...).Stderr, "another -k")
}

func TestSignalSavesTheLastPass(t *testing.T) {
	dir := t.TempDir()
	args := []string{"-json", "-k", "40", "-points", "30000", "-every", "1000", "-checkpoint", dir}
	// Rank 0 names its process there once it has opened the directory.
	const signalRank0 = `(until read -r _ pid _ <"$(echo "$0"/job-*)"; do kill -0 $$ || exit; done; [ $pid != $$ ] || kill $$) 2>/dev/null & exec "$@"`
	stopped := testjob.Run(t, testjob.Any(2), testjob.Program{Path: "/bin/sh", Args: append([]string{"-c", signalRank0, dir, testjob.Build(t, ".")}, args...)})
	require.Equal(t, tryAgain, stopped.Status, stopped.Stderr)
	pass := regexp.MustCompile(`stopped after (pass \d+\n)`).FindStringSubmatch(stopped.Stderr)
	require.NotNil(t, pass, stopped.Stderr)

	resumed := launch(t, testjob.Any(2), args...)
	assert.Contains(t, resumed.Stderr, "resuming after "+pass[1])
	assert.Equal(t, clustering(t, launch(t, testjob.Any(2), args[:5]...)), clustering(t, resumed))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"plain":         "1,2\n3,4.5\n",
		"header":        "größe,y\n1,2\n3,4.5",
		"trailing":      "x,y,\n1,2,\n3,4.5,\n",
		"Windows":       "\ufeff1,2\r\n3,4.5\r\n",
		"UTF-16":        "\xff\xfe1\x00,\x002\x00\n\x003\x00,\x004\x00.\x005\x00",
		"loosely typed": "\n\"x\",\"y\"\n 1, 2\n,\n\"3\",4.5e0 \n\n",
	} {
		points, err := read(strings.NewReader(text), ',', false)
		require.NoError(t, err, name)
		assert.Equal(t, []float64{1, 2, 3, 4.5}, points.RawMatrix().Data, name)
	}
	for text, says := range map[string]string{
		"":                   "no row of numbers",
		"1,2\n3\n":           "line 2, column 2: the row has 1 cells",
		"1,\n3,4\n":          "line 1, column 2: the cell is empty, but line 2 has one there",
		"\n1,,\n2,,\n3,4,\n": "line 2, column 2: the cell is empty, but line 4 has one there",
		"1,2\n3,\n":          `line 2, column 2: ""`,
		",2\n3,4\n":          `line 1, column 1: ""`,
		"1\n3,4\n":           "line 2, column 2: the row has 2 cells, but line 1 has 1",
		"1,2\n3,NaN\n":       `line 2, column 2: "NaN"`,
		"1,x\n3,4\n":         "use -header",
		"1,2\r3,4\r":         "carriage return",
		"1;2\n3;4\n":         "use -separator",
	} {
		_, err := read(strings.NewReader(text), ',', false)
		assert.ErrorContains(t, err, says)
	}
}
