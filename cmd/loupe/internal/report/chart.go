package report

import (
	"html/template"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The colours agree with those of style.css.
var (
	blue  = color.NRGBA{0x25, 0x63, 0xa8, 0xff}
	amber = color.NRGBA{0xd0, 0x7c, 0x14, 0xff}
	grey  = color.NRGBA{0x66, 0x72, 0x80, 0xff}
	faint = color.NRGBA{0xe8, 0xec, 0xf0, 0xff}
)

func tint(c color.NRGBA, opacity float64) color.NRGBA {
	c.A = uint8(255 * opacity)
	return c
}

// A size is a figure's share of the page's width, and the name of its CSS class.
type size string

const (
	full  size = "full"
	half  size = "half"
	third size = "third"
)

// A figure is a chart as the page shows it.
type figure struct {
	Title, Note string
	Keys        []key
	Size        size
	SVG         template.HTML
}

// A key is one entry of a legend.
type key struct {
	Shape string // line, band or dot
	Color color.NRGBA
	Text  string
}

// A chart is a plot in the page's style. One point of it is one pixel.
type chart struct{ *plot.Plot }

func newChart() chart {
	p := plot.New()
	p.BackgroundColor = nil
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Color, axis.Width, axis.Padding = color.Transparent, 0, 2
		axis.Tick.Color, axis.Tick.Length, axis.Tick.Marker = color.Transparent, 3, roundTicks(5)
		axis.Tick.Label.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 11.5}
		axis.Label.TextStyle.Font, axis.Label.Padding = axis.Tick.Label.Font, 4
		axis.Tick.Label.Color, axis.Label.TextStyle.Color = grey, grey
	}
	rule := draw.LineStyle{Color: faint, Width: 1}
	p.Add(&plotter.Grid{Vertical: rule, Horizontal: rule})
	return chart{p}
}

// finite drops the points that cannot be drawn, and leaves room to subtract any two.
func finite(points plotter.XYs) plotter.XYs {
	return slices.DeleteFunc(slices.Clone(points), func(p plotter.XY) bool { return !(math.Abs(p.X)+math.Abs(p.Y) < 1e300) })
}

func (c chart) line(points plotter.XYs, ink color.NRGBA, width vg.Length, dashes ...vg.Length) {
	if points = finite(points); len(points) > 0 {
		c.Add(&plotter.Line{XYs: points, Color: ink, Width: width, Dashes: dashes})
	}
}

// band fills the space between two curves.
func (c chart) band(low, high plotter.XYs, ink color.NRGBA) {
	outline := slices.Clone(high)
	slices.Reverse(outline)
	if outline = finite(append(outline, low...)); len(outline) > 0 {
		c.Add(&plotter.Polygon{XYs: []plotter.XYs{outline}, Color: ink})
	}
}

// strokes draws a line from each even point to the next.
func (c chart) strokes(ends plotter.XYs, ink color.NRGBA, width vg.Length) {
	if len(ends) > 0 && len(finite(ends)) == len(ends) {
		c.Add(&strokes{ends, draw.LineStyle{Color: ink, Width: width}})
	}
}

// dots are strokes of no length, which the style sheet gives round ends. They
// take a tenth of the space of circles.
func (c chart) dots(points plotter.XYs, ink color.NRGBA, diameter vg.Length) {
	var ends plotter.XYs
	for _, p := range finite(points) {
		ends = append(ends, p, p)
	}
	c.strokes(ends, ink, diameter)
}

type strokes struct {
	ends  plotter.XYs
	style draw.LineStyle
}

func (s *strokes) DataRange() (xmin, xmax, ymin, ymax float64) { return plotter.XYRange(s.ends) }

func (s *strokes) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	var path vg.Path
	for ends := range slices.Chunk(s.ends, 2) {
		path.Move(vg.Point{X: x(ends[0].X), Y: y(ends[0].Y)})
		path.Line(vg.Point{X: x(ends[1].X), Y: y(ends[1].Y)})
	}
	c.SetLineStyle(s.style)
	c.Stroke(path)
}

// figure draws the chart.
func (c chart) figure(title, note string, s size, height vg.Length, keys ...key) figure {
	width := map[size]vg.Length{full: pageWidth, half: 475, third: 300}[s]
	if _, ok := c.X.Tick.Marker.(roundTicks); ok {
		c.X.Tick.Marker = roundTicks(max(4, width/110))
	}
	pad(&c.X, 0.01)
	pad(&c.Y, 0.04)
	canvas := vgsvg.New(width, height)
	c.Draw(draw.Crop(draw.New(canvas), 6, -8, 1, -2))
	var text strings.Builder
	_, _ = canvas.WriteTo(&text) // a Builder takes everything
	_, svg, _ := strings.Cut(text.String(), "<svg")
	return figure{title, note, keys, s, template.HTML(`<svg role="img"` + svg)} //nolint:gosec // the canvas escapes all text
}

// pad widens an axis, so that it has a length even where its data have none.
func pad(axis *plot.Axis, share float64) {
	if axis.Min > axis.Max {
		axis.Min, axis.Max = 0, 1
	}
	margin := share * (axis.Max - axis.Min)
	if scale := math.Abs(axis.Max); margin <= 1e-15*scale+1e-300 {
		margin = max(1, scale/100)
	}
	axis.Min, axis.Max = axis.Min-margin, axis.Max+margin
}

// wholeTicks marks an axis that counts.
type wholeTicks struct{}

func (wholeTicks) Ticks(low, high float64) []plot.Tick {
	return roundTicks(max(1, min(6, math.Floor(high-low)))).Ticks(low, high)
}

// roundTicks marks about so many multiples of 1, 2 or 5 times a power of ten.
type roundTicks float64

func (n roundTicks) Ticks(low, high float64) (ticks []plot.Tick) {
	rough := (high - low) / float64(n)
	power := math.Floor(math.Log10(rough))
	step := math.Pow(10, power)
	for _, multiple := range []float64{1, 2, 5, 10} {
		if multiple*step*1.4 >= rough {
			step *= multiple
			break
		}
	}
	for k := range 3 * int(n) {
		x := (math.Ceil(low/step)+float64(k))*step + 0
		if x > high {
			break
		}
		text := strconv.FormatFloat(x, 'f', max(0, -int(math.Floor(math.Log10(step)+1e-9))), 64)
		if scale := max(-low, high); scale >= 1e8 || scale < 1e-4 {
			text = strconv.FormatFloat(x, 'g', int(math.Log10(scale)-power)+2, 64)
		}
		ticks = append(ticks, plot.Tick{Value: x, Label: strings.Replace(text, "-", "−", 1)})
	}
	return ticks
}
