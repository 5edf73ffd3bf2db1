package belief_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/spatial/r1"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
)

// integral integrates f over pieces that meet at each of the knots, and grow away from them.
func integral(f func(float64) float64, knots ...float64) (sum float64) {
	const points = 40
	for i := 1; i < len(knots); i++ {
		sum += quad.Fixed(f, knots[i-1], knots[i], points, nil, 0)
	}
	first, last := knots[0], knots[len(knots)-1]
	for near, far := 0.0, 0.5; far < 1e4; near, far = far, 2*far {
		sum += quad.Fixed(f, first-far, first-near, points, nil, 0) + quad.Fixed(f, last+near, last+far, points, nil, 0)
	}
	return sum
}

// Every distribution of distuv that has a density, away from its standard location and scale.
func TestGonumDensitiesAgreeWithQuadrature(t *testing.T) {
	for _, d := range []distuv.LogProber{
		distuv.Beta{Alpha: 4, Beta: 5},
		distuv.Chi{K: 3},
		distuv.ChiSquared{K: 6},
		distuv.Exponential{Rate: 3},
		distuv.F{D1: 6, D2: 14},
		distuv.Gamma{Alpha: 3, Beta: 2},
		distuv.GumbelRight{Mu: 3, Beta: 2},
		distuv.InverseGamma{Alpha: 7, Beta: 9},
		distuv.Laplace{Mu: 3, Scale: 2},
		distuv.Logistic{Mu: 3, S: 2},
		&distuv.Logistic{Mu: -1, S: 0.5},
		distuv.LogNormal{Mu: 0.5, Sigma: 0.4},
		distuv.NoncentralT{Nu: 9, Mu: 1.5},
		distuv.Normal{Mu: 3, Sigma: 2},
		distuv.Pareto{Xm: 2, Alpha: 7},
		distuv.StudentsT{Mu: 3, Sigma: 2, Nu: 8},
		distuv.NewTriangle(-1, 3, 2, nil),
		distuv.Uniform{Min: -1, Max: 3},
		distuv.Weibull{K: 3, Lambda: 2},
	} {
		t.Run(fmt.Sprintf("%T", d), func(t *testing.T) {
			b, err := belief.FromDistuv(d)
			if err != nil {
				t.Fatal(err)
			}
			density := func(x float64) float64 { return math.Exp(b.LogProb([]float64{x})) }
			expect := func(f func(float64) float64) float64 {
				return integral(func(x float64) float64 {
					if density(x) == 0 {
						return 0
					}
					return density(x) * f(x)
				}, -1, 0, 1, 2, 3)
			}
			check := func(what string, got, want float64) {
				t.Helper()
				if !(math.Abs(got-want) < 1e-6) {
					t.Errorf("%s is %v, want %v", what, got, want)
				}
			}
			check("the integral", expect(func(float64) float64 { return 1 }), 1)
			mean, cov, err := belief.Moments(b)
			if err != nil {
				t.Fatal(err)
			}
			check("the mean", mean[0], expect(func(x float64) float64 { return x }))
			check("the variance", cov.At(0, 0), expect(func(x float64) float64 { return (x - mean[0]) * (x - mean[0]) }))
			entropy, err := belief.Entropy(b)
			if err == nil {
				check("the entropy", entropy, expect(func(x float64) float64 { return -math.Log(density(x)) }))
			}
			low, errLow := belief.Quantile(b, 0, 0.1)
			high, errHigh := belief.Quantile(b, 0, 0.3)
			if errLow != nil || errHigh != nil {
				t.Fatal(errLow, errHigh)
			}
			check("the mass between two quantiles", quad.Fixed(density, low, high, 40, nil, 0), 0.2)
		})
	}
}

func TestGonumProbabilitiesSumToOne(t *testing.T) {
	for _, d := range []distuv.LogProber{
		distuv.Bernoulli{P: 0.3},
		distuv.Binomial{N: 12, P: 0.3},
		distuv.Binomial{N: 12, P: 0},
		distuv.Binomial{N: 12, P: 1},
		distuv.NewCategorical([]float64{2, 0, 5}, nil),
		distuv.Poisson{Lambda: 4},
		distuv.Poisson{Lambda: 0},
	} {
		b, err := belief.FromDistuv(d)
		if err != nil {
			t.Fatal(err)
		}
		sum := 0.0
		for x := -2.0; x < 60; x += 0.5 {
			sum += math.Exp(b.LogProb([]float64{x}))
		}
		if !(math.Abs(sum-1) < 1e-12) {
			t.Errorf("%T%[1]v sums to %v", d, sum)
		}
	}
}

func TestGonumJointDensitiesIntegrateToOne(t *testing.T) {
	cov := mat.NewSymDense(2, []float64{2, 0.6, 0.6, 1})
	normal, _ := distmv.NewNormal([]float64{1, 2}, cov, nil)
	student, _ := distmv.NewStudentsT([]float64{1, 2}, cov, 6, nil)
	for _, d := range []distmv.LogProber{
		normal, student, distmv.NewUniform([]r1.Interval{{Min: 0, Max: 3}, {Min: 0, Max: 3.5}}, nil), distmv.NewDirichlet([]float64{2, 3}, nil),
	} {
		b, err := belief.FromDistmv(d, 2)
		if err != nil {
			t.Fatal(err)
		}
		density := func(x, y float64) float64 { return math.Exp(b.LogProb([]float64{x, y})) }
		var got float64
		switch d.(type) {
		case *distmv.Dirichlet:
			got = quad.Fixed(func(x float64) float64 { return density(x, 1-x) }, 0, 1, 10, nil, 0)
		default:
			got = integral(func(x float64) float64 {
				return integral(func(y float64) float64 { return density(x, y) }, 0, 3)
			}, 0, 3)
		}
		if !(math.Abs(got-1) < 1e-6) {
			t.Errorf("%T integrates to %v", d, got)
		}
	}
}
