//go:build !amd64

package region

func stream(dst, src []byte) { copy(dst, src) }

func fence() {}
