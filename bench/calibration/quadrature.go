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
	mostError = 4e-4
)

// known is the axis of an unknown that the script fixes at u.
func known(u float64) axis {
	return axis{nodes: []float64{u}, logPrior: func(float64) float64 { return 0 }, value: identity}
}

func identity(u float64) float64 { return u }

// quadrature integrates over two unknowns by the trapezoid rule, on a product grid
// that it refines by their marginals. The names are those of the likelihood's laws.
func quadrature(a, b axis, f likelihood, names ...string) answer {
	seen := map[[2]float64]node{}
	at := func(u, v float64) node {
		n, ok := seen[[2]float64{u, v}]
		if !ok {
			n.logDensity, n.laws = f(u, v)
			n.logDensity += a.logPrior(u) + b.logPrior(v)
			if math.IsNaN(n.logDensity) {
				n.logDensity = math.Inf(-1)
			}
			seen[[2]float64{u, v}] = n
		}
		return n
	}
	for {
		wa, wb := trapezoid(a.nodes), trapezoid(b.nodes)
		var grid []node
		top := math.Inf(-1)
		for _, u := range a.nodes {
			for _, v := range b.nodes {
				grid = append(grid, at(u, v))
				top = max(top, grid[len(grid)-1].logDensity)
			}
		}
		fa, fb, weights := make([]float64, len(wa)), make([]float64, len(wb)), make([]float64, len(grid))
		for k, n := range grid {
			i, j := k/len(wb), k%len(wb)
			density := math.Exp(n.logDensity - top)
			fa[i] += density * wb[j]
			fb[j] += density * wa[i]
			weights[k] = density * wa[i] * wb[j]
		}
		finerA, finerB := a.refine(fa), b.refine(fb)
		if len(finerA) > len(wa) || len(finerB) > len(wb) {
			a.nodes, b.nodes = finerA, finerB
			continue
		}

		total := floats.Sum(weights)
		ans := answer{logEvidence: top + math.Log(total)}
		if a.name != "" {
			ans.marginals = append(ans.marginals, a.summarise(fa))
		}
		if b.name != "" {
			ans.marginals = append(ans.marginals, b.summarise(fb))
		}
		for q, name := range names {
			var m blend
			for k, w := range weights {
				if w > 1e-13*total {
					m.weights = append(m.weights, w/total)
					m.laws = append(m.laws, grid[k].laws[q])
				}
			}
			ans.marginals = append(ans.marginals, summarise(name, m))
		}
		return ans
	}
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

// refine halves the intervals that are too coarse for the mass or for the variance.
func (a axis) refine(density []float64) []float64 {
	w := trapezoid(a.nodes)
	_, spread := a.moments(density)
	mass, variance := floats.Dot(w, density), floats.Dot(w, spread)
	nodes := slices.Clone(a.nodes)
	for i := 1; i < len(a.nodes); i++ {
		width := a.nodes[i] - a.nodes[i-1]
		share := width * max(density[i-1], density[i]) / mass
		if variance > 0 {
			share = max(share, width*max(spread[i-1], spread[i])/variance/4)
		}
		change := min(math.Abs(math.Log(density[i]/density[i-1])), 20)
		coarse := share > mostShare || share*change*change > mostError
		if coarse && width > 1e-14*math.Abs(a.nodes[i]) {
			nodes = append(nodes, a.nodes[i]-width/2)
		}
	}
	slices.Sort(nodes)
	return nodes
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
