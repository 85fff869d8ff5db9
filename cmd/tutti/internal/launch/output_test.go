package launch

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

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
	(&relay{to: stdout}).copy(iotest.OneByteReader(strings.NewReader("unix\ndos\r\n10%\r20%\runended")))
	(&relay{to: stdout}).copy(strings.NewReader("another rank\n"))
	assert.Equal(t, writes{"unix\n", "dos\r\n", "10%\r", "20%\r", "unended", "\nanother rank\n"}, got)
}

func TestRelayDoesNotHoardAnEndlessLine(t *testing.T) {
	var got writes
	line := strings.Repeat("x", 5*maxLine)
	(&relay{to: newOutput(&got, io.Discard).stdout}).copy(strings.NewReader(line))
	assert.True(t, strings.Join(got, "") == line)
	for _, piece := range got {
		assert.Less(t, len(piece), 2*maxLine)
	}
}

func TestOtherLinesWaitForTheEndOfAPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got writes
		out := newOutput(&got, io.Discard)
		asker, other := new(relay), new(relay)
		out.stdout.write(piece{asker, []byte("slow "), true})
		out.stdout.write(piece{other, []byte("first\n"), false})
		out.stdout.write(piece{asker, []byte("line\n"), false})
		out.stdout.write(piece{asker, []byte("name? "), true})
		out.stdout.write(piece{other, []byte("second\n"), false})
		assert.Equal(t, writes{"slow ", "line\n", "first\n", "name? "}, got)
		time.Sleep(promptHold)
		synctest.Wait()
		assert.Equal(t, writes{"\nsecond\n"}, got[4:])
	})
}
