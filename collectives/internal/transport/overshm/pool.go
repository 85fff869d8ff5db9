package overshm

import "math/bits"

const (
	cellSize  = 1 << 10
	poolWords = 11
	poolSize  = poolWords * 64 * cellSize

	// MaxFrame is the size limit of a frame, whose cells lie in one word of the pool.
	MaxFrame = 64*cellSize - 1
)

// A pool has a bit for each of a sender's cells that is in use.
type pool [poolWords]uint64

// A run is consecutive cells.
type run struct{ first, cells uint16 }

func (r run) mask() uint64 { return (1<<r.cells - 1) << (r.first % 64) }

// take finds the lowest free run in the first words, so that a busy sender stays
// within its cache.
func (p *pool) take(cells, words int) (r run, ok bool) {
	for word := range words {
		starts := ^p[word] // of free runs of the length so far
		for length := 1; length < cells; length *= 2 {
			starts &= starts >> min(length, cells-length)
		}
		if starts != 0 {
			r = run{uint16(word*64 + bits.TrailingZeros64(starts)), uint16(cells)}
			p[word] |= r.mask()
			return r, true
		}
	}
	return run{}, false
}

func (p *pool) free(r run) { p[r.first/64] &^= r.mask() }
