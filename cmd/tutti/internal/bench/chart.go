package bench

import (
	"errors"
	"io"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// WriteSVG draws a panel of time by size for each table that has sizes.
func WriteSVG(w io.Writer, tables []Table) error {
	const columns, width, height = 2, 460, 320
	tables = slices.DeleteFunc(slices.Clone(tables), func(t Table) bool { return t.Rows[0].Bytes == 0 })
	if len(tables) == 0 {
		return errors.New("a chart needs a case that has sizes")
	}
	tiles := draw.Tiles{
		Cols: min(len(tables), columns), Rows: (len(tables) + columns - 1) / columns,
		PadX: 20, PadY: 16, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 16,
	}
	svg := vgsvg.New(vg.Length(tiles.Cols*width), vg.Length(tiles.Rows*height))
	page := draw.New(svg)
	page.SetColor(plot.New().BackgroundColor)
	page.Fill(page.Path())
	for i, t := range tables {
		panel, err := t.plot()
		if err != nil {
			return err
		}
		panel.Draw(tiles.At(page, i%columns, i/columns))
	}
	_, err := svg.WriteTo(w)
	return err
}

func (t Table) plot() (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.Y.Label.Text = t.Title, "µs a call (lower is better)"
	p.X.Scale, p.Y.Scale, p.Legend.Top, p.Legend.Left = plot.LogScale{}, plot.LogScale{}, true, true
	p.Legend.TextStyle.Font.Size, p.X.Tick.Label.Font.Size, p.Legend.XOffs = 9, 8, 6

	names, curves := []string{"tutti"}, map[string]plotter.XYs{}
	for _, rival := range t.Rows[0].Rivals {
		if rival.Name != fastestC {
			names = append(names, rival.Name)
		}
	}
	var sizes plot.ConstantTicks
	for _, row := range t.Rows {
		sizes = append(sizes, plot.Tick{Value: float64(row.Bytes), Label: sizeLabel(row.Bytes)})
		for _, r := range append([]Rival{{Name: "tutti", Seconds: row.Seconds}}, row.Rivals...) {
			curves[r.Name] = append(curves[r.Name], plotter.XY{X: float64(row.Bytes), Y: r.Seconds * 1e6})
		}
	}
	for i, name := range names {
		line, points, err := plotter.NewLinePoints(curves[name])
		if err != nil {
			return nil, err
		}
		line.Color, points.Color, points.Shape = plotutil.Color(i), plotutil.Color(i), plotutil.Shape(i)
		if i == 0 {
			line.Width = 2.5
		}
		p.Add(line, points)
		p.Legend.Add(name, line, points)
	}
	// Margins, which also give a single point a range.
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = p.X.Min/2, p.X.Max*2, p.Y.Min/2, p.Y.Max*2
	p.X.Tick.Marker, p.Y.Tick.Marker = sizes, plot.TickerFunc(plainLogTicks)
	return p, nil
}

func plainLogTicks(from, to float64) []plot.Tick {
	ticks := plot.LogTicks{}.Ticks(from, to)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = strconv.FormatFloat(tick.Value, 'f', -1, 32)
		}
	}
	return ticks
}
