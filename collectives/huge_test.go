//go:build large

package collectives_test

import "testing"

func TestTenThousandRanks(t *testing.T) { checkGrowth(t, hostsOf(10_000, 128), smallCalls) }
