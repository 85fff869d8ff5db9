//go:build large

package collectives_test

import "testing"

// Each rank keeps tables of all ranks, and here they are all in one process. A second
// group would not fit.
func TestTenThousandRanks(t *testing.T) { checkGrowth(t, hostsOf(10_000, 128), smallCalls, false) }
