package shm

// DirtyingPays says whether the only reader of some memory should Dirty it. On an AMD
// EPYC, a core writes lines that another has written up to five times as fast as lines
// that the other has only read.
var DirtyingPays = isAMD()

// Dirty overwrites a byte in each cache line of memory, which begins with a line.
func Dirty(memory []byte) {
	const line = 64
	for i := 0; i < len(memory); i += line {
		memory[i] = 0
	}
}
