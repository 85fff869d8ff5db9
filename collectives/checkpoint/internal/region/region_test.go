package region

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func randomBox(random *rand.Rand, shape []int, longest int) Box {
	b := New(len(shape))
	for d, n := range shape {
		b.Offset[d] = random.IntN(n)
		b.Extent[d] = 1 + random.IntN(min(longest, n-b.Offset[d]))
	}
	return b
}

func TestTreeFindsWhatALookAtEveryBoxDoes(t *testing.T) {
	random, shape := rand.New(rand.NewPCG(1, 2)), []int{50, 30, 40}
	boxes := make([]Box, 500)
	for i := range boxes {
		boxes[i] = randomBox(random, shape, 6)
	}
	tree := NewTree(boxes)
	for range 200 {
		query, part := randomBox(random, shape, 15), New(len(shape))
		var want []int
		for i, b := range boxes {
			if part.Intersect(b, query); part.Volume() > 0 {
				want = append(want, i)
			}
		}
		require.ElementsMatch(t, want, tree.AppendMeeting(nil, query))
	}
	assert.Empty(t, NewTree(nil).AppendMeeting(nil, boxes[0]))
}

// tilesOf returns the tiles of a box, having checked where each is said to lie.
func tilesOf(t testing.TB, tiling Tiling) (tiles []Box) {
	before := 0
	for n := range tiling.Count() {
		tile := New(len(tiling.Tile))
		require.Equal(t, before, tiling.Locate(tile, n))
		tiles, before = append(tiles, tile), before+tile.Volume()
	}
	return tiles
}

func TestTilesCoverTheirBoxAndOneLessDoesNot(t *testing.T) {
	shape := []int{13, 27, 41}
	tiles := tilesOf(t, Cut(Whole(shape), 60, 4))
	_, _, overlap := Overlap(tiles)
	assert.False(t, overlap)
	missing, _ := Gap(shape, tiles)
	assert.Zero(t, missing)

	i, j, overlap := Overlap(append(tiles, tiles[77]))
	assert.True(t, overlap)
	assert.Equal(t, []int{77, len(tiles)}, []int{i, j})

	lost := tiles[77]
	tiles[77] = tiles[len(tiles)-1]
	missing, first := Gap(shape, tiles[:len(tiles)-1])
	assert.Equal(t, lost.Volume(), missing)
	assert.Equal(t, lost.Offset, first)
}

func BenchmarkOverlap(b *testing.B) {
	for _, side := range []int{22, 100} {
		shape := []int{side, side, side}
		boxes := tilesOf(b, Tiling{Whole(shape), []int{1, 1, 1}})
		b.Run(fmt.Sprint(len(boxes), " boxes"), func(b *testing.B) {
			for b.Loop() {
				Overlap(boxes)
			}
		})
	}
}

func TestStreamIsCopy(t *testing.T) {
	src := make([]byte, 300)
	for i := range src {
		src[i] = byte(i%255 + 1)
	}
	for at := range 20 {
		for n := range 270 {
			got, want := make([]byte, 300), make([]byte, 300)
			stream(got[at:], src[3:][:n])
			fence()
			copy(want[at:], src[3:][:n])
			require.Equal(t, want, got, "%d bytes at %d", n, at)
		}
	}
}
