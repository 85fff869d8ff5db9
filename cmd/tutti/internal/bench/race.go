package bench

import (
	"cmp"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// A Timer makes a call several times, and returns the seconds that each took.
// In a job it is collective, and returns the same on every rank.
type Timer func(times int) (seconds float64, err error)

// A Contender is one way to make a call. Of those with one name, the fastest
// counts.
type Contender struct {
	Name string
	Time Timer
}

// batch is short enough for the machine to stay in one state through a round.
// Much shorter would mislead: for 4 ms after a C loop, Go's monitor thread wakes
// so often that it slows whatever runs next. A quarter batch of warm-up covers that.
const batch = 20 * time.Millisecond

// A round has one batch of each contender.
type round struct {
	seconds       []float64
	before, after float64 // the probe's seconds
}

// A Series collects the runs of one case at one size. Its first contender is
// tutti.
type Series struct {
	Case  string
	Bytes int

	names []string
	runs  [][]round
}

// Race adds a run of up to rounds rounds; slow calls get half as many. The
// probe is a barrier, whose time shows the state of the machine.
func (s *Series) Race(contenders []Contender, probe Timer, rounds int) error {
	s.names = nil
	times, slowest := make([]int, len(contenders)), 0.0
	for i, c := range contenders {
		seconds, err := calibrate(c.Time)
		if err != nil {
			return err
		}
		s.names, times[i], slowest = append(s.names, c.Name), max(int(batch.Seconds()/seconds), 1), max(slowest, seconds)
	}
	if slowest > batch.Seconds() {
		rounds = (rounds + 1) / 2
	}
	barrier, err := calibrate(probe)
	if err != nil {
		return err
	}
	probes := max(int(batch.Seconds()/20/barrier), 1)

	run := make([]round, rounds)
	for n := range run {
		r := round{seconds: make([]float64, len(contenders))}
		r.before, err = probe(probes)
		for i := 0; i < len(contenders) && err == nil; i++ {
			next := (n + i) % len(contenders) // each in turn goes first
			r.seconds[next], err = contenders[next].Time(times[next])
		}
		if err == nil {
			r.after, err = probe(probes)
		}
		if run[n] = r; err != nil {
			return err
		}
	}
	s.runs = append(s.runs, run)
	return nil
}

func calibrate(timer Timer) (seconds float64, err error) {
	for times := 1; ; times *= 8 {
		if seconds, err = timer(times); err != nil || seconds*float64(times) > batch.Seconds()/20 {
			return seconds, err
		}
	}
}

// A Row sums up a Series. Each figure is the median over runs of the median
// over rounds.
type Row struct {
	Case    string  `json:"case"`
	Bytes   int     `json:"bytes"`
	Rounds  int     `json:"rounds"`
	Barrier float64 `json:"barrier_seconds"`
	Seconds float64 `json:"seconds"`
	Rivals  []Rival `json:"rivals"`
}

// A Rival is how another contender did in the same rounds.
type Rival struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	Ratio   float64 `json:"ratio"`         // its time over tutti's
	Extra   float64 `json:"extra_seconds"` // tutti's time less its own
}

// row sums up the rounds whose probes lie between two times. It reports
// whether there are any.
func (s *Series) row(from, to float64) (row Row, ok bool) {
	row = Row{Case: s.Case, Bytes: s.Bytes}
	var runs [][]round
	for _, run := range s.runs {
		run = slices.DeleteFunc(slices.Clone(run), func(r round) bool {
			return min(r.before, r.after) < from || max(r.before, r.after) >= to
		})
		if row.Rounds += len(run); len(run) > 0 {
			runs = append(runs, run)
		}
	}
	if len(runs) == 0 {
		return row, false
	}
	typical := func(figure func(round) float64) float64 {
		return median(runs, func(run []round) float64 { return median(run, figure) })
	}
	row.Barrier = typical(func(r round) float64 { return r.before })
	row.Seconds = typical(func(r round) float64 { return r.seconds[0] })
	for i := 1; i < len(s.names); i++ {
		rival := Rival{
			Name:    s.names[i],
			Seconds: typical(func(r round) float64 { return r.seconds[i] }),
			Ratio:   typical(func(r round) float64 { return r.seconds[i] / r.seconds[0] }),
			Extra:   typical(func(r round) float64 { return r.seconds[0] - r.seconds[i] }),
		}
		if last := len(row.Rivals) - 1; last >= 0 && row.Rivals[last].Name == rival.Name {
			row.Rivals[last] = fastest(row.Rivals[last], rival)
		} else {
			row.Rivals = append(row.Rivals, rival)
		}
	}
	return row, true
}

func fastest(rivals ...Rival) Rival {
	return slices.MinFunc(rivals, func(a, b Rival) int { return cmp.Compare(a.Ratio, b.Ratio) })
}

func median[T any](items []T, figure func(T) float64) float64 {
	figures := make([]float64, len(items))
	for i, item := range items {
		figures[i] = figure(item)
	}
	slices.Sort(figures)
	return stat.Mean(figures[(len(figures)-1)/2:len(figures)/2+1], nil)
}
