package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"
)

// mirror has readings that cannot tell the sign of a. Its prior may favour one side.
func mirror(s *script) oracle {
	n, truth := max(s.size, 5), pick(s, 0.5, 2, 5)
	a := s.normal("a", pick(s, 0, 0, 0.5, 2), 3)
	a.nodes = union([]float64{-40, -20, 20, 40}, span(81, -10, 10))
	kind := s.choose("square", "abs", "product", "loading")
	if kind == "loading" {
		return loading(s, a, n, truth)
	}
	f, mean := square, "a * a"
	switch kind {
	case "abs":
		f, mean = math.Abs, "abs(a)"
	case "product":
		return product(s, a, n, truth)
	}
	y := s.normals(n, s.offset+s.unit*f(truth), s.unit)
	s.column("y", y)
	sigma := s.noise()
	s.each(reading(fmt.Sprintf("%v + %v * %s", s.offset, s.unit, mean), sigma))

	// Refinement could pass over a sharp mode, so the first nodes are dense around both.
	a.nodes = union(a.nodes, span(201, truth-0.5, truth+0.5), span(201, -truth-0.5, -truth+0.5))
	logLikelihood := pooled(y)
	given := func(a, v float64) (float64, []law) {
		return logLikelihood(s.offset+s.unit*f(a), sigma.variance(v)), nil
	}
	return func() answer { return quadrature(a, sigma.axis, given) }
}

// pooled returns the log probability of independent normal readings, as a function of their mean and variance.
func pooled(y []float64) func(mean, variance float64) float64 {
	centre, spread := stat.PopMeanVariance(y, nil)
	return func(mean, variance float64) float64 {
		return float64(len(y)) * (logNormal(centre, mean, variance) - spread/variance/2)
	}
}

// product reads a·b, so the posterior lies along both branches of a hyperbola.
func product(s *script, a axis, n int, truth float64) oracle {
	y := s.normals(n, s.offset+s.unit*truth, s.unit)
	s.column("y", y)
	s.normal("b", 0, 3*s.unit)
	sigma := s.noise()
	s.each(reading(fmt.Sprint(s.offset, " + a * b"), sigma))

	logLikelihood, centre := pooled(y), stat.Mean(y, nil)
	given := func(a, v float64) (float64, []law) {
		b, variance := estimate{0, 9 * s.unit * s.unit}, sigma.variance(v)
		logP := logLikelihood(centre, variance) - logNormal(0, 0, variance/float64(n))
		logP += b.read(a, centre-s.offset, variance/float64(n))
		return logP, []law{gaussian(b.mean, b.variance)}
	}
	return func() answer { return quadrature(a, sigma.axis, given, "b") }
}

// loading reads a·xᵢ, where xᵢ ~ N(m, 1) and m ~ N(0, 1): all of them can change sign together.
func loading(s *script, a axis, n int, truth float64) oracle {
	y := s.normals(n, s.offset+s.unit*truth*s.NormFloat64(), s.unit*math.Hypot(truth, 1))
	s.column("y", y)
	s.normal("m", 0, 1)
	s.line("x = [%s for i in range(len(y))]", s.latent("x", "m", fixed(1)))
	s.each(reading(fmt.Sprintf("%v + %v * a * x[i]", s.offset, s.unit), fixed(s.unit)))
	names := []string{"m", s.report("x", 0)}

	given := func(a, _ float64) (float64, []law) {
		logP, m, gain := 0.0, estimate{0, 1}, a*s.unit
		for _, value := range y[1:] {
			logP += m.read(gain, value-s.offset, gain*gain+s.unit*s.unit)
		}
		x := estimate{m.mean, m.variance + 1}
		x.read(gain, y[0]-s.offset, s.unit*s.unit)
		logP += m.read(gain, y[0]-s.offset, gain*gain+s.unit*s.unit)
		return logP, []law{gaussian(m.mean, m.variance), gaussian(x.mean, x.variance)}
	}
	return func() answer { return quadrature(a, known(0), given, names...) }
}
