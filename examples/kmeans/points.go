package main

import (
	"encoding/binary"
	"encoding/csv"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gonum.org/v1/gonum/mat"
)

func readFile(path, separator string, header bool) (*mat.Dense, error) {
	comma, _, rest, err := strconv.UnquoteChar(separator, 0)
	if err != nil || rest != "" {
		return nil, fmt.Errorf("-separator %q is not one character", separator)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	points, err := read(file, comma, header)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return points, nil
}

// read takes a first row with no number in it for a header, and skips rows
// with nothing in them, and separators after the last column.
func read(r io.Reader, comma rune, header bool) (*mat.Dense, error) {
	table := csv.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	table.Comma, table.FieldsPerRecord, table.ReuseRecord = comma, -1, true
	var data []float64
	width, firstLine := 0, 0
	endsEmpty := false // the first row is of numbers and ends in an empty cell
	for {
		cells, err := table.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		line, _ := table.FieldPos(0)
		row := strings.TrimSpace(strings.Join(cells, ""))
		if row == "" {
			continue
		} else if strings.Contains(row, "\r") {
			return nil, fmt.Errorf("line %d has a carriage return in it: save the file with LF or CRLF line ends", line)
		}
		written := len(cells)
		for len(cells) > width && strings.TrimSpace(cells[len(cells)-1]) == "" {
			cells = cells[:len(cells)-1]
		}
		first := width == 0
		if first {
			if width, firstLine = len(cells), line; header || !slices.ContainsFunc(cells, isNumber) {
				continue
			}
			endsEmpty = written > width
		}
		if endsEmpty && len(cells) > width { // so that was no separator after the last column
			return nil, fmt.Errorf("line %d, column %d: the cell is empty, but line %d has one there", firstLine, width+1, line)
		}
		for column, cell := range cells[:min(len(cells), width)] {
			value, ok := number(cell)
			if !ok {
				return nil, fmt.Errorf("line %d, column %d: %.40q is not a finite number%s", line, column+1, cell, hint(cell, first))
			}
			data = append(data, value)
		}
		if len(cells) != width {
			return nil, fmt.Errorf("line %d, column %d: the row has %d cells, but line %d has %d",
				line, min(len(cells), width)+1, len(cells), firstLine, width)
		}
	}
	if len(data) == 0 {
		return nil, errors.New("no row of numbers")
	}
	return mat.NewDense(len(data)/width, width, data), nil
}

func number(cell string) (value float64, ok bool) {
	value, err := strconv.ParseFloat(strings.TrimSpace(cell), 64)
	return value, err == nil && !math.IsInf(value, 0) && !math.IsNaN(value)
}

func isNumber(cell string) bool {
	_, ok := number(cell)
	return ok
}

func hint(cell string, firstRow bool) string {
	switch {
	case strings.ContainsAny(cell, ";\t|"):
		return " (to separate cells by another character, use -separator)"
	case firstRow:
		return " (if this row is a header, use -header)"
	default:
		return ""
	}
}

// generate scatters n points around k centres, alike in every run.
func generate(n, k int) *mat.Dense {
	const width = 8
	random := rand.New(rand.NewPCG(1, 2))
	centres := mat.NewDense(min(k, n), width, nil)
	centres.Apply(func(_, _ int, _ float64) float64 { return 10 * random.Float64() }, centres)
	points := mat.NewDense(n, width, nil)
	for i := range n {
		for d, x := range centres.RawRowView(random.IntN(min(k, n))) {
			points.Set(i, d, x+random.NormFloat64())
		}
	}
	return points
}

func fingerprint(points *mat.Dense, k int) uint32 {
	rows, width := points.Dims()
	sum := crc32.NewIEEE()
	fmt.Fprint(sum, k, width)
	for i := range rows {
		_ = binary.Write(sum, binary.LittleEndian, points.RawRowView(i)) // a hash never fails
	}
	return sum.Sum32()
}
