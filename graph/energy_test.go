package graph_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/internal/fixture"
)

func init() { fixture.SeedRapid() }

// The terms come from beliefs and log Z from normalisers, so Rest = 0 is a real check.
func TestFreeEnergyIsMinusLogZOnTrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(low, high float64) float64 { return rapid.Float64Range(low, high).Draw(t, "number") }
		g, n := graph.New(), rapid.IntRange(1, 6).Draw(t, "size")
		x, z := g.Reals("x", n, 2), g.Discretes("z", n, 2)
		g.Add(factor.Prior(must(belief.NewGaussian([]float64{1, 2}, mat.NewSymDense(2, []float64{2, 1, 1, 2})))), x[0])
		for i := 1; i < n; i++ {
			parent := rapid.IntRange(0, i-1).Draw(t, "parent")
			noise := rapid.SampledFrom([][]float64{{1, 0, 0, 2}, {1, 1, 1, 1}, {0, 0, 0, 0}}).Draw(t, "noise")
			g.Add(factor.LinearGaussian(nil, mat.NewSymDense(2, noise), mat.NewDense(2, 2, []float64{number(1, 2), number(-1, 1), 0, 1})), x[i], x[parent])
			g.Add(factor.Observation(number(0.5, 2), number(-3, 3), 0), x[i])
			g.Add(factor.Table([]float64{number(0.1, 2), 0, number(0.1, 2), 1}, 2, 2), z[i], z[parent])
		}
		f := must(must(g.Infer(t.Context())).FreeEnergy())
		if !(math.Abs(f.Rest) < 1e-8) {
			t.Fatalf("the terms miss −log Z by %v", f.Rest)
		}
	})
}

func TestFreeEnergyByHand(t *testing.T) {
	g := graph.New()
	z := g.Discretes("z", 2, 2)
	g.Add(factor.Categorical(expr.Vector(0.3, 0.7)), z[0])
	g.Add(factor.EqualStates(2), z[1], z[0])
	f, h := must(must(g.Infer(t.Context())).FreeEnergy()), -0.3*math.Log(0.3)-0.7*math.Log(0.7)
	wantNear(t, "F", f.Total, 0, 1e-15)
	wantNear(t, "the prior's energy", f.Energies[0], h, 1e-15)
	wantNear(t, "the equality's entropy", f.Entropies[1], h, 1e-15)
	wantNear(t, "the term of z[0]", f.Variables[0], h, 1e-15)

	// The posterior is Beta(2, 1): E[−log p] = ½, and its entropy is ½ − log 2.
	g = graph.New()
	p, y := g.Real("p", 1), g.Discrete("y", 2)
	g.Add(factor.Beta(c(1), c(1)), p)
	g.Add(factor.Bernoulli(in), y, p)
	g.Observe(y, 1)
	for method, tol := range map[graph.Method]float64{graph.Exact: 1e-8, graph.Particles: 0.02} {
		f = must(must(g.Infer(t.Context(), graph.Using(method))).FreeEnergy())
		wantNear(t, "the reading's energy", f.Energies[1], 0.5, tol)
		wantNear(t, "the term of p", f.Variables[0], 0.5-math.Ln2, tol)
		wantNear(t, "the rest", f.Rest, 0, 1e-8)
	}
}

func TestFreeEnergyOnALoop(t *testing.T) {
	g := graph.New()
	z := g.Discretes("z", 3, 2)
	for i := range z {
		g.Add(factor.Table([]float64{2, 1, 1, 2}, 2, 2), z[i], z[(i+1)%3])
	}
	// Z is the trace of the table's cube, 3³ + 1³; Bethe's keeps only the larger eigenvalue.
	exact := must(must(g.Infer(t.Context())).FreeEnergy())
	wantNear(t, "the exact F", exact.Total, -math.Log(28), 1e-14)
	loopy := must(must(g.Infer(t.Context(), graph.Using(graph.Loopy))).FreeEnergy())
	wantNear(t, "Bethe's F", loopy.Total, -math.Log(27), 1e-9)
	wantNear(t, "its rest", loopy.Rest, 0, 1e-9)
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	a, v, p := expr.NewParam("a", 0.6), expr.PositiveParam("v", 1.5), expr.BoundedParam("p", 0.3, 0, 1)
	pair, rest := expr.Arg(0, 2), expr.Sub(c(1), p)
	ys := []float64{0.3, -1, 2, 0.5, 1.5}
	chain := func(g *graph.Graph, x []graph.Var, first, step, reading factor.Factor) {
		g.Add(first, x[0])
		for t, y := range g.Reals("y", len(x), 1) {
			if t > 0 {
				g.Add(step, x[t], x[t-1])
			}
			g.Add(reading, y, x[t])
			g.Observe(y, ys[t])
		}
	}
	for name, build := range map[string]func(g *graph.Graph){
		"Gaussian": func(g *graph.Graph) {
			chain(g, g.Reals("x", 5, 1), factor.Normal(a, v), factor.Normal(expr.Mul(a, in), p), factor.NormalSD(in, v))
		},
		"a row with no noise": func(g *graph.Graph) {
			step := factor.Normal(expr.Stack(expr.Mul(p, expr.Index(pair, 0)), expr.Mul(a, expr.Index(pair, 0))), expr.Stack(v, c(0)))
			chain(g, g.Reals("x", 5, 2), factor.Normal(expr.Vector(0, 0), v), step, factor.Normal(expr.Sum(pair), c(0.5)))
		},
		"correlated noise": func(g *graph.Graph) {
			step := factor.NormalCov(expr.Add(p, expr.MatVec(expr.Stack(a, p, c(0), expr.Sin(v)), 2, pair)), expr.Stack(v, a, a, expr.Exp(p)))
			chain(g, g.Reals("x", 5, 2), factor.Normal(expr.Vector(0, 0), v), step, factor.Normal(expr.Sum(pair), c(0.5)))
		},
		"noise of rank 1": func(g *graph.Graph) { // v scales it, a moves along it, and p turns it
			along := expr.Stack(c(1), p)
			step := factor.NormalCov(expr.Add(pair, expr.Mul(a, along)), expr.Mul(v, expr.Stack(along, expr.Mul(p, along))))
			chain(g, g.Reals("x", 5, 2), factor.Normal(expr.Vector(0, 0), c(1)), step, factor.Normal(expr.Sum(pair), c(0.5)))
		},
		"a Go function": func(g *graph.Graph) {
			cube := expr.Apply(func(dst, x []float64) { dst[0] = x[0] * x[0] * x[0] }, 1, a)
			chain(g, g.Reals("x", 5, 1), factor.Normal(a, v), factor.Normal(expr.Mul(cube, in), p), factor.NormalSD(in, v))
		},
		"hidden Markov": func(g *graph.Graph) {
			chain(g, g.Discretes("z", 5, 2), factor.Bernoulli(p), factor.Categorical(expr.Stack(p, rest, rest, p), 2),
				factor.Normal(expr.Select(expr.Choice(0, 2), a, c(-1)), v))
		},
		"all observed": func(g *graph.Graph) {
			y := g.Real("y", 1)
			g.Add(factor.StudentT(v, a, p), y)
			g.Add(factor.Uniform(expr.Neg(v), c(2)), y)
			g.Observe(y, 1)
		},
		"conjugate": func(g *graph.Graph) {
			rate, y := g.Real("rate", 1), g.Real("y", 1)
			g.Add(factor.Gamma(v, p), rate)
			g.Add(factor.Poisson(expr.Mul(a, in)), y, rate)
			g.Observe(y, 3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := graph.New()
			build(g)
			plan := must(g.Compile())
			gradient := must(must(plan.Run(t.Context())).Gradient(t.Context()))
			for _, param := range []*expr.Param{a, v, p} {
				const h = 1e-4
				at := func(dx float64) float64 {
					return must(plan.Run(t.Context(), graph.Set(param, param.Start()+dx))).LogEvidence()
				}
				wantNear(t, "the slope in "+param.Name(), gradient[param], (8*(at(h)-at(-h))-at(2*h)+at(-2*h))/(12*h), 1e-7)
			}
		})
	}
}

// Differences of the evidence would be right to about ten digits.
func TestGradientIsExact(t *testing.T) {
	mean, v, odds := expr.NewParam("mean", 1), expr.PositiveParam("v", 3), expr.PositiveParam("odds", 0.7)
	rate := expr.PositiveParam("rate", 1.7)
	g := graph.New()
	x, y, z, count := g.Real("x", 2), g.Real("y", 1), g.Discrete("z", 2), g.Real("count", 1)
	g.Add(factor.NormalCov(expr.Mul(mean, expr.Vector(1, 3)), expr.Mul(v, expr.Vector(1, 3, 3, 9))), x)
	g.Add(factor.Normal(expr.Index(expr.Arg(0, 2), 0), c(4)), y, x)
	g.Observe(y, 6)
	g.Add(factor.Categorical(expr.Div(expr.Stack(c(1), odds), expr.Add(c(1), odds))), z)
	g.Add(factor.Table([]float64{1, 3}, 2), z)
	g.Add(factor.Poisson(rate), count)
	g.Observe(count, 5)
	// Z = N(6; mean, v + 4) · (1 + 3·odds)/(1 + odds) · Poisson(5; rate).
	gradient := must(must(g.Infer(t.Context())).Gradient(t.Context()))
	for p, want := range map[*expr.Param]float64{mean: 5.0 / 7, v: (25.0/7 - 1) / 14, odds: 3/3.1 - 1/1.7, rate: 5/1.7 - 1} {
		wantNear(t, "the slope in "+p.Name(), gradient[p], want, 1e-14)
	}
}

func TestGradientOfATableFromParticles(t *testing.T) {
	p := expr.BoundedParam("p", 0.3, 0, 1)
	g := graph.New()
	z, x := g.Discrete("z", 2), g.Real("x", 1)
	g.Add(factor.Categorical(expr.Stack(expr.Sub(c(1), p), p)), z)
	g.Add(factor.Normal(expr.Choice(0, 2), c(1)), x, z)
	g.Add(factor.Potential(in), x)
	// Z ∝ 1 − p + p·e.
	gradient := must(must(g.Infer(t.Context(), graph.Using(graph.Particles))).Gradient(t.Context()))
	wantNear(t, "the slope", gradient[p], (math.E-1)/(0.7+0.3*math.E), 0.05)
}

func TestGradientFromParticles(t *testing.T) {
	bound, centre := expr.PositiveParam("bound", 2), expr.NewParam("centre", 1)
	g := graph.New()
	x := g.Real("x", 1)
	g.Add(factor.Uniform(c(0), bound), x)
	g.Add(factor.Potential(expr.Mul(centre, in)), x)
	// log Z = log((e^(cb) − 1)/(cb)), whose slope in cb is 1/(1 − e^(−cb)) − 1/(cb).
	slope := 1/(1-math.Exp(-2)) - 0.5
	gradient := must(must(g.Infer(t.Context())).Gradient(t.Context()))
	wantNear(t, "the slope in the bound", gradient[bound], slope, 0.03)
	wantNear(t, "the slope in the centre", gradient[centre], 2*slope, 0.03)
}

// Under loopy EP the terms sum to −log Z only at the fixed point, where moments match.
func TestFreeEnergyOfFactorisedEP(t *testing.T) {
	g, match := graph.New(), factor.BernoulliLogit(expr.Sub(in, expr.Arg(1, 1)))
	teams := g.Reals("team", 6, 1)
	for _, team := range teams {
		g.Add(standard, team)
	}
	for i, won := range g.Discretes("won", 12, 2) { // no pair meets twice, which would be a loop that is solved exactly
		g.Add(match, won, teams[i%6], teams[(i+1+i/6%5)%6])
		g.Observe(won, float64(i*i/7%2))
	}
	res := must(g.Infer(t.Context(), graph.Using(graph.Loopy), graph.Tolerance(1e-8)))
	wantNear(t, "the rest", must(res.FreeEnergy()).Rest, 0, 1e-5)
}
