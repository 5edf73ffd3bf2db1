package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// mixture has two normal components. The unknowns are both means, which may swap, or the weight and one mean.
func mixture(s *script) oracle {
	weight, gap := pick(s, 0.5, 0.5, 0.45, 0.2), s.unit*pick(s, 0.0, 2, 4, 10)
	y := s.normals(min(s.size, 1000), s.offset, s.unit)
	for i := range y {
		y[i] += gap * distuv.Bernoulli{P: weight, Src: s}.Rand()
	}
	s.column("y", y)
	kind := s.choose("two means", "weight and mean")
	var first axis
	if kind == "two means" {
		s.prior("w = %v", weight)
		first = s.location("m0")
	} else {
		s.prior("m0 = %v", s.offset)
		first = s.beta("w", pick(s, 0.5, 1, 2), pick(s, 0.5, 1, 2))
	}
	second := s.location("m1")

	names := []string{"z[0]"}
	read := reading("select(z, [m0, m1])", fixed(s.unit))
	switch s.choose("bernoulli", "categorical", "arithmetic", "summed out") {
	case "bernoulli":
		s.each(`z = bernoulli("z[%d]" % i, p = w)`, read)
	case "categorical":
		s.each(`z = categorical("z[%d]" % i, [1 - w, w])`, read)
	case "arithmetic":
		s.each(`z = bernoulli("z[%d]" % i, p = w)`, reading("m0 + z * (m1 - m0)", fixed(s.unit)))
	default:
		names = nil
		s.each(fmt.Sprintf("a, b = [-0.5 * pow((y[i] - m) / %v, 2) for m in [m0, m1]]", s.unit),
			fmt.Sprintf("potential(a + log(1 - w) + softplus(b - a + log(w / (1 - w))) - log(%v * sqrt(2 * pi)))", s.unit))
	}

	given := func(u, m1 float64) (float64, []law) {
		m0, log0, log1 := u, math.Log(1-weight), math.Log(weight)
		if kind != "two means" {
			m0, log0, log1 = s.offset, -softplus(u), -softplus(-u)
		}
		logP, odds := float64(len(y))*logNormal(0, 0, s.unit*s.unit), 0.0
		for i, value := range y {
			a, b := log0-square((value-m0)/s.unit)/2, log1-square((value-m1)/s.unit)/2
			logP += floats.LogSumExp([]float64{a, b})
			if i == 0 {
				odds = b - a
			}
		}
		return logP, []law{distuv.Bernoulli{P: sigmoid(odds)}}
	}
	return func() answer { return quadrature(first, second, given, names...) }
}

// location declares a normal variable about the offset, with nodes close enough to find each of several modes.
func (s *script) location(name string) axis {
	a := s.normal(name, s.offset, 10*s.unit)
	a.nodes = union(a.nodes, span(49, s.offset-12*s.unit, s.offset+12*s.unit))
	return a
}
