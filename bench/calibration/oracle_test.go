package main

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"
)

// near requires an oracle to be ten times as accurate as the promise.
func near(t *testing.T, got marginal, want interface {
	law
	distuv.Quantiler
}) {
	t.Helper()
	sd := math.Sqrt(want.Variance())
	ok := math.Abs(got.mean-want.Mean()) < meanTolerance/10*sd && math.Abs(got.sd-sd) < sdTolerance/10*sd
	for i, p := range levels {
		ok = ok && math.Abs(got.points[i]-want.Quantile(p)) < pointTolerance/10*sd
	}
	if !ok {
		t.Errorf("got %v, want mean %v, sd %v, points %v and %v", got, want.Mean(), sd, want.Quantile(levels[0]), want.Quantile(levels[1]))
	}
}

// With λ ~ Gamma(a, b) and μ ~ N(m, 1/(kλ)), the marginal of μ is Student's, and the integral is 1.
func TestQuadratureOfNormalGamma(t *testing.T) {
	for _, c := range []struct{ a, b, m, k float64 }{{2, 3, 0, 1}, {1500, 1e-9, 1, 3000}, {4, 1e12, -1e10, 0.01}} {
		precision := distuv.Gamma{Alpha: c.a, Beta: c.b}
		mean := distuv.StudentsT{Mu: c.m, Sigma: math.Sqrt(c.b / c.a / c.k), Nu: 2 * c.a}
		u := axis{"λ", around(math.Log(precision.Mean())+1.3, 1, 40), func(u float64) float64 { return precision.LogProb(math.Exp(u)) + u }, math.Exp}
		v := axis{"μ", around(c.m+7*mean.Sigma, 30*mean.Sigma, 1000), func(float64) float64 { return 0 }, identity}
		got := quadrature(u, v, func(u, mu float64) (float64, []law) {
			variance := math.Exp(-u) / c.k
			return logNormal(mu, c.m, variance), []law{gaussian(c.m, variance)}
		}, "μ given λ")
		near(t, got.marginals[0], precision)
		near(t, got.marginals[1], mean)
		near(t, got.marginals[2], mean)
		if math.Abs(got.logEvidence) > evidenceTolerance/10 {
			t.Errorf("%v: the log integral is %v, want 0", c, got.logEvidence)
		}
	}
}

// Each x is a linear function of the independent start and noises, which gives their dense covariance.
func TestFilterAgainstDenseAlgebra(t *testing.T) {
	const n, k = 7, 3
	m := system{x: estimate{0, 9}, z: estimate{0, 2}, a: 0.8, b: 0.5, xNoise: 0.7, zNoise: 0.2, noise: 1.3}
	y := m.simulate(newScript(rand.New(rand.NewPCG(1, 2)), n), n)
	offset := y[0]

	loadings := mat.NewDense(n, 2*n, nil)
	x, z := mat.NewVecDense(2*n, nil), mat.NewVecDense(2*n, nil)
	x.SetVec(0, math.Sqrt(m.x.variance))
	z.SetVec(1, math.Sqrt(m.z.variance))
	loadings.SetRow(0, x.RawVector().Data)
	for i := 1; i < n; i++ {
		x.ScaleVec(m.a, x)
		x.AddScaledVec(x, m.b, z)
		x.SetVec(2*i, math.Sqrt(m.xNoise))
		z.SetVec(2*i+1, math.Sqrt(m.zNoise))
		loadings.SetRow(i, x.RawVector().Data)
	}
	var states mat.SymDense
	states.SymOuterK(1, loadings)
	rows, mean := []int{0, 1, 2, 3, 4, 5, 6}, make([]float64, n+2)
	cov := mat.NewSymDense(n+2, nil) // of the readings, x at k, and the last x
	cov.SubsetSym(&states, append(rows, k, n-1))
	for i := range mean {
		mean[i] = offset
	}
	for i := range n {
		cov.SetSym(i, i, cov.At(i, i)+m.noise)
	}
	logP, laws := m.filter(y, k, offset)
	for i, last := range []int{n, n + 1} {
		var sub mat.SymDense
		sub.SubsetSym(cov, append(rows[:n:n], last))
		joint, _ := distmv.NewNormal(mean[:n+1], &sub, nil)
		state, _ := joint.ConditionNormal(rows, y, nil)
		near(t, summarise("x", laws[i]), state.MarginalNormalSingle(0, nil))
		readings, _ := joint.MarginalNormal(rows, nil)
		if math.Abs(logP-readings.LogProb(y)) > 1e-9 {
			t.Errorf("the log probability is %v, want %v", logP, readings.LogProb(y))
		}
	}
}
