package main

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// hierarchy is θⱼ ~ N(μ, τ²), with a few readings N(θⱼ, σ²) in each group.
// Given τ and σ, the group means are independent readings of μ.
func hierarchy(s *script) oracle {
	groups, most := s.size, pick(s, 1, 3, 8)
	spread, wide := s.unit*pick(s, 0, 0.3, 1, 10), s.unit*pick(s, 10.0, 1000)
	var y, group []float64
	counts, means, squares := make([]float64, groups), make([]float64, groups), make([]float64, groups)
	for j, theta := range s.normals(groups, s.offset+s.unit, spread) {
		rows := s.normals(1+s.IntN(most), theta, s.unit)
		mean, variance := stat.PopMeanVariance(rows, nil)
		counts[j], means[j], squares[j] = float64(len(rows)), mean-s.offset, variance*float64(len(rows))
		for _, row := range rows {
			y, group = append(y, row), append(group, float64(j))
		}
	}
	s.column("y", y)
	s.column("group", group)
	s.normal("mu", s.offset, wide)
	tau, sigma := s.scale("tau", max(spread, s.unit)), s.noise()
	s.line("theta = [%s for i in range(%d)]", s.latent("theta", "mu", tau), groups)
	s.each(reading("theta[group[i]]", sigma))
	names := []string{"mu", s.report("theta", 0), s.report("theta", groups-1)}

	given := func(u, v float64) (float64, []law) {
		between, within := tau.variance(u), sigma.variance(v)
		logP, mu := 0.0, estimate{0, wide * wide}
		for j, n := range counts {
			logP += mu.read(1, means[j], between+within/n)
			logP -= (squares[j]/within + (n-1)*math.Log(2*math.Pi*within) + math.Log(n)) / 2
		}
		laws := []law{gaussian(s.offset+mu.mean, mu.variance)}
		for _, j := range []int{0, groups - 1} {
			noise := within / counts[j]
			pull := noise / (noise + between)
			laws = append(laws, gaussian(s.offset+means[j]+pull*(mu.mean-means[j]), pull*between+pull*pull*mu.variance))
		}
		return logP, laws
	}
	return func() answer { return quadrature(tau.axis, sigma.axis, given, names...) }
}
