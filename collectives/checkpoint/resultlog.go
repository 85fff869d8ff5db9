package checkpoint

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"log/slog"
	"os"
	"path/filepath"
)

// A resultLog holds the results of AllReduce since one version. Every rank knows
// whether it is replaying; only the coordinator touches the file.
type resultLog struct {
	stepper
	path      string
	replaying bool
	end       int64    // of the last record that was replayed or appended
	appending *os.File // cut off at end
}

// recordHead is followed by the call, the result and a checksum of all three.
type recordHead struct {
	CallSize   uint8
	ResultSize uint64
}

const recordHeadSize = 9

// errNoRecord is the end of the log, which a kill may leave ragged.
var errNoRecord = errors.New("no further record")

// next returns the call of the next record, or "" if none is whole. If that is
// the given call, it fills result and moves on.
func (l *resultLog) next(call string, result []byte) (recorded string, err error) {
	f, err := openSized(l.path)
	if err != nil {
		return "", unlessAbsent(err)
	}
	defer f.close()

	recorded, stored, err := l.verifyNext(f.File, f.size)
	switch err = readFailure(l.path, err); {
	case errors.Is(err, errNoRecord):
		return "", nil
	case errors.Is(err, ErrDamaged):
		slog.Warn("checkpoint: the rest of the recorded results will be computed again", "error", err)
		return "", nil
	case err != nil:
		return "", err
	case recorded != call:
		return recorded, nil
	}
	if _, err := io.ReadFull(stored, result); err != nil {
		return "", err
	}
	_, start, length := stored.Outer()
	l.end = start + length + sumSize
	return recorded, nil
}

// verifyNext checks a record where it lies, so that a bad one never reaches the
// caller's buffer, which prepare may be about to add to.
func (l *resultLog) verifyNext(f *os.File, size int64) (call string, result *io.SectionReader, err error) {
	start := max(l.end, preambleSize)
	if size < start+recordHeadSize {
		return "", nil, errNoRecord
	}
	if l.end == 0 {
		first := make([]byte, preambleSize)
		if _, err := f.ReadAt(first, 0); err != nil {
			return "", nil, err
		}
		if err := checkPreamble(first); err != nil {
			return "", nil, err
		}
	}
	rest, sum := io.NewSectionReader(f, start, size-start), crc32.New(castagnoli)
	summed := io.TeeReader(rest, sum)
	var head recordHead
	if err := binary.Read(summed, order, &head); err != nil {
		return "", nil, err
	}
	resultStart := start + recordHeadSize + int64(head.CallSize)
	if room := size - resultStart - sumSize; room < 0 || head.ResultSize > uint64(room) {
		return "", nil, errNoRecord
	}
	text := make([]byte, head.CallSize)
	var want uint32
	_, textErr := io.ReadFull(summed, text)
	_, resultErr := io.CopyN(io.Discard, summed, int64(head.ResultSize))
	if err := cmp.Or(textErr, resultErr, binary.Read(rest, order, &want)); err != nil {
		return "", nil, err
	}
	if sum.Sum32() != want {
		return "", nil, damagef("the record at byte %d fails its checksum", start)
	}
	return string(text), io.NewSectionReader(f, resultStart, int64(head.ResultSize)), nil
}

// append adds a durable record. After an error, the next takes its place.
func (l *resultLog) append(call string, result []byte) (err error) {
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	if l.appending == nil {
		if err := l.openToAppend(); err != nil {
			return err
		}
	}
	head, err := binary.Append(nil, order, recordHead{uint8(len(call)), uint64(len(result))})
	if err != nil {
		return err
	}
	head = append(head, call...)
	sum := crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, result)
	if l.end == 0 {
		head = append(preamble(formatPlain), head...)
	}
	end := l.end
	for i, part := range [][]byte{head, result, order.AppendUint32(nil, sum)} {
		if i > 0 {
			l.reach(stepRecordBegun)
		}
		if _, err := l.appending.WriteAt(part, end); err != nil {
			return err
		}
		end += int64(len(part))
	}
	l.reach(stepRecordWritten)
	if err := fsync(l.appending); err != nil {
		return err
	}
	l.end = end
	return nil
}

func (l *resultLog) openToAppend() (err error) {
	dir := directory(filepath.Dir(l.path))
	if err := dir.create(); err != nil { // version 0 has none until now
		return err
	}
	if l.appending, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return err
	}
	l.reach(stepLogCreated)
	if err := l.appending.Truncate(l.end); err != nil {
		return err
	}
	return dir.sync()
}

// close lets go of the file, which append opens again if need be. A nil log has none.
func (l *resultLog) close() {
	if l != nil && l.appending != nil {
		_ = l.appending.Close() // every record that counts has been synced
		l.appending = nil
	}
}
