package grouptest

import (
	"strings"
	"sync"
	"testing"

	"github.com/tutti-hpc/tutti/collectives"
)

var strictTests sync.Map // their names

// Strict runs the jobs that t and its subtests launch from now on with
// [collectives.WithStrict], so that a deadlock or a message that is never received fails
// the test. TUTTI_STRICT=1 does the same for every test.
func Strict(t *testing.T) {
	strictTests.Store(t.Name(), nil)
	t.Cleanup(func() { strictTests.Delete(t.Name()) })
}

func options(t *testing.T) []collectives.Option {
	for name := t.Name(); name != ""; name = name[:max(strings.LastIndexByte(name, '/'), 0)] {
		if _, strict := strictTests.Load(name); strict {
			return []collectives.Option{collectives.WithStrict()}
		}
	}
	return nil
}
