package planner

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Bytes is an amount of memory. A file may give it as a number or with a unit:
// 80GiB is 80×2³⁰ bytes, and 80 GB is 80×10⁹.
type Bytes int64

// Binary multiples of a byte.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

const maxBytes = 1 << 62

// String rounds b to three digits of a binary unit, as in "12.3 GiB".
func (b Bytes) String() string {
	if b < 0 {
		return "-" + humanize.IBytesN(uint64(-b), 3)
	}
	return humanize.IBytesN(uint64(b), 3)
}

// UnmarshalText reads a whole number of bytes, or a number with a unit.
func (b *Bytes) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	if strings.Contains(s, ",") {
		return fmt.Errorf("the comma in %.40q could mean decimals or thousands; use a point or leave it out", s)
	}
	if strings.HasPrefix(s, "-") {
		return fmt.Errorf("%.40s is negative", s)
	}
	size, err := strconv.ParseFloat(s, 64)
	if err != nil {
		var n uint64
		n, err = humanize.ParseBytes(s)
		size = float64(n)
	}
	switch {
	case err != nil || math.IsNaN(size) || math.IsInf(size, 0):
		return fmt.Errorf("%.40q is not a finite size such as 1048576, 80GiB or 80 GB", s)
	case size != math.Trunc(size):
		return fmt.Errorf("%.40s is not a whole number of bytes; is a unit such as GiB missing?", s)
	case size > maxBytes:
		return fmt.Errorf("%.40s is above the limit of %v", s, Bytes(maxBytes))
	}
	*b = Bytes(size)
	return nil
}

// UnmarshalJSON lets encoding/json read a size from a number as well as a string.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return b.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}
