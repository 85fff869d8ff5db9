// Package checkpointview shows the versions of a checkpoint, as text or JSON.
package checkpointview

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tutti-hpc/tutti/collectives/checkpoint"
	"github.com/tutti-hpc/tutti/world"
)

// A Version is what is shown of one.
type Version struct {
	Number uint64      `json:"version"`
	Path   string      `json:"path"`
	Saved  time.Time   `json:"saved"`
	Bytes  int64       `json:"bytes"`
	Format int         `json:"format"`
	Ranks  *world.Rank `json:"ranks"`
	Global string      `json:"global"`
	Local  string      `json:"local,omitempty"`
	Arrays []array     `json:"arrays"`
	Status status      `json:"status"`
	Error  string      `json:"error,omitempty"`
}

type array struct {
	Name    string `json:"name"`
	Shape   []int  `json:"shape"`
	Element string `json:"element"`
	Bytes   int    `json:"bytes"`
}

type status string

const (
	unverified status = "not verified"
	verified   status = "verified"
	deleted    status = "deleted" // by its job, meanwhile
	damaged    status = "damaged"
	unreadable status = "unreadable"
)

// Of returns the view of v, whose Err is the outcome of verifying it if that was done.
func Of(v checkpoint.Version, wasVerified bool) Version {
	view := Version{
		Number: v.Number, Path: v.Path, Saved: v.Saved, Bytes: v.Size, Format: v.Format,
		Global: v.Global, Local: v.Local, Arrays: []array{}, Status: unverified,
	}
	if v.Ranks > 0 {
		view.Ranks = &v.Ranks
	}
	for _, a := range v.Arrays {
		view.Arrays = append(view.Arrays, array{a.Name, a.Shape, a.Element, size(a)})
	}
	switch {
	case errors.Is(v.Err, checkpoint.ErrDamaged):
		view.Status, view.Error = damaged, v.Err.Error()
	case errors.Is(v.Err, os.ErrNotExist):
		view.Status = deleted
	case v.Err != nil:
		view.Status, view.Error = unreadable, v.Err.Error()
	case wasVerified:
		view.Status = verified
	}
	return view
}

func size(a checkpoint.Array) int {
	bytes := a.ElementSize
	for _, n := range a.Shape {
		bytes *= n
	}
	return bytes
}

// SizeOf returns the bytes of the array of that name, or 0.
func SizeOf(v checkpoint.Version, name string) int {
	for _, a := range v.Arrays {
		if a.Name == name {
			return size(a)
		}
	}
	return 0
}

// Faulty reports whether v is there, and cannot be loaded.
func (v Version) Faulty() bool { return v.Error != "" }

// WriteText writes a paragraph about v, after an empty line if it follows another.
func (v Version) WriteText(out io.Writer, follows bool) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if follows {
		fmt.Fprintln(w)
	}
	facts := []string{humanize.IBytes(uint64(v.Bytes))}
	if v.Ranks != nil {
		facts = append(facts, english.Plural(int(*v.Ranks), "rank", ""))
	} else if !v.Faulty() {
		facts = append(facts, "global state only")
	}
	if !v.Saved.IsZero() {
		facts = append(facts, "saved "+v.Saved.Format(time.DateTime))
	}
	fmt.Fprintf(w, "version %d: %s, %s\n", v.Number, strings.Join(facts, ", "), v.Status)
	for _, line := range [][2]string{{"path", v.Path}, {"error", v.Error}, {"global", v.Global}, {"local", v.Local}} {
		if line[1] != "" {
			fmt.Fprintf(w, "  %s\t%s\n", line[0], printable(line[1]))
		}
	}
	if err := w.Flush(); err != nil { // the arrays have columns of their own
		return err
	}
	for _, a := range v.Arrays {
		fmt.Fprintf(w, "  array \t%q\t%v of %s\t%s\n", a.Name, a.Shape, printable(a.Element), humanize.IBytes(uint64(a.Bytes)))
	}
	return w.Flush()
}

// printable quotes text that would break a line or steer a terminal.
func printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
