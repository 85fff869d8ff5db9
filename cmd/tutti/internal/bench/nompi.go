//go:build !cgo || nompi

package bench

func (*workload[T]) onMPI() []entry { return nil }

func halosInC(int, int, []float64) []Loop { return nil }
