package report

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/cmd/loupe/internal/format"
	"github.com/loupe/loupe/cmd/loupe/internal/outcome"
	"github.com/loupe/loupe/graph"
)

const densityHeight = 210

// densities draws a real variable that stands alone: a density for each
// element of a short one, and the first two together.
func (r *run) densities(v graph.Var) {
	if v.Dim() > maxElements {
		r.forest(label(v.Name()), "", r.rows(v))
		return
	}
	if v.Dim() > 1 {
		r.scatter(v)
	}
	p := r.read(v)
	for d, mean := range p.Mean {
		c := newChart()
		low, high, cut := extent(p, d)
		if curve := r.density(p, d, low, high); curve == nil {
			c.strokes(plotter.XYs{{X: mean}, {X: mean, Y: 1}}, blue, 2)
		} else {
			c.band(plotter.XYs{{X: curve[0].X}, {X: curve[len(curve)-1].X}}, curve, tint(blue, 0.2))
			c.line(curve, blue, 1.5)
		}
		c.Y.Tick.Marker = plot.ConstantTicks{}
		note := fmt.Sprintf("%s ± %s", outcome.Estimate(mean, p.SD(d), 3), format.Short(p.SD(d), 3))
		if cut {
			note += ", with a long tail cut off"
		}
		r.add(c.figure(label(outcome.ElementName(v, d)), note, third, densityHeight))
	}
}

// extent returns the range that holds nearly all of element d's marginal, short
// of a tail so long that it would squash the middle 95%.
func extent(p *outcome.Posterior, d int) (low, high float64, cut bool) {
	low, high = p.Quantile(d, 0.002), p.Quantile(d, 0.998)
	from, to := p.Quantile(d, 0.025), p.Quantile(d, 0.975)
	if span := to - from; span > 0 && high-low > 3*span {
		return max(low, from-span/2), min(high, to+span/2), true
	}
	return low, high, false
}

// density returns the outline of element d's marginal, or nil if it is a single point.
func (r *run) density(p *outcome.Posterior, d int, low, high float64) plotter.XYs {
	if !(high-low > 1e-13*math.Abs(high)) {
		return nil
	}
	at := distuv.Normal{Mu: p.Mean[d], Sigma: p.SD(d)}.Prob
	if s, ok := p.Sample(); ok {
		return histogram(s.Points()[d], s.Weights(), low, high)
	} else if !p.Gaussian() && len(p.Mean) == 1 {
		at = func(x float64) float64 { return math.Exp(p.Belief().LogProb([]float64{x})) }
	} else if !p.Gaussian() {
		s, err := belief.Draw(p.Belief(), 50_000, r.rng)
		if r.err = cmp.Or(r.err, err); err != nil {
			return nil
		}
		return histogram(s.Points()[d], s.Weights(), low, high)
	}
	curve := make(plotter.XYs, 100)
	for i := range curve {
		x := low + (high-low)*(float64(i)+0.5)/float64(len(curve)) // off the ends, where it may be infinite
		curve[i] = plotter.XY{X: x, Y: at(x)}
	}
	return curve
}

// histogram returns the outline of weighted points between low and high. Unlike
// a kernel estimate it keeps sharp edges, and whole numbers get whole bins.
func histogram(x, w []float64, low, high float64) (outline plotter.XYs) {
	const across = 36 // bins where the points are, however far apart their clusters
	var used [across + 1]float64
	whole := true
	for i, x := range x {
		if whole = whole && x == math.Round(x); low <= x && x <= high && w[i] > 0.01/float64(len(w)) {
			used[int(across*(x-low)/(high-low))] = 1
		}
	}
	bins := int(min(4*across, across*across/floats.Sum(used[:])))
	width := (high - low) / float64(bins)
	if whole {
		width = math.Ceil(width)
		low, bins = low-0.5, int((high-low)/width)+1
	}
	mass := make([]float64, bins)
	for i, x := range x {
		if low <= x && x <= high {
			mass[min(int((x-low)/width), bins-1)] += w[i]
		}
	}
	for k, m := range mass {
		outline = append(outline, plotter.XY{X: low + float64(k)*width, Y: m}, plotter.XY{X: low + float64(k+1)*width, Y: m})
	}
	return outline
}

// scatter draws a vector's first two elements against each other.
func (r *run) scatter(v graph.Var) {
	const draws, layers = 1500, 10
	s, err := r.Result.Draw(draws, r.rng, v)
	if err != nil {
		return // some methods have marginals, but no draws
	}
	x, c := s.Points(), newChart()
	for layer := range layers { // dots darken one another only across layers
		var points plotter.XYs
		for i := layer; i < draws; i += layers {
			points = append(points, plotter.XY{X: x[0][i], Y: x[1][i]})
		}
		c.dots(points, tint(blue, 0.3), 3)
	}
	c.X.Label.Text, c.Y.Label.Text = label(outcome.ElementName(v, 0)), label(outcome.ElementName(v, 1))
	r.add(c.figure(label(v.Name()), count(draws)+" draws", third, densityHeight))
}
