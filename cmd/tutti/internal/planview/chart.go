package planview

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The chart's measures, in points.
const (
	panelWidth = 420
	margin     = 14
	lineHeight = 15
	axisHeight = 62
	swatch     = 9
)

// Names are cut to so many characters.
const (
	longestName  = 32
	longestTitle = 100
)

// All colours are light enough for black labels. The most prominent tables have
// one each, and the rest take the two plain ones in turn.
var (
	colours = []color.RGBA{
		{0x7f, 0xb8, 0xea, 0xff}, {0xff, 0xb3, 0x66, 0xff}, {0x8f, 0xd1, 0x85, 0xff}, {0xf2, 0x8f, 0x8f, 0xff},
		{0xbb, 0x9d, 0xe0, 0xff}, {0xf0, 0xdf, 0x60, 0xff}, {0x6f, 0xd6, 0xd0, 0xff}, {0xf7, 0xb0, 0xdf, 0xff},
		{0xc9, 0xa2, 0x7e, 0xff}, {0xb5, 0xbd, 0x52, 0xff},
	}
	plain  = [2]color.RGBA{{0xc3, 0xcc, 0xd8, 0xff}, {0xe1, 0xe6, 0xed, 0xff}}
	merged = color.RGBA{0x8b, 0x92, 0x9c, 0xff}
)

var sans = font.Font{Typeface: "Liberation", Variant: "Sans"}

func lettering(size vg.Length) text.Style {
	return text.Style{Color: color.Black, Font: font.From(sans, size), YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
}

func shortened(name string, most int) string {
	if runes := []rune(name); len(runes) > most {
		return string(runes[:most/2]) + "…" + string(runes[len(runes)-most/2+1:])
	}
	return name
}

type chart struct {
	View
	coloured  []int // tables, in the order of colours
	perRow    int   // devices
	rowHeight vg.Length
}

// WriteSVG draws a bar for each device, stacked by table, in a panel for cost
// and one for each memory in use. Of a large cluster it draws the fullest device
// of each group. Names are SVG text.
func (v View) WriteSVG(w io.Writer) error {
	panels := v.panels()
	c := chart{v, prominent(panels, len(v.Problem.Tables), len(colours)), devicesPerRow(v.Problem.Topology), 20}
	rows := len(panels[0].stacks)
	if rows > 32 {
		c.rowHeight = 13
	}
	heading := []string{strings.Join(v.verdict(), "; ")}
	if c.perRow > 1 {
		heading = append(heading, "each bar is the fullest of its row's devices")
	}
	width := vg.Length(len(panels))*panelWidth + 2*margin
	keys, keyHeight := c.keys(panels, width)
	top := vg.Length(len(heading)+2)*lineHeight + keyHeight
	height := top + axisHeight + vg.Length(rows)*c.rowHeight + margin

	svg := vgsvg.New(width, height)
	page := draw.New(svg)
	fill(page, color.White, page.Rectangle)
	page.FillText(lettering(13), vg.Point{X: margin, Y: height - lineHeight}, shortened(v.title(), longestTitle))
	for i, line := range heading {
		page.FillText(lettering(10), vg.Point{X: margin, Y: height - vg.Length(i+2)*lineHeight}, line)
	}
	for _, k := range keys {
		at := vg.Point{X: k.at.X, Y: height - top + keyHeight - k.at.Y}
		fill(page, k.colour, vg.Rectangle{Min: at, Max: at.Add(vg.Point{X: swatch, Y: swatch})})
		page.FillText(lettering(9), at.Add(vg.Point{X: swatch + 3, Y: swatch / 2}), k.label)
	}
	for i, p := range panels {
		left := margin + vg.Length(i)*panelWidth
		c.plot(p).Draw(draw.Crop(page, left, left+panelWidth-margin-width, margin, -top))
	}
	_, err := svg.WriteTo(w)
	return err
}

func fill(c draw.Canvas, colour color.Color, r vg.Rectangle) {
	c.SetColor(colour)
	c.Fill(r.Path())
}

func (c chart) name(table int) string {
	return shortened(printable(c.Problem.Tables[table].Name), longestName)
}

// key is an entry of the legend, placed from its top left corner.
type key struct {
	label  string
	colour color.Color
	at     vg.Point
}

func (c chart) keys(panels []panel, width vg.Length) (keys []key, height vg.Length) {
	for i, table := range c.coloured {
		keys = append(keys, key{label: c.name(table), colour: colours[i]})
	}
	drawn := func(wanted func(table int) bool) bool {
		return slices.ContainsFunc(panels, func(p panel) bool {
			return slices.ContainsFunc(p.stacks, func(s stack) bool {
				return slices.ContainsFunc(s.segments, func(part segment) bool { return wanted(part.table) })
			})
		})
	}
	if drawn(func(table int) bool { return table != others && !slices.Contains(c.coloured, table) }) {
		keys = append(keys, key{label: "another table", colour: plain[0]})
	}
	if drawn(func(table int) bool { return table == others }) {
		keys = append(keys, key{label: "smaller tables together", colour: merged})
	}
	at := vg.Point{X: margin, Y: swatch}
	for i := range keys {
		length := lettering(9).Width(keys[i].label) + 3*swatch
		if at.X+length > width {
			at = vg.Point{X: margin, Y: at.Y + lineHeight}
		}
		keys[i].at, at.X = at, at.X+length
	}
	return keys, at.Y + swatch
}

func (c chart) plot(p panel) *plot.Plot {
	axes := plot.New()
	axes.Title.Text, axes.X.Label.Text, axes.Y.Label.Text = "red line: "+p.mark, p.axis, "device"
	axes.Title.TextStyle.Font = font.From(sans, 9)
	axes.Y.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}}
	axes.Y.Min, axes.Y.Max, axes.X.Min, axes.X.Max = -0.5, float64(len(p.stacks))-0.5, 0, 1.02*p.scale
	if p.scale < 1e-300 {
		axes.X.Max = 1
	}
	var rows plot.ConstantTicks
	for r := range p.stacks {
		first, last := r*c.perRow, min((r+1)*c.perRow, len(c.Plan.Loads))-1
		label := strconv.Itoa(first)
		if last > first {
			label += fmt.Sprint("-", last)
		}
		rows = append(rows, plot.Tick{Value: float64(r), Label: label})
	}
	axes.X.Tick.Marker, axes.Y.Tick.Marker = roundTicks(axes.X.Max), rows
	for _, axis := range []*plot.Axis{&axes.X, &axes.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = font.From(sans, 10), font.From(sans, 9)
	}
	axes.Add(bars{c, p})
	return axes
}

// roundTicks labels five to eleven round values from zero, where the library's
// choice may be as few as two.
func roundTicks(end float64) (ticks plot.ConstantTicks) {
	step := math.Pow(10, math.Floor(math.Log10(end/4)))
	for _, factor := range []float64{5, 2} {
		if end/(factor*step) >= 4 {
			step *= factor
			break
		}
	}
	for i := 0.0; i*step <= end; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: fmt.Sprintf("%.5g", i*step)})
	}
	return ticks
}

type bars struct {
	chart
	panel
}

// Plot implements plot.Plotter.
func (b bars) Plot(c draw.Canvas, axes *plot.Plot) {
	x, y := axes.Transforms(&c)
	label := lettering(8)
	label.XAlign = draw.XCenter
	mark := draw.LineStyle{Color: color.RGBA{R: 0xc0, A: 0xff}, Width: 1}
	between := draw.LineStyle{Color: color.Gray{Y: 0x80}, Width: 0.5}
	for r, s := range b.stacks {
		top, middle, half, filled := y(float64(r)-0.5), y(float64(r)), 0.38*b.rowHeight, 0.0
		for i, part := range s.segments {
			left, right := x(filled), x(filled+part.amount)
			filled += part.amount
			gap := min(0.7, (right-left)/4)
			fill(c, b.colour(part.table, i), vg.Rectangle{Min: vg.Point{X: left, Y: middle - half}, Max: vg.Point{X: right - gap, Y: middle + half}})
			if part.table != others && right-left > label.Width(b.name(part.table))+3 {
				c.FillText(label, vg.Point{X: (left + right) / 2, Y: middle}, b.name(part.table))
			}
		}
		c.StrokeLine2(mark, x(s.limit), top, x(s.limit), y(float64(r)+0.5))
		if perHost := b.Problem.Topology.DevicesPerHost; r > 0 && b.perRow < perHost && r*b.perRow%perHost == 0 {
			c.StrokeLine2(between, c.Min.X, top, c.Max.X, top)
		}
	}
}

// colour never gives two neighbours in a bar the same.
func (c chart) colour(table, position int) color.RGBA {
	if table == others {
		return merged
	}
	if i := slices.Index(c.coloured, table); i >= 0 {
		return colours[i]
	}
	return plain[position%2]
}
