// Package npy reads and writes the headers of NumPy's .npy files. Their data
// follows as plain memory, so several ranks can each take a part of it.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/cpu"
)

const (
	magic     = "\x93NUMPY"
	alignment = 64       // of the data
	maxHeader = 64 << 10 // NumPy itself refuses more than 10,000 bytes
)

// A Header describes the array in a file.
type Header struct {
	DType   string // such as "<f8"
	Fortran bool   // the first index runs fastest
	Shape   []int
}

// DType returns NumPy's name for t in this machine's byte order.
func DType(t reflect.Type) (string, error) {
	var class byte
	switch k := t.Kind(); {
	case k == reflect.Bool:
		class = 'b'
	case reflect.Int <= k && k <= reflect.Int64:
		class = 'i'
	case reflect.Uint <= k && k <= reflect.Uintptr:
		class = 'u'
	case k == reflect.Float32 || k == reflect.Float64:
		class = 'f'
	case k == reflect.Complex64 || k == reflect.Complex128:
		class = 'c'
	default:
		return "", fmt.Errorf("a .npy file holds numbers or bools, not %v", t)
	}
	order := '<'
	if t.Size() == 1 {
		order = '|'
	} else if cpu.IsBigEndian {
		order = '>'
	}
	return fmt.Sprintf("%c%c%d", order, class, t.Size()), nil
}

// Encode returns what comes before the data of an array in C order. Its length is
// a multiple of 64.
func Encode(dtype string, shape []int) []byte {
	var sizes []string
	for _, n := range shape {
		sizes = append(sizes, strconv.Itoa(n))
	}
	tuple := strings.Join(sizes, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	const prefix = len(magic) + 4
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", dtype, tuple)
	text += strings.Repeat(" ", alignment-1-(prefix+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
}

// The header is a Python dictionary, which other programs space and order as they like.
var (
	dtypeKey = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([^'"]*)['"]|(\[.*\]))`)
	orderKey = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeKey = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,L]*)\)`)
	digits   = regexp.MustCompile(`\d+`)
)

// Decode reads a header, and returns where the data starts.
func Decode(r io.Reader) (h Header, offset int, err error) {
	start, err := io.ReadAll(io.LimitReader(r, maxHeader))
	if err != nil {
		return h, 0, err
	}
	text, offset, err := dictionary(start)
	if err != nil {
		return h, 0, err
	}
	dtype, order, shape := dtypeKey.FindStringSubmatch(text), orderKey.FindStringSubmatch(text), shapeKey.FindStringSubmatch(text)
	if dtype == nil || order == nil || shape == nil {
		return h, 0, fmt.Errorf("its header is damaged: %.200q", strings.TrimSpace(text))
	}
	h = Header{DType: dtype[1] + dtype[2], Fortran: order[1] == "True", Shape: []int{}}
	if len(h.DType) == 3 && h.DType[2] == '1' { // one byte has no order
		h.DType = "|" + h.DType[1:]
	}
	for _, number := range digits.FindAllString(shape[1], -1) {
		n, err := strconv.Atoi(number)
		if err != nil {
			return h, 0, fmt.Errorf("its header is damaged: %w", err)
		}
		h.Shape = append(h.Shape, n)
	}
	return h, offset, nil
}

// dictionary finds the header's text at the start of a file.
func dictionary(file []byte) (text string, end int, err error) {
	const version = len(magic) // where that is; the length of the text follows
	errShort := fmt.Errorf("it is too short: it ends in its header, after %d bytes", len(file))
	switch {
	case bytes.HasPrefix(file, []byte("PK")):
		return "", 0, errors.New("it is a zip archive, such as .npz, not a .npy file")
	case !strings.HasPrefix(magic, string(file[:min(len(file), len(magic))])):
		return "", 0, errors.New("it is not a .npy file")
	case len(file) < version+6:
		return "", 0, errShort
	}
	start, length := version+6, int(binary.LittleEndian.Uint32(file[version+2:]))
	switch major := file[version]; major {
	case 1:
		start, length = version+4, length&0xffff
	case 2, 3:
	default:
		return "", 0, fmt.Errorf("it has version %d of the .npy format, not 1, 2 or 3", major)
	}
	if end = start + length; end > maxHeader {
		return "", 0, fmt.Errorf("its header has %d bytes, and the limit is %d", end, maxHeader)
	} else if end > len(file) {
		return "", 0, errShort
	}
	return string(file[start:end]), end, nil
}
