package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate"
)

// An axis is one unknown of a quadrature, in a coordinate u that suits it.
type axis struct {
	name     string                  // the script's variable; empty if it is not scored
	nodes    []float64               // the first values of u: sorted, and spanning all the mass
	logPrior func(u float64) float64 // the density of u
	value    func(u float64) float64 // the script's variable, increasing in u
}

// A likelihood returns the log probability of the readings at a value of the two
// unknowns, and the laws of some other variables given both.
type likelihood func(u, v float64) (float64, []law)

// A node is one evaluation of the joint density.
type node struct {
	logDensity float64
	laws       []law
}

// An interval is halved while it holds more than mostShare of an integral, or its
// share times the squared change in the log-density across it exceeds mostError.
const (
	mostShare = 0.04
	mostError = 2e-4
)

// known is the axis of an unknown that the script fixes at u.
func known(u float64) axis {
	return axis{nodes: []float64{u}, logPrior: func(float64) float64 { return 0 }, value: identity}
}

func identity(u float64) float64 { return u }

// quadrature integrates over two unknowns by the trapezoid rule, on a product grid that it
// refines until it resolves the mass and every variance. The names are those of the likelihood's laws.
func quadrature(a, b axis, f likelihood, names ...string) answer {
	seen := map[[2]float64]node{}
	at := func(u, v float64) node {
		n, ok := seen[[2]float64{u, v}]
		if !ok {
			n.logDensity, n.laws = f(u, v)
			n.logDensity += a.logPrior(u) + b.logPrior(v)
			if math.IsNaN(n.logDensity) { // as when two variances underflow
				n.logDensity = math.Inf(-1)
			}
			seen[[2]float64{u, v}] = n
		}
		return n
	}
	for {
		g := newGrid(a.nodes, b.nodes, at)
		fa, fb := g.project(func(node) float64 { return 1 })
		finerA, finerB := a.refine(fa), b.refine(fb)
		for q := range names {
			mean := g.blend(q).Mean()
			va, vb := g.project(func(n node) float64 { return n.laws[q].Variance() + square(n.laws[q].Mean()-mean) })
			finerA, finerB = append(finerA, a.midpoints(va, va, 0.25)...), append(finerB, b.midpoints(vb, vb, 0.25)...)
		}
		if len(finerA)+len(finerB) > 0 {
			a.nodes, b.nodes = union(a.nodes, finerA), union(b.nodes, finerB)
			continue
		}

		ans := answer{logEvidence: g.logIntegral}
		if a.name != "" {
			ans.marginals = append(ans.marginals, a.summarise(fa))
		}
		if b.name != "" {
			ans.marginals = append(ans.marginals, b.summarise(fb))
		}
		for q, name := range names {
			ans.marginals = append(ans.marginals, summarise(name, g.blend(q)))
		}
		return ans
	}
}

// A grid is the posterior at each pair of nodes, by rows.
type grid struct {
	wa, wb      []float64 // the trapezoid weights
	nodes       []node
	masses      []float64 // they sum to 1
	logIntegral float64
}

func newGrid(us, vs []float64, at func(u, v float64) node) grid {
	g := grid{wa: trapezoid(us), wb: trapezoid(vs)}
	for i, u := range us {
		for j, v := range vs {
			n := at(u, v)
			g.nodes = append(g.nodes, n)
			g.masses = append(g.masses, n.logDensity+math.Log(g.wa[i]*g.wb[j]))
		}
	}
	g.logIntegral = floats.LogSumExp(g.masses)
	for k, logMass := range g.masses {
		g.masses[k] = math.Exp(logMass - g.logIntegral)
	}
	return g
}

// project integrates f times the posterior over each axis, and returns what is left on the other.
func (g grid) project(f func(node) float64) (onA, onB []float64) {
	onA, onB = make([]float64, len(g.wa)), make([]float64, len(g.wb))
	for k, mass := range g.masses {
		if mass > 0 {
			i, j, term := k/len(g.wb), k%len(g.wb), mass*f(g.nodes[k])
			onA[i] += term / g.wa[i]
			onB[j] += term / g.wb[j]
		}
	}
	return onA, onB
}

// blend returns the posterior of the likelihood's law q.
func (g grid) blend(q int) blend {
	var b blend
	for k, mass := range g.masses {
		if mass > 1e-16 {
			b.weights = append(b.weights, mass)
			b.laws = append(b.laws, g.nodes[k].laws[q])
		}
	}
	return b
}

// union returns the distinct values, sorted.
func union(lists ...[]float64) []float64 {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// trapezoid returns the rule's weights. A single node has weight 1.
func trapezoid(nodes []float64) []float64 {
	if len(nodes) == 1 {
		return []float64{1}
	}
	w := make([]float64, len(nodes))
	for i := range w {
		w[i] = (nodes[min(i+1, len(w)-1)] - nodes[max(i-1, 0)]) / 2
	}
	return w
}

// moments returns the mean of the axis's variable, and the integrand of its variance.
func (a axis) moments(density []float64) (mean float64, spread []float64) {
	w := trapezoid(a.nodes)
	total := floats.Dot(w, density)
	for i, u := range a.nodes {
		mean += w[i] * density[i] / total * a.value(u)
	}
	for i, u := range a.nodes {
		spread = append(spread, density[i]/total*square(a.value(u)-mean))
	}
	return mean, spread
}

// refine returns the new nodes that the axis's own mass and variance need.
func (a axis) refine(density []float64) []float64 {
	_, spread := a.moments(density)
	return append(a.midpoints(density, density, 1), a.midpoints(spread, density, 0.25)...)
}

// midpoints returns those of the intervals that are too coarse for an integrand, which
// varies about as fast as shape does. An importance below 1 allows coarser ones.
func (a axis) midpoints(integrand, shape []float64, importance float64) []float64 {
	total := floats.Dot(trapezoid(a.nodes), integrand)
	var midpoints []float64
	for i := 1; i < len(a.nodes); i++ {
		width := a.nodes[i] - a.nodes[i-1]
		share := importance * width * max(integrand[i-1], integrand[i]) / total
		change := min(math.Abs(math.Log(shape[i]/shape[i-1])), 20)
		coarse := share > mostShare || share*change*change > mostError
		if coarse && width > 1e-14*math.Abs(a.nodes[i]) {
			midpoints = append(midpoints, a.nodes[i]-width/2)
		}
	}
	return midpoints
}

func (a axis) summarise(density []float64) marginal {
	mean, spread := a.moments(density)
	t := tabulate(a.nodes, density)
	return marginal{
		name: a.name, mean: mean, sd: math.Sqrt(integrate.Trapezoidal(a.nodes, spread)),
		points: []float64{a.value(t.quantile(levels[0])), a.value(t.quantile(levels[1]))},
	}
}

func square(x float64) float64 { return x * x }
