package planview

import (
	"image/color"
	"io"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/tutti-hpc/tutti/planner"
)

// The chart's measures, in points.
const (
	panelWidth  = 420
	margin      = 14
	titleHeight = 44
	axisHeight  = 62
	rowHeight   = 20
	keyHeight   = 14
	swatch      = 9
)

// colours are light enough for black labels. Tables take them in turn.
var colours = []color.RGBA{
	{0x9e, 0xc5, 0xe8, 0xff}, {0xf7, 0xc0, 0x8a, 0xff}, {0xa8, 0xd8, 0xa0, 0xff}, {0xf0, 0xa6, 0xa6, 0xff},
	{0xc8, 0xb4, 0xe0, 0xff}, {0xd6, 0xbc, 0xa6, 0xff}, {0xf4, 0xc2, 0xe0, 0xff}, {0xc9, 0xcf, 0xd6, 0xff},
	{0xe6, 0xe0, 0x8c, 0xff}, {0x96, 0xdc, 0xd8, 0xff}, {0xb4, 0xb8, 0xf0, 0xff},
}

var sans = font.Font{Typeface: "Liberation", Variant: "Sans"}

func lettering(size vg.Length) text.Style {
	return text.Style{Color: color.Black, Font: font.From(sans, size), YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
}

// WriteSVG draws a bar for each device, stacked by table, in a panel each for
// cost, HBM and, if it is used, DDR. Names are SVG text.
func (v View) WriteSVG(w io.Writer) error {
	panels := v.panels()
	width := vg.Length(len(panels))*panelWidth + 2*margin
	keyWidth := vg.Length(60)
	for _, t := range v.Problem.Tables {
		keyWidth = max(keyWidth, lettering(9).Width(printable(t.Name))+3*swatch)
	}
	keyColumns := max(int((width-2*margin)/keyWidth), 1)
	keys := vg.Length((len(v.Problem.Tables)+keyColumns-1)/keyColumns)*keyHeight + 2*margin
	height := titleHeight + axisHeight + vg.Length(len(v.Plan.Loads))*rowHeight + keys

	svg := vgsvg.New(width, height)
	page := draw.New(svg)
	fill(page, color.White, page.Rectangle)
	page.FillText(lettering(13), vg.Point{X: margin, Y: height - 16}, v.title())
	page.FillText(lettering(10), vg.Point{X: margin, Y: height - 32}, v.verdict())
	for i, p := range panels {
		left := margin + vg.Length(i)*panelWidth
		p.plot().Draw(draw.Crop(page, left, left+panelWidth-margin-width, keys, -titleHeight))
	}
	for i, t := range v.Problem.Tables {
		at := vg.Point{X: margin + vg.Length(i%keyColumns)*keyWidth, Y: keys - margin - vg.Length(i/keyColumns+1)*keyHeight}
		fill(page, colours[i%len(colours)], vg.Rectangle{Min: at, Max: at.Add(vg.Point{X: swatch, Y: swatch})})
		page.FillText(lettering(9), at.Add(vg.Point{X: swatch + 3, Y: swatch / 2}), printable(t.Name))
	}
	_, err := svg.WriteTo(w)
	return err
}

func fill(c draw.Canvas, colour color.Color, r vg.Rectangle) {
	c.SetColor(colour)
	c.Fill(r.Path())
}

// panel plots one resource.
type panel struct {
	View
	axis, mark string
	amount     func(planner.Load) float64
	limits     []float64 // where each device's mark stands
}

func (v View) panels() []panel {
	gib := func(b planner.Bytes) float64 { return float64(b) / float64(planner.GiB) }
	panels := []panel{
		{v, v.costLabel(), "lower bound", func(l planner.Load) float64 { return l.Cost }, nil},
		{v, "HBM (GiB)", "capacity", func(l planner.Load) float64 { return gib(l.HBM) }, nil},
		{v, "DDR (GiB)", "capacity", func(l planner.Load) float64 { return gib(l.DDR) }, nil},
	}
	if !v.usesDDR() {
		panels = panels[:2]
	}
	for _, capacity := range v.Problem.Topology.Capacities() {
		limit := planner.Load{Cost: v.Plan.LowerBound, HBM: capacity.HBM, DDR: capacity.DDR}
		for i := range panels {
			panels[i].limits = append(panels[i].limits, panels[i].amount(limit))
		}
	}
	return panels
}

func (p panel) plot() *plot.Plot {
	chart := plot.New()
	chart.Title.Text, chart.X.Label.Text, chart.Y.Label.Text = "red line: "+p.mark, p.axis, "device"
	chart.Title.TextStyle.Font = font.From(sans, 9)
	chart.Y.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}}
	chart.Y.Min, chart.Y.Max, chart.X.Min, chart.X.Max = -0.5, float64(len(p.limits))-0.5, 0, 0
	var ticks plot.ConstantTicks
	for d, load := range p.Plan.Loads {
		ticks = append(ticks, plot.Tick{Value: float64(d), Label: strconv.Itoa(d)})
		chart.X.Max = max(chart.X.Max, 1.02*p.limits[d], 1.02*p.amount(load))
	}
	if chart.Y.Tick.Marker = ticks; chart.X.Max == 0 {
		chart.X.Max = 1
	}
	for _, axis := range []*plot.Axis{&chart.X, &chart.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = font.From(sans, 10), font.From(sans, 9)
	}
	chart.Add(p)
	return chart
}

// Plot implements plot.Plotter.
func (p panel) Plot(c draw.Canvas, chart *plot.Plot) {
	x, y := chart.Transforms(&c)
	label := lettering(8)
	label.XAlign = draw.XCenter
	filled := make([]float64, len(p.limits))
	for i, t := range p.Problem.Tables {
		name := printable(t.Name)
		nameWidth := label.Width(name)
		for shard, load := range p.loads(t) {
			d := p.Plan.Devices[t.Name][shard]
			left, middle := x(filled[d]), y(float64(d))
			filled[d] += p.amount(load)
			right := x(filled[d])
			if right == left {
				continue
			}
			gap := min(0.7, (right-left)/4)
			fill(c, colours[i%len(colours)], vg.Rectangle{Min: vg.Point{X: left, Y: middle - 7}, Max: vg.Point{X: right - gap, Y: middle + 7}})
			if right-left > nameWidth+3 {
				c.FillText(label, vg.Point{X: (left + right) / 2, Y: middle}, name)
			}
		}
	}
	mark := draw.LineStyle{Color: color.RGBA{R: 0xc0, A: 0xff}, Width: 1}
	between := draw.LineStyle{Color: color.Gray{Y: 0x80}, Width: 0.5}
	for d, limit := range p.limits {
		top := y(float64(d) - 0.5)
		c.StrokeLine2(mark, x(limit), top, x(limit), y(float64(d)+0.5))
		if d > 0 && d%p.Problem.Topology.DevicesPerHost == 0 {
			c.StrokeLine2(between, c.Min.X, top, c.Max.X, top)
		}
	}
}
