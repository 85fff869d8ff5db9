package grid

import (
	"fmt"
	"slices"
)

// chooseDims fills in the zeros. After an error it returns dims as they were.
func chooseDims(dims []int, ranks int) ([]int, error) {
	if len(dims) == 0 || len(dims) > maxDims {
		return dims, fmt.Errorf("a grid has 1 to %d dimensions, not %d", maxDims, len(dims))
	}
	errMisfit := fmt.Errorf("%d ranks do not make a grid of %v", ranks, dims)
	free := 0
	for _, size := range dims {
		switch {
		case size == 0:
			free++
		case size < 0 || ranks%size != 0:
			return dims, errMisfit
		default:
			ranks /= size
		}
	}
	factors, ok := factorize(ranks, free, ranks)
	if !ok {
		return dims, errMisfit
	}
	chosen := slices.Clone(dims)
	for d, size := range dims {
		if size == 0 {
			chosen[d], factors = factors[0], factors[1:]
		}
	}
	return chosen, nil
}

// factorize writes n as so many factors of at most limit, falling, with each as small
// as those before it allow.
func factorize(n, count, limit int) (factors []int, ok bool) {
	if count == 0 {
		return nil, n == 1
	}
	for first := 1; first <= min(n, limit); first++ {
		if n%first != 0 {
			continue
		}
		if rest, ok := factorize(n/first, count-1, first); ok {
			return append([]int{first}, rest...), true
		}
	}
	return nil, false
}
