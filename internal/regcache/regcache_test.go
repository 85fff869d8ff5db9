//go:build linux

package regcache

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHazards(t *testing.T) {
	for godebug, want := range map[string]string{
		"madvdontneed=0,":                "^$",
		"madvdontneed=0,gctrace=1":       "^$",
		"":                               "MADV_DONTNEED",
		"madvdontneed=0,madvdontneed=1":  "MADV_DONTNEED",
		"madvdontneed=0,harddecommit=1,": "harddecommit=1",
	} {
		assert.Regexp(t, want, findHazard(godebug, func() bool { return true }), godebug)
	}
	assert.Contains(t, findHazard("madvdontneed=0", func() bool { return false }), "this kernel")
}

func TestProbeSeesAPageGo(t *testing.T) {
	for range 5 {
		if kept, reclaimed := reclaim(false); reclaimed {
			assert.False(t, kept, "nothing held it")
			return
		}
	}
	t.Skip("this kernel does not reclaim on request")
}
