package progress

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyLongSearchesShowProgress(t *testing.T) {
	for silence, want := range map[time.Duration]string{0: "searching: 0%\nsearching: 12%\nsearching: 50%\n", time.Hour: ""} {
		var out strings.Builder
		progress := New(&out, "searching", silence)
		for _, done := range []float64{0, 0.05, 0.125, 0.15, 0.5} {
			progress.Report(done)
		}
		progress.Clear()
		assert.Equal(t, want, out.String())
	}
}
