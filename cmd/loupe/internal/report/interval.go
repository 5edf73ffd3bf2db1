package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/cmd/loupe/internal/outcome"
	"github.com/loupe/loupe/graph"
)

// An interval summarises one element of a posterior.
type interval struct {
	at   float64 // where it is drawn
	mean float64
	q    [4]float64 // at the levels
}

var levels = [4]float64{0.05, 0.25, 0.75, 0.95}

func gaussianInterval(mean, sd float64) interval {
	const z75, z95 = 0.6744897501960817, 1.6448536269514722
	return interval{mean: mean, q: [4]float64{mean - z95*sd, mean - z75*sd, mean + z75*sd, mean + z95*sd}}
}

// intervals appends one for each of v's elements, if v was inferred.
func (r *run) intervals(dst []interval, v graph.Var) []interval {
	if !r.chosen[v.Index()] {
		return dst
	}
	p := r.read(v)
	var points [][]float64
	if s, ok := p.Sample(); ok { // one short sort, in place of four long ones
		points = r.resample(s)
	}
	for d, mean := range p.Mean {
		s := gaussianInterval(mean, p.SD(d))
		if points != nil {
			sorted := slices.Sorted(slices.Values(points[d]))
			for k, level := range levels {
				s.q[k] = sorted[int(level*float64(len(sorted)))]
			}
		} else if !p.Gaussian() {
			for k, level := range levels {
				s.q[k] = p.Quantile(d, level)
			}
		}
		dst = append(dst, s)
	}
	return dst
}

// resample returns equally weighted points of s.
func (r *run) resample(s *belief.Sample) [][]float64 {
	equal, err := s.Resample(maxReadings, r.rng)
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return nil
	}
	return equal.Points()
}

// whiskers draws each interval as a thin line, a thick one and a dot.
func (c chart) whiskers(intervals []interval, point func(at, value float64) plotter.XY) {
	var wide, narrow, means plotter.XYs
	for _, s := range intervals {
		wide = append(wide, point(s.at, s.q[0]), point(s.at, s.q[3]))
		narrow = append(narrow, point(s.at, s.q[1]), point(s.at, s.q[2]))
		means = append(means, point(s.at, s.mean))
	}
	c.strokes(wide, tint(blue, 0.45), 1.6)
	c.strokes(narrow, tint(blue, 0.5), 4.5)
	c.dots(means, blue, 7)
}

// A row is a named interval.
type row struct {
	name string
	interval
}

const maxRows = 30 // in one forest

// rows returns a row for each element of the variables.
func (r *run) rows(vars ...graph.Var) (rows []row) {
	for _, v := range vars {
		for d, s := range r.intervals(nil, v) {
			rows = append(rows, row{outcome.ElementName(v, d), s})
		}
	}
	return rows
}

// forest draws intervals one under another, on one scale.
func (r *run) forest(title, note string, rows []row) {
	if len(rows) > maxRows {
		r.omit("further elements of vectors", len(rows)-maxRows)
		rows = rows[:maxRows]
	}
	var intervals []interval
	var names plot.ConstantTicks
	for i, row := range rows {
		row.at = float64(-i)
		intervals, names = append(intervals, row.interval), append(names, plot.Tick{Value: row.at, Label: label(row.name)})
	}
	c := newChart()
	c.whiskers(intervals, func(at, value float64) plotter.XY { return plotter.XY{X: value, Y: at} })
	c.Y.Tick.Marker, c.Y.Min, c.Y.Max = names, 0.5-float64(len(rows)), 0.5
	keys := []key{{"dot", blue, "mean"}, {"band", tint(blue, 0.7), "50%"}, {"line", tint(blue, 0.45), "90%"}}
	r.add(c.figure(title, note, full, vg.Length(30+19*len(rows)), keys...))
}
