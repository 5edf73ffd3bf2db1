package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// regression is one on a latent covariate, or one whose coefficients share an unknown scale.
func regression(s *script) oracle {
	if s.choose("errors in variables", "ridge") == "ridge" {
		return ridge(s)
	}
	return errorsInVariables(s)
}

// errorsInVariables is xᵢ ~ N(0, 1), wᵢ ~ N(xᵢ, blur²) and yᵢ ~ N(a + b·xᵢ, σ²), with w and y read.
func errorsInVariables(s *script) oracle {
	n, blur, slope, wide := max(s.size, 5), pick(s, 0.1, 0.5, 1), s.unit*pick(s, 0, 0.5, 3), 10*s.unit
	w, y := s.normals(n, 0, blur), s.normals(n, s.offset, s.unit)
	for i, x := range s.normals(n, 0, 1) {
		w[i] += x
		y[i] += slope * x
	}
	s.column("w", w)
	s.column("y", y)
	s.normal("a", s.offset, wide)
	b, sigma := s.normal("b", 0, wide), s.scale("sigma", s.unit)
	s.line("x = [%s for i in range(len(y))]", s.latent("x", "0", fixed(1)))
	s.each(fmt.Sprintf(`normal("w[%%d]" %% i, x[i], sd = %v, observed = w[i])`, blur), reading("a + b * x[i]", sigma))
	names := []string{"a", s.report("x", 0)}

	x, logW := make([]estimate, n), 0.0
	for i := range x {
		x[i] = estimate{0, 1}
		logW += x[i].read(1, w[i], blur*blur)
	}
	given := func(b, v float64) (float64, []law) {
		logP, a, noise := logW, estimate{0, wide * wide}, sigma.variance(v)
		for i := 1; i < n; i++ {
			logP += a.read(1, y[i]-s.offset-b*x[i].mean, noise+b*b*x[i].variance)
		}
		first := x[0]
		first.read(b, y[0]-s.offset-a.mean, noise+a.variance)
		logP += a.read(1, y[0]-s.offset-b*x[0].mean, noise+b*b*x[0].variance)
		return logP, []law{gaussian(s.offset+a.mean, a.variance), gaussian(first.mean, first.variance)}
	}
	return func() answer { return quadrature(b, sigma.axis, given, names...) }
}

// ridge is βⱼ ~ N(0, τ²) and y ~ N(Xβ, σ²I), with correlated columns. With X = U·D·Vᵀ,
// each element of Uᵀy is a reading of one element of Vᵀβ.
func ridge(s *script) oracle {
	p := min(s.size, 60)
	n, shared := max(5, int(float64(p)*pick(s, 0.7, 2, 10))), pick(s, 0.0, 1, 10)
	x, y := mat.NewDense(n, p, nil), s.normals(n, s.offset, s.unit)
	beta := s.normals(p, 0, s.unit*pick(s, 0, 0.3, 3))
	s.data = append(s.data, "X = []")
	for i := range y {
		x.SetRow(i, s.normals(p, shared*s.NormFloat64(), 1))
		y[i] += floats.Dot(x.RawRowView(i), beta)
		s.column("row", x.RawRowView(i))
		s.data = append(s.data, "X.append(row)")
	}
	s.column("y", y)
	tau, sigma := s.scale("tau", s.unit), s.scale("sigma", s.unit)
	s.line("beta = [%s for i in range(%d)]", s.latent("beta", "0", tau), p)
	s.each(reading(fmt.Sprint(s.offset, " + dot(X[i], beta)"), sigma))
	names := []string{s.report("beta", 0)}

	return func() answer {
		var svd mat.SVD
		var left, right mat.Dense
		var rotated mat.VecDense
		if !svd.Factorize(x, mat.SVDFull) {
			panic("the SVD did not converge")
		}
		svd.UTo(&left)
		svd.VTo(&right)
		d := svd.Values(nil)
		residual := make([]float64, n)
		for i := range y {
			residual[i] = y[i] - s.offset
		}
		rotated.MulVec(left.T(), mat.NewVecDense(n, residual))
		given := func(u, v float64) (float64, []law) {
			var logP, mean, variance float64
			between, noise := tau.variance(u), sigma.variance(v)
			for j := range p {
				e := estimate{0, between}
				if j < n {
					logP += e.read(d[j], rotated.AtVec(j), noise)
				}
				mean += right.At(0, j) * e.mean
				variance += math.Pow(right.At(0, j), 2) * e.variance
			}
			for j := p; j < n; j++ {
				logP += logNormal(rotated.AtVec(j), 0, noise)
			}
			return logP, []law{gaussian(mean, variance)}
		}
		return quadrature(tau.axis, sigma.axis, given, names...)
	}
}
