package main

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// A scale is the deviation of some noise. The script's variable is the deviation
// to a power (1, 2 or −2), and the axis runs over that variable's logarithm.
type scale struct {
	axis
	power    float64
	sd       string // the deviation, as an expression
	argument string // how normal is told of it
}

func (c scale) variance(u float64) float64 { return math.Exp(2 * u / c.power) }

// fixed returns a known scale.
func fixed(sd float64) scale {
	return scale{known(math.Log(sd)), 1, fmt.Sprint(sd), fmt.Sprint("sd = ", sd)}
}

// scale declares an unknown scale, of about the typical deviation, with one of the usual priors.
func (s *script) scale(name string, typical float64) scale {
	c := scale{power: 1, sd: name, argument: pick(s, "sd = "+name, "sd = "+name, "var = "+name+" * "+name)}
	kind := pick(s, "half-Cauchy", "half-Cauchy", "half-normal", "half-normal", "uniform", "lognormal", "exponential", "gamma", "gamma")
	form := "sd"
	switch kind {
	case "lognormal":
		form = pick(s, "sd", "var", "precision")
	case "gamma":
		form = pick(s, "var", "precision", "precision", "precision")
	}
	switch form {
	case "var":
		c.power, c.sd, c.argument = 2, "sqrt("+name+")", "var = "+name
	case "precision":
		c.power, c.sd, c.argument = -2, "(1 / sqrt("+name+"))", "precision = "+name
	}
	s.note("%s: %s %s", name, kind, form)

	centre, width := c.power*math.Log(typical), typical*pick(s, 1.0, 5, 25)
	c.axis = axis{name: name, value: math.Exp, nodes: around(centre, math.Abs(c.power)/2, 40)}
	onLog := func(d distuv.LogProber, logMass float64) func(float64) float64 {
		return func(u float64) float64 { return d.LogProb(math.Exp(u)) + u + logMass }
	}
	switch kind {
	case "half-Cauchy":
		s.prior("%s = half_cauchy(%[1]q, %v)", name, width)
		c.logPrior = onLog(distuv.StudentsT{Sigma: width, Nu: 1}, math.Ln2)
	case "half-normal": // a constraint does not renormalise
		s.prior("%s = normal(%[1]q, 0, sd = %v)\nbetween(%[1]s, low = 0)", name, width)
		c.logPrior = onLog(distuv.Normal{Sigma: width}, 0)
	case "uniform":
		s.prior("%s = uniform(%[1]q, 0, %v)", name, 4*width)
		c.nodes = clip(c.nodes, c.nodes[0], math.Log(4*width))
		c.logPrior = func(u float64) float64 { return u - math.Log(4*width) }
	case "exponential":
		s.prior("%s = exponential(%[1]q, scale = %v)", name, width)
		c.logPrior = onLog(distuv.Exponential{Rate: 1 / width}, 0)
	case "lognormal":
		sd := pick(s, 1.0, 2, 3)
		s.prior("%s = lognormal(%[1]q, %v, %v)", name, centre, sd)
		c.logPrior = distuv.Normal{Mu: centre, Sigma: sd}.LogProb
	case "gamma":
		const shape = 0.001
		rate := shape / math.Exp(centre)
		s.prior("%s = gamma(%[1]q, %v, %.17g)", name, shape, rate)
		if form == "var" { // the mass reaches far below the least positive float
			c.nodes = clip(around(centre, 1, 2e4), centre-2e4, centre+40)
		}
		c.logPrior = func(u float64) float64 { return shape*(u+math.Log(rate)) - rate*math.Exp(u) - lgamma(shape) }
	}
	return c
}

// noise returns the readings' scale: the unit half of the time, and otherwise an unknown "sigma".
func (s *script) noise() scale {
	if s.coin() {
		return fixed(s.unit)
	}
	return s.scale("sigma", s.unit)
}

// normal declares a normal variable.
func (s *script) normal(name string, mean, sd float64) axis {
	s.prior("%s = normal(%[1]q, %v, sd = %v)", name, mean, sd)
	return axis{name, around(mean, sd/64, 64*40), distuv.Normal{Mu: mean, Sigma: sd}.LogProb, identity}
}

// uniform declares a uniform variable.
func (s *script) uniform(name string, low, high float64) axis {
	s.prior("%s = uniform(%[1]q, %v, %v)", name, low, high)
	return axis{name, span(17, low, high), func(float64) float64 { return -math.Log(high - low) }, identity}
}

// beta declares a beta variable. The axis runs over its logit.
func (s *script) beta(name string, a, b float64) axis {
	s.prior("%s = beta(%[1]q, %v, %v)", name, a, b)
	logPrior := func(u float64) float64 { return -a*softplus(-u) - b*softplus(u) - lbeta(a, b) }
	return axis{name, around(0, 0.5, 60/min(a, b, 1)), logPrior, sigmoid}
}

// around returns nodes at 0, 1, 2, 4, … and at last reach steps on each side of the centre.
func around(centre, step, reach float64) []float64 {
	nodes := []float64{centre - reach*step, centre, centre + reach*step}
	for k := 1.0; k < reach; k *= 2 {
		nodes = append(nodes, centre-k*step, centre+k*step)
	}
	slices.Sort(nodes)
	return nodes
}

func span(n int, low, high float64) []float64 { return floats.Span(make([]float64, n), low, high) }

// clip keeps the nodes between two ends, and adds the ends.
func clip(nodes []float64, low, high float64) []float64 {
	inside := slices.DeleteFunc(slices.Clone(nodes), func(u float64) bool { return u <= low || u >= high })
	return slices.Concat([]float64{low}, inside, []float64{high})
}

func sigmoid(x float64) float64  { return 1 / (1 + math.Exp(-x)) }
func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
func lbeta(a, b float64) float64 { return lgamma(a) + lgamma(b) - lgamma(a+b) }

func lgamma(x float64) float64 {
	y, _ := math.Lgamma(x)
	return y
}
