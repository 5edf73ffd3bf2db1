package main

import (
	"fmt"

	"gonum.org/v1/gonum/stat/distuv"
)

// autoregression is xₜ ~ N(μ + ρ(xₜ₋₁ − μ), q²), read with noise r. The unknowns are μ, ρ, and q or r.
func autoregression(s *script) oracle {
	n, wide := max(s.size, 5), 10*s.unit
	persistence, step := pick(s, -0.6, 0, 0.5, 0.9, 0.99), s.unit*pick(s, 0.3, 1, 4)
	y := system{a: persistence, xNoise: step * step, noise: s.unit * s.unit}.simulate(s, n)
	s.column("y", y)
	s.normal("mu", s.offset, wide)
	var rho axis
	switch s.choose("uniform rho", "normal rho", "bounded normal rho") {
	case "uniform rho":
		rho = s.uniform("rho", -1, 1)
	case "normal rho":
		rho = s.normal("rho", 0, 0.5)
	default:
		s.prior("rho = normal(\"rho\", 0, sd = 1)\nbetween(rho, -1, 1)")
		rho = axis{"rho", span(17, -1, 1), distuv.UnitNormal.LogProb, identity}
	}
	q, r := fixed(step), fixed(s.unit)
	unknown, name := &q, "q"
	if s.IntN(3) == 0 {
		unknown, name = &r, "r"
	}
	*unknown = s.scale(name, s.unit)

	s.prior(`x = [normal("x[0]", %v, sd = %v)]`, s.offset, wide)
	mean := pick(s, "mu + rho * (x[i - 1] - mu)", "(1 - rho) * mu + rho * x[i - 1]")
	s.chain(reading("x[i]", r), fmt.Sprintf("x.append(%s)", s.latent("x", mean, q)))
	names := []string{s.report("x", n/2), s.report("x", n-1), "mu"}

	given := func(rho, v float64) (float64, []law) {
		start := estimate{0, wide * wide}
		m := system{x: start, z: start, a: rho, b: 1 - rho, xNoise: step * step, noise: s.unit * s.unit}
		if name == "q" {
			m.xNoise = q.variance(v)
		} else {
			m.noise = r.variance(v)
		}
		logP, laws := m.filter(y, n/2, s.offset)
		laws[2] = gaussian(s.offset+laws[2].Mean(), laws[2].Variance())
		return logP, laws
	}
	return func() answer { return quadrature(rho, unknown.axis, given, names...) }
}
