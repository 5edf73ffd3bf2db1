package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// A law is the distribution of a scalar. Those of package distuv are laws.
type law interface {
	Mean() float64
	Variance() float64
	CDF(x float64) float64
}

// gaussian takes a variance that rounding has made negative as zero.
func gaussian(mean, variance float64) distuv.Normal {
	return distuv.Normal{Mu: mean, Sigma: math.Sqrt(max(variance, math.SmallestNonzeroFloat64))}
}

func logNormal(x, mean, variance float64) float64 {
	return -(square(x-mean)/variance + math.Log(2*math.Pi*variance)) / 2
}

// A blend is a mixture of laws, with weights that sum to 1.
type blend struct {
	weights []float64
	laws    []law
}

func (b blend) expect(f func(law) float64) float64 {
	sum := 0.0
	for i, l := range b.laws {
		sum += b.weights[i] * f(l)
	}
	return sum
}

// Mean sums about one of the means, which keeps the digits of a large offset.
func (b blend) Mean() float64 {
	origin := b.laws[floats.MaxIdx(b.weights)].Mean()
	return origin + b.expect(func(l law) float64 { return l.Mean() - origin })
}

func (b blend) Variance() float64 {
	mean := b.Mean()
	return b.expect(func(l law) float64 { return l.Variance() + square(l.Mean()-mean) })
}

func (b blend) CDF(x float64) float64 {
	return b.expect(func(l law) float64 { return l.CDF(x) })
}

// A table is a law known by its density at sorted nodes.
type table struct {
	nodes, cumulative []float64
	mean, variance    float64
}

// tabulate takes a density of any scale.
func tabulate(nodes, density []float64) table {
	t := table{nodes: nodes, cumulative: make([]float64, len(nodes))}
	for i := 1; i < len(nodes); i++ {
		t.cumulative[i] = t.cumulative[i-1] + (nodes[i]-nodes[i-1])*(density[i]+density[i-1])/2
	}
	floats.Scale(1/t.cumulative[len(nodes)-1], t.cumulative)
	weights := trapezoid(nodes)
	floats.Mul(weights, density)
	t.mean, t.variance = stat.PopMeanVariance(nodes, weights)
	return t
}

func (t table) Mean() float64              { return t.mean }
func (t table) Variance() float64          { return t.variance }
func (t table) CDF(x float64) float64      { return interpolate(t.nodes, t.cumulative, x) }
func (t table) quantile(p float64) float64 { return interpolate(t.cumulative, t.nodes, p) }

// interpolate is piecewise linear, and constant beyond the ends. The xs may repeat.
func interpolate(xs, ys []float64, x float64) float64 {
	i, _ := slices.BinarySearch(xs, x)
	if i == 0 || i == len(xs) {
		return ys[min(i, len(ys)-1)]
	}
	return ys[i-1] + (ys[i]-ys[i-1])*(x-xs[i-1])/(xs[i]-xs[i-1])
}

// summarise finds the quantiles by bisection: by Cantelli's inequality they are within five deviations.
func summarise(name string, l law) marginal {
	m := marginal{name: name, mean: l.Mean(), sd: math.Sqrt(l.Variance())}
	for _, p := range levels {
		x := m.mean
		for step := 2.5 * m.sd; step > 1e-3*m.sd; step /= 2 {
			x += math.Copysign(step, p-l.CDF(x))
		}
		m.points = append(m.points, x)
	}
	return m
}
