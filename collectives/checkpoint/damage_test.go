package checkpoint

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// onceForAll does something to the directory while no rank is in a call.
func (r rank) onceForAll(action func()) {
	require.NoError(r, r.g.Barrier(r.ctx))
	if r.isCoordinator() {
		action()
	}
	require.NoError(r, r.g.Barrier(r.ctx))
}

func TestEveryChangedOrMissingByteIsNoticed(t *testing.T) {
	dir := saved(t, 2, 2)
	log := warnings(t)
	for _, name := range []string{"global", "local-1"} {
		path := filepath.Join(versionDir(t, dir, 2), name)
		whole := contents(t, path)
		spoilt := [][]byte{append(slices.Clone(whole), 0), make([]byte, len(whole))}
		for i := range whole {
			spoilt = append(spoilt, flipped(whole, i), whole[:i])
		}
		inStore(t, dir, 2, func(r rank) {
			for _, data := range spoilt {
				r.onceForAll(func() { log.Reset(); overwrite(r, path, data) })
				r.loads(1)
				r.onceForAll(func() { assert.Regexp(r, `WARN .* loaded=1 .*version 2: rank \d: file `+name, log.String()) })
			}
			r.onceForAll(func() { overwrite(r, path, whole) })
			r.loads(2)
		})
	}
}

func TestMissingAndMisplacedFilesAreDamage(t *testing.T) {
	warnings(t)
	for name, spoil := range map[string]func(older, newest string) error{
		"no global": func(_, newest string) error { return os.Remove(filepath.Join(newest, "global")) },
		"no local":  func(_, newest string) error { return os.Remove(filepath.Join(newest, "local-2")) },
		"another rank's": func(_, newest string) error {
			return os.WriteFile(filepath.Join(newest, "local-2"), contents(t, filepath.Join(newest, "local-1")), 0o666)
		},
		"another version's": func(older, newest string) error {
			return os.WriteFile(filepath.Join(newest, "local-2"), contents(t, filepath.Join(older, "local-2")), 0o666)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := saved(t, 3, 2)
			require.NoError(t, spoil(versionDir(t, dir, 1), versionDir(t, dir, 2)))
			inStore(t, dir, 3, func(r rank) { r.loads(1) })
		})
	}
}

func TestDamageInALargeFile(t *testing.T) {
	warnings(t)
	dir := t.TempDir()
	inStore(t, dir, 3, func(r rank) {
		require.NoError(r, r.Save(r.ctx, []byte{1}, nil))
		require.NoError(r, r.Save(r.ctx, noise(3*blockSize), nil))
		path := filepath.Join(versionDir(r, dir, 2), "global")
		whole := contents(r, path)
		swapped := slices.Concat(whole[:blockSize], whole[2*blockSize:3*blockSize], whole[blockSize:2*blockSize], whole[3*blockSize:])
		for _, data := range [][]byte{flipped(whole, blockSize+9), flipped(whole, len(whole)-1), whole[:2*blockSize], whole[:2*blockSize+9], swapped} {
			r.onceForAll(func() { overwrite(r, path, data) })
			var got []byte
			_, err := r.Load(r.ctx, &got, nil)
			require.NoError(r, err)
			assert.Equal(r, []byte{1}, got)
		}
	})
}

func TestDamagedVersionIsSetAsideByTheNextSave(t *testing.T) {
	warnings(t)
	dir := saved(t, 2, 3)
	overwrite(t, filepath.Join(versionDir(t, dir, 3), "local-0"), nil)
	inStore(t, dir, 2, func(r rank) {
		r.loads(2)
		r.save(3)
		r.loads(3)
	})
	assert.Equal(t, []string{"damaged-v00000003-*", "tutti.lock", "v00000002-*", "v00000003-*"}, listing(t, dir))
}

func TestAllVersionsDamagedIsAnError(t *testing.T) {
	dir := saved(t, 2, 2)
	overwrite(t, filepath.Join(versionDir(t, dir, 2), "local-1"), nil)
	require.NoError(t, os.Remove(filepath.Join(versionDir(t, dir, 1), "global")))
	inStore(t, dir, 2, func(r rank) {
		r.loadFails("every version is damaged: version 2: rank 1: file local-1: damaged: it is empty; version 1: rank 0: file global")
		_, err := r.Load(r.ctx, new(model), new(string))
		assert.ErrorIs(r, err, ErrDamaged)
	})
}

func TestVersionsDeletedUnderAJob(t *testing.T) {
	dir := saved(t, 2, 1)
	inStore(t, dir, 2, func(r rank) {
		r.onceForAll(func() { assert.NoError(r, os.RemoveAll(versionDir(r, dir, 1))) })
		r.loadFails("version 1 has been deleted")
	})
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	dir := saved(t, 2, 2)
	overwrite(t, filepath.Join(versionDir(t, dir, 2), "global"), append(preamble(3), "who knows"...))
	inStore(t, dir, 2, func(r rank) { r.loadFails("it has format 3, and this release reads only formats 1 and 2") })
}

// A short stores one byte, and a long wants two back.
type (
	short struct{}
	long  struct{}
)

func (short) MarshalBinary() ([]byte, error) { return []byte{1}, nil }
func (*short) UnmarshalBinary([]byte) error  { return nil }
func (long) MarshalBinary() ([]byte, error)  { return []byte{1, 2}, nil }

func (*long) UnmarshalBinary(data []byte) error {
	return binary.Read(bytes.NewReader(data), order, new(uint16))
}

func TestTypeThatRefusesItsBytesIsNoDamage(t *testing.T) {
	inStore(t, t.TempDir(), 2, func(r rank) {
		require.NoError(r, r.Save(r.ctx, long{}, long{}))
		require.NoError(r, r.Save(r.ctx, short{}, short{}))
		for _, state := range [][2]any{{new(long), nil}, {new(short), new(long)}} {
			_, err := r.Load(r.ctx, state[0], state[1])
			assert.ErrorContains(r, err, "failed to decode itself: unexpected EOF")
			assert.NotErrorIs(r, err, ErrDamaged)
			assert.EqualValues(r, 2, r.Version())
		}
	})
}
