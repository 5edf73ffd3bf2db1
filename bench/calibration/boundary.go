package main

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// boundary has a posterior that presses on the edge of its support.
func boundary(s *script) oracle {
	switch s.choose("bounded mean", "ordered means", "uniform's end", "censored", "no successes") {
	case "bounded mean":
		return boundedMean(s)
	case "ordered means":
		return orderedMeans(s)
	case "uniform's end":
		return uniformEnd(s)
	case "censored":
		return censored(s)
	}
	return noSuccesses(s)
}

// boundedMean has a mean that must exceed the offset, and readings that may say otherwise.
func boundedMean(s *script) oracle {
	y := s.normals(max(s.size, 5), s.offset+s.unit*pick(s, -3, -0.3, 0, 0.3), s.unit)
	s.column("y", y)
	var mu axis
	if s.choose("between", "uniform") == "between" {
		mu = s.normal("mu", s.offset, 10*s.unit)
		mu.nodes = clip(mu.nodes, s.offset, s.offset+400*s.unit)
		s.line(pick(s, "between(mu, low = %v)", "between(%v - mu, high = 0)"), s.offset)
	} else {
		mu = s.uniform("mu", s.offset, s.offset+10*s.unit)
	}
	sigma := s.noise()
	s.each(reading("mu", sigma))

	logLikelihood := pooled(y)
	given := func(mu, v float64) (float64, []law) { return logLikelihood(mu, sigma.variance(v)), nil }
	return func() answer { return quadrature(mu, sigma.axis, given) }
}

// orderedMeans has two groups of readings, with means a < b. The axis is their gap, and a is normal given it.
func orderedMeans(s *script) oracle {
	n, wide := max(s.size, 5), 10*s.unit
	y := slices.Concat(s.normals(n, s.offset, s.unit), s.normals(n, s.offset+s.unit*pick(s, -1.0, 0, 1), s.unit))
	s.column("y", y)
	s.normal("a", s.offset, wide)
	s.normal("b", s.offset, wide)
	sigma := s.noise()
	s.line("%s", pick(s, "between(b - a, low = 0)", "between(a - b, high = 0)", "between(b, low = a)"))
	s.each(reading(fmt.Sprintf("a if i < %d else b", n), sigma))
	s.line(`derived("gap", b - a)`)

	gap := axis{"gap", clip(around(0, s.unit, 400), 0, 400*s.unit), distuv.Normal{Sigma: math.Sqrt2 * wide}.LogProb, identity}
	given := func(gap, v float64) (float64, []law) {
		logP, a, variance := 0.0, estimate{-gap / 2, wide * wide / 2}, sigma.variance(v)
		for i, value := range y {
			logP += a.read(1, value-s.offset-gap*float64(i/n), variance)
		}
		return logP, []law{gaussian(s.offset+a.mean, a.variance)}
	}
	return func() answer { return quadrature(gap, sigma.axis, given, "a") }
}

// uniformEnd has uniform readings below an unknown end, which must exceed them all.
func uniformEnd(s *script) oracle {
	y := make([]float64, s.size)
	for i := range y {
		y[i] = s.unit * s.Float64()
	}
	s.column("y", y)
	end := s.lognormal("end", s.unit, 1)
	end.nodes = clip(end.nodes, math.Log(slices.Max(y)), slices.Max(end.nodes))
	s.each(`uniform("y[%d]" % i, 0, end, observed = y[i])`)

	given := func(u, _ float64) (float64, []law) { return -float64(len(y)) * u, nil }
	return func() answer { return quadrature(end, known(0), given) }
}

// censored has normal readings, of which some are known only to exceed a limit.
func censored(s *script) oracle {
	limit, hidden := s.offset+s.unit*pick(s, 0.0, 1, 2), min(s.size, 300)
	y := s.normals(max(2*hidden, 20), s.offset, s.unit)
	y = slices.DeleteFunc(y, func(value float64) bool { return value > limit })
	hidden = max(2*hidden, 20) - len(y)
	s.column("y", y)
	mu, sigma := s.normal("mu", s.offset, 10*s.unit), s.noise()
	s.each(reading("mu", sigma))
	s.line("for i in range(%d):\n    between(%s, low = %v)", hidden, s.latent("x", "mu", sigma), limit)

	logLikelihood := pooled(y)
	given := func(mu, v float64) (float64, []law) {
		variance := sigma.variance(v)
		above := distuv.UnitNormal.CDF((mu - limit) / math.Sqrt(variance))
		return logLikelihood(mu, variance) + float64(hidden)*math.Log(above), nil
	}
	return func() answer { return quadrature(mu, sigma.axis, given) }
}

// noSuccesses has trials that each need two independent events, and that all fail or all succeed.
func noSuccesses(s *script) oracle {
	trials := float64(s.size) * pick(s, 1.0, 1000)
	p, q := s.beta("p", pick(s, 0.1, 0.5, 1), pick(s, 0.5, 1)), s.beta("q", pick(s, 2.0, 20), 2)
	successes := pick(s, 0, 0, trials)
	s.line(`binomial("y", %v, p = p * q, observed = %v)`, int(trials), int(successes))

	given := func(u, v float64) (float64, []law) {
		if successes > 0 {
			return -trials * (softplus(-u) + softplus(-v)), nil
		}
		return trials * math.Log1p(-sigmoid(u)*sigmoid(v)), nil
	}
	return func() answer { return quadrature(p, q, given) }
}
