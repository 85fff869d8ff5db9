//go:build !cgo || nompi

package bench

func (*workload[T]) onMPI() []entry { return nil }
