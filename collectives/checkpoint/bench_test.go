package checkpoint

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti-hpc/tutti/collectives"
	"github.com/tutti-hpc/tutti/internal/elem"
)

// loneStore opens a store for a group of one rank.
func loneStore(b *testing.B, dir string) *Store {
	g, err := collectives.Open(b.Context())
	require.NoError(b, err)
	s, err := Open(b.Context(), g, dir)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, errors.Join(s.Close(), g.Close())) })
	return s
}

func writeAndSync(path string, data []byte) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}

// BenchmarkSave1GiB takes turns between Save and a plain write and fsync of the
// same bytes. Neither time includes deleting an earlier file.
func BenchmarkSave1GiB(b *testing.B) {
	values := make([]float64, 1<<30/8)
	for i := range values {
		values[i] = rand.Float64()
	}
	dir := b.TempDir()
	s, path := loneStore(b, dir), filepath.Join(dir, "plain")
	var save, plain time.Duration
	timed := func(total *time.Duration, work func() error) {
		start := time.Now()
		require.NoError(b, work())
		*total += time.Since(start)
	}
	for b.Loop() {
		timed(&plain, func() error { return writeAndSync(path, elem.Bytes(values)) })
		require.NoError(b, errors.Join(os.Remove(path), s.dir.sync()))
		timed(&save, func() error { return s.Save(b.Context(), &values, nil) })
		require.NoError(b, errors.Join(os.RemoveAll(string(s.dir.committed(s.current))), s.dir.sync()))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(save.Seconds()/float64(b.N), "s/save")
	b.ReportMetric(plain.Seconds()/float64(b.N), "s/plain")
	b.ReportMetric(save.Seconds()/plain.Seconds(), "save/plain")
}

func BenchmarkSmall(b *testing.B) {
	s, values := loneStore(b, b.TempDir()), make([]float64, 1000)
	b.Run("Save", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, s.Save(b.Context(), &values, nil))
		}
	})
	b.Run("AllReduce", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, AllReduce(b.Context(), s, values, collectives.Sum, nil))
		}
	})
}
