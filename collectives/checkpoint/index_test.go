package checkpoint

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rewriteIndex changes the one array of a version, and gives the index true checksums.
func rewriteIndex(t *testing.T, v Version, change func(Array, []storedBox) []indexEntry) {
	a, stored, err := v.find("field")
	require.NoError(t, err)
	var file bytes.Buffer
	_, err = encodeBlocks(&file, label{Version: v.from.version, Owner: indexOwner}.head(formatSharded), func(w io.Writer) error {
		return encodeIndex(w, v.Ranks, change(a, stored))
	})
	require.NoError(t, err)
	overwrite(t, filepath.Join(v.Path, indexName), file.Bytes())
}

func entryOf(a Array, stored ...storedBox) indexEntry {
	e := indexEntry{Array: a, Count: len(stored)}
	for _, b := range stored {
		e.Boxes = appendBox(e.Boxes, b)
	}
	return e
}

func TestAnIndexThatMakesNoArrayIsDamage(t *testing.T) {
	warnings(t)
	for name, change := range map[string]func(Array, []storedBox) []indexEntry{
		"no boxes":   func(a Array, _ []storedBox) []indexEntry { return []indexEntry{entryOf(a)} },
		"a gap":      func(a Array, b []storedBox) []indexEntry { return []indexEntry{entryOf(a, b[0])} },
		"an overlap": func(a Array, b []storedBox) []indexEntry { return []indexEntry{entryOf(a, b[0], b[0])} },
		"a name twice": func(a Array, b []storedBox) []indexEntry {
			flat := indexEntry{Array{a.Name, []int{1}, a.Element, a.ElementSize}, 1, appendNumbers(nil, 0, headSize, 0, 1, 1)}
			return []indexEntry{flat, entryOf(a, b...)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := savedField(t, 2)
			v := inspected(t, dir)[1]
			rewriteIndex(t, v, change)
			assert.ErrorIs(t, v.Verify(t.Context()), ErrDamaged)
			assert.ErrorIs(t, v.WriteNPY(t.Context(), io.Discard, "field"), ErrDamaged)
			inStore(t, dir, 3, func(r rank) { assert.Equal(r, 1, r.loadField()) })
		})
	}
}

func TestAnElementOfTheWrongSizeIsNotExported(t *testing.T) {
	for _, element := range []string{"float64", "[2]int32", "[-1][-1]int32", "[x]int32"} {
		v := inspected(t, savedField(t, 1))[0]
		rewriteIndex(t, v, func(a Array, b []storedBox) []indexEntry {
			a.Element = element
			return []indexEntry{entryOf(a, b...)}
		})
		assert.ErrorIs(t, v.WriteNPY(t.Context(), io.Discard, "field"), ErrDamaged, element)
	}
}

func TestANamedPipeInAVersionIsDamage(t *testing.T) {
	warnings(t)
	for _, name := range []string{globalName, indexName, shardsName(1)} {
		dir := savedField(t, 2)
		path := filepath.Join(versionDir(t, dir, 2), name)
		require.NoError(t, os.Remove(path))
		require.NoError(t, syscall.Mkfifo(path, 0o666))
		assert.ErrorIs(t, inspected(t, dir)[1].Verify(t.Context()), ErrDamaged)
		inStore(t, dir, 2, func(r rank) { assert.Equal(r, 1, r.loadField()) })
	}
}
