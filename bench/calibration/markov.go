package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// markov is a hidden Markov model of two states. The unknowns are the probability
// of staying, and the second state's mean or the deviation of the readings.
func markov(s *script) oracle {
	n, stay, gap := max(s.size, 5), pick(s, 0.5, 0.8, 0.95, 0.995), s.unit*pick(s, 1.0, 2, 5)
	y, state := s.normals(n, s.offset, s.unit), 0.0
	for t := range y {
		if s.Float64() > stay {
			state = 1 - state
		}
		y[t] += gap * state
	}
	s.column("y", y)
	p, noise := s.beta("p", pick(s, 0.5, 1, 8), pick(s, 0.5, 1, 2)), fixed(s.unit)
	kind := s.choose("unknown mean", "unknown noise")
	var second axis
	if kind == "unknown mean" {
		second = s.location("m")
	} else {
		s.prior("m = %v", s.offset+gap)
		noise = s.scale("sigma", s.unit)
		second = noise.axis
	}
	s.prior(`z = [categorical("z[0]", [0.5, 0.5])]`)
	step := `categorical("z[%d]" % i, [[p, 1 - p], [1 - p, p]], given = [z[i - 1]])`
	if s.choose("table", "select") == "select" {
		step = `bernoulli("z[%d]" % i, p = select(z[i - 1], [1 - p, p]))`
	}
	s.chain(reading(fmt.Sprintf("select(z[i], [%v, m])", s.offset), noise), "z.append("+step+")")

	given := func(u, v float64) (float64, []law) {
		mean, variance, stay, move := v, s.unit*s.unit, sigmoid(u), sigmoid(-u)
		if kind != "unknown mean" {
			mean, variance = s.offset+gap, noise.variance(v)
		}
		// The backward algorithm: b is the scaled probability of the readings from t on, given the state at t.
		logP, b0, b1 := float64(n)*logNormal(0, 0, variance), 0.5, 0.5
		for t := n - 1; t >= 0; t-- {
			l0, l1 := -square(y[t]-s.offset)/variance/2, -square(y[t]-mean)/variance/2
			top := max(l0, l1)
			b0, b1 = math.Exp(l0-top)*(stay*b0+move*b1), math.Exp(l1-top)*(move*b0+stay*b1)
			logP += top + math.Log(b0+b1)
			b0, b1 = b0/(b0+b1), b1/(b0+b1)
		}
		return logP, []law{distuv.Bernoulli{P: b1}}
	}
	return func() answer { return quadrature(p, second, given, "z[0]") }
}
