package checkpoint

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALoadCostsLittleMoreThanItsBoxes(t *testing.T) {
	square, cube := []int{2048, 2048}, []int{64, 256, 256}
	var everyOtherRow []Box[int32]
	for row := 0; row < 512; row += 2 {
		everyOtherRow = append(everyOtherRow, Box[int32]{Array: "square", Shape: square, Offset: []int{row, 0}, Extent: []int{1, 2048}, Data: make([]int32, 2048)})
	}
	inStore(t, t.TempDir(), 1, func(r rank) {
		whole := []Shard{numbered(blockOf[int32]("square", square, []int{1, 1}, 0), 1), numbered(blockOf[int32]("cube", cube, []int{1, 1, 1}, 0), 1)}
		assert.Less(r, allocated(func() { require.NoError(r, r.SaveSharded(r.ctx, 0, nil, whole...)) }), uint64(2*blockSize))

		for name, c := range map[string]struct {
			boxes []Box[int32]
			most  float64 // bytes read for each one wanted
		}{
			"rows":            {[]Box[int32]{blockOf[int32]("square", square, []int{3, 1}, 1)}, 1.2},
			"columns":         {[]Box[int32]{blockOf[int32]("square", square, []int{1, 3}, 1)}, 1.2},
			"a slab":          {[]Box[int32]{blockOf[int32]("cube", cube, []int{1, 3, 1}, 1)}, 1.6}, // it ends within 2 of 8 layers of tiles
			"every other row": {everyOtherRow, 2.1},                                                 // no tile is read twice
		} {
			read := -procFigure("io", "rchar")
			assert.Less(r, allocated(func() {
				_, err := r.LoadSharded(r.ctx, new(int), nil, asShards(c.boxes)...)
				require.NoError(r, err)
			}), uint64(2*blockSize), name)
			read += procFigure("io", "rchar")
			assert.Less(r, read/float64(4*len(c.boxes)*len(c.boxes[0].Data)), c.most, name)
			for _, b := range c.boxes {
				holdsNumbers(r, b, 1)
			}
		}
	})
}
