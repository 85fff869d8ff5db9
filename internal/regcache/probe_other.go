//go:build !linux

package regcache

func keepsPinnedPages() bool { return false }
