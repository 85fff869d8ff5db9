package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/elem"
	"github.com/tutti-hpc/tutti/internal/testjob"
)

// A resizing is a job that saves an array of float64, or times loading it.
type resizing struct {
	Dir        string
	Shape, Cut []int
	Save, Cold bool
	Turns      int
}

func init() { programs["resizing"] = program((*resizing).run) }

// BenchmarkResize1GiB has 3 processes load what 4 have saved, in turns with a plain
// read of the same files into the same memory. It reports medians.
func BenchmarkResize1GiB(b *testing.B) {
	for _, c := range []struct {
		name            string
		shape, from, to []int
	}{
		{"vector", []int{1 << 27}, []int{4}, []int{3}},
		{"rows", []int{1 << 14, 1 << 13}, []int{4, 1}, []int{3, 1}},
		{"rows-to-columns", []int{1 << 14, 1 << 13}, []int{4, 1}, []int{1, 3}},
		{"cube", []int{512, 512, 512}, []int{2, 2, 1}, []int{3, 1, 1}},
		{"cube-across-rows", []int{512, 512, 512}, []int{2, 2, 1}, []int{1, 1, 3}},
	} {
		b.Run(c.name, func(b *testing.B) {
			dir := b.TempDir()
			run := func(b *testing.B, ranks int, r resizing) string {
				job := testjob.Run(b, testjob.Any(ranks), programFor(b, "resizing", r))
				require.Zero(b, job.Status, job.Stderr)
				return job.Stdout
			}
			run(b, 4, resizing{Dir: dir, Shape: c.shape, Cut: c.from, Save: true})
			for _, cache := range []string{"cached", "cold"} {
				b.Run(cache, func(b *testing.B) {
					var metrics map[string]float64
					report := run(b, 3, resizing{Dir: dir, Shape: c.shape, Cut: c.to, Cold: cache == "cold", Turns: max(b.N, 5)})
					require.NoError(b, json.Unmarshal([]byte(report), &metrics))
					for unit, value := range metrics {
						b.ReportMetric(value, unit)
					}
				})
			}
		})
	}
}

func (r *resizing) run(ctx context.Context, g *collectives.Group) error {
	box := blockOf[float64]("a", r.Shape, r.Cut, g.Rank())
	for i := range box.Data {
		box.Data[i] = float64(i)
	}
	s, err := Open(ctx, g, r.Dir)
	if err != nil {
		return err
	}
	if r.Save {
		return errors.Join(s.SaveSharded(ctx, 0, nil, box), s.Close())
	}
	files, _ := filepath.Glob(filepath.Join(r.Dir, "v*", "shards-*"))
	timed := func(work func() error) (seconds float64) {
		for i := 0; r.Cold && i < len(files) && err == nil; i++ {
			err = evict(files[i])
		}
		err = cmp.Or(err, g.Barrier(ctx))
		start := time.Now()
		err = cmp.Or(err, work(), g.Barrier(ctx))
		return time.Since(start).Seconds()
	}
	var plain, load, ratio []float64
	resident, fetched := procFigure("status", "VmRSS"), 0.0
	for turn := range r.Turns {
		plain = append(plain, timed(func() error { return readShare(elem.Bytes(box.Data), files, g) }))
		fetched = -procFigure("io", "rchar")
		load = append(load, timed(func() error {
			_, err := s.LoadSharded(ctx, new(int), nil, box)
			return err
		}))
		fetched += procFigure("io", "rchar")
		ratio = append(ratio, load[turn]/plain[turn])
	}
	worst := []float64{(procFigure("status", "VmHWM") - resident) / 1024, fetched / float64(8*len(box.Data))}
	if err := cmp.Or(err, collectives.AllReduce(ctx, g, worst, collectives.Max), s.Close()); err != nil || g.Rank() != 0 {
		return err
	}
	median := func(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }
	return json.NewEncoder(os.Stdout).Encode(map[string]float64{
		"ns/op": 0, "s/plain": median(plain), "s/load": median(load), "load/plain": median(ratio), "extra-MiB": worst[0], "read/wanted": worst[1],
	})
}

// readShare reads this rank's share of the files, as if they were one.
func readShare(dst []byte, files []string, g *collectives.Group) error {
	const each = 1 << 28
	at := min(int(g.Rank())*(len(files)*each/int(g.Size())), len(files)*each-len(dst))
	for len(dst) > 0 {
		f, err := os.Open(files[at/each])
		if err != nil {
			return err
		}
		n, err := f.ReadAt(dst[:min(len(dst), each-at%each)], int64(at%each))
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		dst, at = dst[n:], at+n
	}
	return nil
}

func evict(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close())
}

// procFigure reads a number about this process, or gives 0.
func procFigure(file, key string) float64 {
	text, _ := os.ReadFile("/proc/self/" + file)
	match := regexp.MustCompile(fmt.Sprintf(`%s:\s*(\d+)|$`, key)).FindSubmatch(text)
	n, _ := strconv.ParseFloat(string(match[1]), 64)
	return n
}
