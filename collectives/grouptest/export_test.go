package grouptest

import "testing"

// RefusesTempDir reports whether TempDir would fail t.
func RefusesTempDir(t *testing.T) bool {
	mu.Lock()
	defer mu.Unlock()
	return inBody(t)
}
