package place

import (
	"context"
	"math/bits"
)

// Meter counts steps, the clock of every search, and watches for cancellation.
// A step is about the work of weighing one exchange of shards.
type Meter struct {
	ctx      context.Context
	report   func(steps int64)
	steps    int64
	nextPoll int64
	err      error
}

const pollSteps = 1 << 18

// NewMeter returns a meter that calls report every millisecond or so of work.
func NewMeter(ctx context.Context, report func(steps int64)) *Meter {
	return &Meter{ctx: ctx, report: report}
}

// Steps returns the steps taken so far.
func (m *Meter) Steps() int64 { return m.steps }

// Err returns the context's error, once Spend has seen it.
func (m *Meter) Err() error { return m.err }

// Spend counts steps and reports whether work may go on.
func (m *Meter) Spend(steps int64) bool {
	if m.steps += steps; m.steps >= m.nextPoll && m.err == nil {
		m.nextPoll = m.steps + pollSteps
		m.report(m.steps)
		m.err = m.ctx.Err()
	}
	return m.err == nil
}

// Random is the SplitMix64 generator. Plans depend on its stream, so it is
// kept here, where no release of Go can change it. The zero value is ready.
type Random struct{ state uint64 }

// Below returns a number in [0, n).
func (r *Random) Below(n int) int {
	r.state += 0x9e3779b97f4a7c15
	z := r.state
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	high, _ := bits.Mul64(z^z>>31, uint64(n))
	return int(high)
}

// Seed starts another stream.
func (r *Random) Seed(seed uint64) { r.state = seed }
