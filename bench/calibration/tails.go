package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// tails has Student readings of unknown location and scale, written as such or as
// normal readings with a gamma precision each. One of them may be a gross outlier.
func tails(s *script) oracle {
	df := pick(s, 1.0, 2, 4, 10)
	y := make([]float64, max(s.size, 8))
	for i := range y {
		y[i] = distuv.StudentsT{Mu: s.offset, Sigma: s.unit, Nu: df, Src: s}.Rand()
	}
	y[0] += s.unit * pick(s, 0.0, 10, 1000)
	s.column("y", y)
	s.note("df %v", df)
	mu, sigma := s.normal("mu", s.offset, s.unit*pick(s, 10.0, 1000)), s.scale("sigma", s.unit)
	var names []string
	if s.choose("student_t", "scale mixture") == "student_t" {
		s.each(fmt.Sprintf(`student_t("y[%%d]" %% i, %v, mu, %s, observed = y[i])`, df, sigma.sd))
	} else {
		names = []string{"w[0]"}
		noise := fmt.Sprintf(pick(s, "sd = %s / sqrt(w)", "precision = w / pow(%s, 2)"), sigma.sd)
		s.each(fmt.Sprintf(`w = gamma("w[%%d]" %% i, %v, %[1]v)`, df/2), reading("mu", scale{argument: noise}))
	}

	given := func(mu, v float64) (float64, []law) {
		variance := sigma.variance(v)
		logP := -float64(len(y)) * (lbeta(df/2, 0.5) + math.Log(df*variance)/2)
		for _, value := range y {
			logP -= (df + 1) / 2 * math.Log1p(square(value-mu)/variance/df)
		}
		return logP, []law{distuv.Gamma{Alpha: (df + 1) / 2, Beta: (df + square(y[0]-mu)/variance) / 2}}
	}
	return func() answer { return quadrature(mu, sigma.axis, given, names...) }
}
