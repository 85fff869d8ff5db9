package codec

import (
	"bufio"
	"fmt"
	"go/token"
	"io"
	"strconv"
	"strings"
)

// maxDescription is about how long a description may get.
const maxDescription = 4096

// Describe spells, much as Go would, the type of the value in the next size bytes
// of r. Three dots stand for a type within itself, and for the rest of a long one.
func Describe(r io.Reader, size int64) (string, error) {
	d := decoder{r: bufio.NewReader(io.LimitReader(r, size)), unreserved: int(size)}
	table, f := d.table()
	if f != nil {
		return "", f.cause
	}
	stored, f := parseTable(table)
	if f != nil {
		return "", f.cause
	}
	text := description{within: map[*plan]bool{}}
	text.spell(stored)
	return text.String(), nil
}

type description struct {
	strings.Builder
	within map[*plan]bool
}

func (d *description) spell(p *plan) {
	if d.within[p] || d.Len() > maxDescription {
		d.WriteString("...")
		return
	}
	d.within[p] = true
	defer delete(d.within, p)
	switch p.kind {
	case kindArray:
		fmt.Fprintf(d, "[%d]", p.length)
	case kindPointer:
		d.WriteString("*")
	case kindSlice:
		d.WriteString("[]")
	case kindMap:
		d.WriteString("map[")
		d.spell(p.key)
		d.WriteString("]")
	case kindStruct:
		d.spellFields(p.fields)
	case kindInterface:
		d.WriteString("any")
	case kindBinary:
		d.WriteString("encoding.BinaryMarshaler")
	case kindGob:
		d.WriteString("gob.GobEncoder")
	default:
		d.WriteString(p.kind.String())
	}
	if p.elem != nil {
		d.spell(p.elem)
	}
}

func (d *description) spellFields(fields []field) {
	d.WriteString("struct{")
	for i, f := range fields {
		if i > 0 {
			d.WriteString("; ")
		}
		if d.Len() > maxDescription {
			d.WriteString("...")
			break
		}
		if !token.IsIdentifier(f.name) {
			f.name = strconv.Quote(f.name)
		}
		d.WriteString(f.name + " ")
		d.spell(f.plan)
	}
	d.WriteString("}")
}
