package partition

import "math/bits"

// Saved states depend on every constant and operation in this file and in
// order.go. A change to the order needs a new state version.

// The increment and multipliers of SplitMix64.
const (
	gamma       = 0x9e3779b97f4a7c15
	multiplier1 = 0xbf58476d1ce4e5b9
	multiplier2 = 0x94d049bb133111eb
)

// derive returns the i-th of a family of unrelated keys. It is not symmetric,
// so seed 1 in epoch 0 has nothing to do with seed 0 in epoch 1.
func derive(key, i uint64) uint64 {
	z := key + (i+1)*gamma
	z = (z ^ z>>30) * multiplier1
	z = (z ^ z>>27) * multiplier2
	return z ^ z>>31
}

// scale maps a random word to 0..n-1.
func scale(word, n uint64) uint64 {
	hi, _ := bits.Mul64(word, n)
	return hi
}

// permutation is a family of bijections on 0..n-1, one for each key: a Feistel
// network on a nearly square grid of rows by 2^columnBits cells. Less than one
// row of it lies beyond n, so a result is rarely thrown away.
type permutation struct {
	n, rows                uint64
	columnBits, columnMask uint64
	rounds                 uint64 // 0 makes the identity
}

func newPermutation(n uint64) permutation {
	if n < 2 {
		return permutation{}
	}
	columnBits := uint64(bits.Len64(n-1)+1) / 2
	// Two cells keep their distance through a round with a chance of one in the
	// grid's side, so small grids need more rounds.
	rounds := uint64(3)
	switch {
	case n <= 1<<8:
		rounds = 12
	case n <= 1<<16:
		rounds = 4
	}
	return permutation{n: n, rows: (n-1)>>columnBits + 1, columnBits: columnBits, columnMask: 1<<columnBits - 1, rounds: rounds}
}

type cell struct{ row, column uint64 }

// Masking the shift counts spares the checks for counts above 63.
func (p *permutation) cellOf(x uint64) cell  { return cell{x >> (p.columnBits & 63), x & p.columnMask} }
func (p *permutation) indexOf(c cell) uint64 { return c.row<<(p.columnBits&63) | c.column }

func (p *permutation) moveAlongRow(key uint64, c cell) uint64 {
	return (c.column + scramble(key+c.row)>>(-p.columnBits&63)) & p.columnMask
}

func (p *permutation) moveAlongColumn(key uint64, c cell) uint64 {
	row := c.row + scale(scramble(key+c.column), p.rows)
	return min(row, row-p.rows) // modulo rows, without a branch to mispredict
}

func (p *permutation) apply(key, x uint64) uint64 {
	if p.rounds == 0 {
		return x
	}
	for c := p.cellOf(x); ; {
		for round := range p.rounds {
			c.column = p.moveAlongRow(key+(2*round+1)*gamma, c)
			c.row = p.moveAlongColumn(key+(2*round+2)*gamma, c)
		}
		// Following the cycle until it comes back below n keeps the bijection.
		if x = p.indexOf(c); x < p.n {
			return x
		}
	}
}

// runLength is how many values applyRun takes at once.
const runLength = 32

// applyRun sets dst[i] to apply(key, first+i). One value's rounds wait on each
// other; taking several values through each round keeps the multiplier busy.
func (p *permutation) applyRun(dst []uint64, key, first uint64) {
	if p.rounds == 0 {
		for i := range dst {
			dst[i] = first + uint64(i)
		}
		return
	}
	cells := make([]cell, len(dst), runLength)
	for i := range cells {
		cells[i] = p.cellOf(first + uint64(i))
	}
	for round := range p.rounds {
		rowKey, columnKey := key+(2*round+1)*gamma, key+(2*round+2)*gamma
		for i, c := range cells {
			c.column = p.moveAlongRow(rowKey, c)
			c.row = p.moveAlongColumn(columnKey, c)
			cells[i] = c
		}
	}
	for i, c := range cells {
		if dst[i] = p.indexOf(c); dst[i] >= p.n {
			dst[i] = p.apply(key, dst[i])
		}
	}
}

// scramble is the round function. Only its high bits are well mixed.
func scramble(z uint64) uint64 {
	z *= multiplier1
	return (z ^ z>>32) * multiplier2
}
