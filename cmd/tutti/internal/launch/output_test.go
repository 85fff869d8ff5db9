package launch

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
)

type writes []string

func (w *writes) Write(b []byte) (int, error) {
	*w = append(*w, string(b))
	return len(b), nil
}

func TestRelayWritesWholeLines(t *testing.T) {
	var got writes
	stdout := newOutput(&got, io.Discard).stdout
	stdout.relay(iotest.OneByteReader(strings.NewReader("unix\ndos\r\n10%\r20%\runended")))
	stdout.relay(strings.NewReader("another rank\n"))
	assert.Equal(t, writes{"unix\n", "dos\r\n", "10%\r", "20%\r", "unended", "\nanother rank\n"}, got)
}

func TestRelayDoesNotHoardAnEndlessLine(t *testing.T) {
	var got writes
	line := strings.Repeat("x", 5*maxLine)
	newOutput(&got, io.Discard).stdout.relay(strings.NewReader(line))
	assert.True(t, strings.Join(got, "") == line)
	for _, piece := range got {
		assert.Less(t, len(piece), 2*maxLine)
	}
}
