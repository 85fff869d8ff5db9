package main

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti-hpc/tutti/internal/testjob"
)

func TestVersionNamesTheReleaseGoAndMPI(t *testing.T) {
	library := "none"
	if testjob.HasMPI() {
		library = ".*MPI.*"
	}
	result := launchTutti(t, testjob.Direct{}, nil, "--version")
	assert.Zero(t, result.Status, result.Stderr)
	assert.Regexp(t, `^tutti version (\(devel\)|v\S+)\nGo: \Q`+runtime.Version()+`\E\nMPI library: `+library+`\n$`, result.Stdout)
}
