package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const checkpointSamples = "../../collectives/checkpoint/testdata/"

func tuttiCheckpoint(t *testing.T, args ...string) (stdout string, err error) {
	var out bytes.Buffer
	root := newRootCommand()
	root.SetOut(&out)
	root.SetArgs(append([]string{"checkpoint"}, args...))
	err = root.ExecuteContext(t.Context())
	return out.String(), err
}

// sampleCheckpoint has the sample of format 2 to spoil, and returns its version's directory.
func sampleCheckpoint(t *testing.T) (dir, version string) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(checkpointSamples+"format-2")))
	return dir, filepath.Join(dir, "v00000001-0000000000000001")
}

func TestCheckpointLists(t *testing.T) {
	dir, version := sampleCheckpoint(t)
	out, err := tuttiCheckpoint(t, "--verify", dir)
	require.NoError(t, err)
	assert.Regexp(t, `^version 1: 42 KiB, 2 ranks, saved [-\d]+ [:\d]+, verified\n`, out)
	assert.Contains(t, out, `
  path    `+version+`
  global  struct{Step int; Weights []float64; Notes map[string]int}
  local   string
  array   "field"         [3 50 70] of int32                           41 KiB
  array   "zellen/größe"  [2] of struct{Speed [2]float32; Kind int32}  24 B
`)

	out, err = tuttiCheckpoint(t, "--json", "--verify", checkpointSamples+"format-1")
	require.NoError(t, err)
	var listed struct{ Versions []map[string]any }
	require.NoError(t, json.Unmarshal([]byte(out), &listed))
	require.Len(t, listed.Versions, 1)
	assert.Subset(t, listed.Versions[0], map[string]any{"version": 1.0, "format": 1.0, "ranks": 2.0, "status": "verified", "arrays": []any{}})
}

func TestCheckpointFindsDamageAndExportsNoneOfIt(t *testing.T) {
	dir, version := sampleCheckpoint(t)
	require.NoError(t, os.Truncate(filepath.Join(version, "shards-0"), 20_000))
	out, err := tuttiCheckpoint(t, dir)
	require.NoError(t, err)
	assert.Contains(t, out, ", not verified\n")
	out, err = tuttiCheckpoint(t, "--verify", dir)
	assert.EqualError(t, err, "1 of 1 versions cannot be loaded")
	assert.Contains(t, out, `array "field": file shards-0: damaged: it ends early`)

	output := filepath.Join(t.TempDir(), "field.npy")
	require.NoError(t, os.WriteFile(output, []byte("earlier"), 0o666))
	_, err = tuttiCheckpoint(t, "--export", "field", "-o", output, dir)
	assert.ErrorContains(t, err, "shards-0: damaged")
	kept, err := os.ReadFile(output)
	require.NoError(t, err)
	assert.Equal(t, "earlier", string(kept))
	left, _ := os.ReadDir(filepath.Dir(output))
	assert.Len(t, left, 1)
}

func TestCheckpointRefusals(t *testing.T) {
	dir, version := sampleCheckpoint(t)
	for message, args := range map[string][]string{
		"holds no checkpoint":                          {t.TempDir()},
		"no such file or directory":                    {dir + "/absent"},
		"has no version 7":                             {"--version", "7", dir},
		`the version has ["field" "zellen/größe"]`:     {"--export", "feld", "-o", "-", dir},
		"the version has no arrays":                    {"--export", "field", "-o", "-", checkpointSamples + "format-1"},
		"holds numbers or bools, not struct{Speed":     {"--export", "zellen/größe", "-o", "-", dir},
		"is within a version":                          {"--export", "field", "-o", version + "/global", dir},
		"is not a regular file":                        {"--export", "field", "-o", dir, dir},
		"cannot write " + dir + "/a/b: no such file o": {"--export", "field", "-o", dir + "/a/b", dir},
	} {
		_, err := tuttiCheckpoint(t, args...)
		assert.ErrorContains(t, err, message)
	}
}

func TestNumPyReadsAnExport(t *testing.T) {
	const python = "/usr/bin/python3"
	if exec.CommandContext(t.Context(), python, "-c", "import numpy").Run() != nil {
		t.Skip("needs NumPy")
	}
	output := filepath.Join(t.TempDir(), "field.npy")
	_, err := tuttiCheckpoint(t, "--export", "field", "--output", output, checkpointSamples+"format-2")
	require.NoError(t, err)
	said, err := exec.CommandContext(t.Context(), python, "-c", `import sys, numpy as np
np.testing.assert_array_equal(np.load(sys.argv[1]), np.arange(1, 10501, dtype="<i4").reshape(3, 50, 70))`, output).CombinedOutput()
	assert.NoError(t, err, "%s", said)
}
