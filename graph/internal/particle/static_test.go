package particle_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

func standard() factor.Factor { return factor.Prior(belief.MeanVar(0, 1)) }

func above(low float64) factor.Factor { return factor.Between(first, number(low), number(math.Inf(1))) }

func TestOneVariable(t *testing.T) {
	flat := factor.Prior(belief.NewFlat(1))
	for _, c := range []struct {
		name                 string
		factors              []factor.Factor
		logZ, mean, variance float64
	}{
		{"mild", []factor.Factor{standard(), hidden(1, 1)}, logNormal(1, 0, 2), 0.5, 0.5},
		{"far and sharp", []factor.Factor{standard(), hidden(8, 1e-4)}, logNormal(8, 0, 1.0001), 8 / 1.0001, 1e-4 / 1.0001},
		{"two priors", []factor.Factor{standard(), standard(), hidden(0, 0.5)}, logNormal(0, 0, 2) + logNormal(0, 0, 1), 0, 0.25},
		{"constraint out of reach", []factor.Factor{factor.Prior(belief.MeanVar(-40, 1)), above(0)}, -804.608442, 0.0249688, 0.00062267},
		{"flat prior", []factor.Factor{flat, hidden(3, 4)}, 0, 3, 4},
		{"no prior, far away", []factor.Factor{hidden(1e7, 1e-2)}, 0, 1e7, 1e-2},
		{"no prior, very wide", []factor.Factor{hidden(0, 1e12)}, 0, 0, 1e12},
		{"no prior, half line", []factor.Factor{above(0), factor.Potential(expr.Mul(number(-2), first))}, -math.Ln2, 0.5, 0.25},
		{"no prior, box", []factor.Factor{factor.Between(first, number(0), number(2)), factor.Potential(expr.Log(first))}, math.Ln2, 4.0 / 3, 2.0 / 9},
		// ∫ e⁻ˣ·e⁻⁹⁹⁹ˣ: the mass is pressed against the bound.
		{"at a bound", []factor.Factor{factor.Exponential(number(1)), factor.Potential(expr.Mul(number(-999), first))}, -math.Log(1000), 1e-3, 1e-6},
		// log x is NaN below 0, where the constraint makes that harmless.
		{"guarded NaN", []factor.Factor{standard(), factor.Potential(expr.Log(first)), above(0)}, logNormal(0, 0, 1), math.Sqrt(math.Pi / 2), 2 - math.Pi/2},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, x := scalar(c.factors...)
			res := infer(t, g)
			checkEvidence(t, res, c.logZ)
			checkMoments(t, res, x, c.mean, c.variance)
			sample := res.Belief(x).(*belief.Sample)
			if d := sample.Diagnostics(); !d.Reliable || d.ESS < 200 {
				t.Errorf("diagnostics %+v of a healthy run", d)
			}
		})
	}
}

func TestPosteriorKnowsItsDensity(t *testing.T) {
	g, x := scalar(standard(), hidden(1, 1))
	sample := infer(t, g).Belief(x).(*belief.Sample)
	if got, want := sample.LogProb([]float64{4}), logNormal(4, 0.5, 0.5); sample.Estimated() || math.Abs(got-want) > 0.05 {
		t.Errorf("log-density at 4 is %v, want %v", got, want)
	}
}

func TestImproper(t *testing.T) {
	for name, potential := range map[string]expr.Expr{
		"logistic":    expr.Neg(expr.Softplus(first)),
		"periodic":    expr.Sin(first),
		"growing":     expr.Abs(first),
		"low plateau": expr.Log(expr.Add(expr.Exp(expr.Neg(expr.Mul(first, first))), number(1e-9))),
		"tail of 1/x": expr.Neg(expr.Log(expr.Add(expr.Abs(first), number(1)))),
	} {
		t.Run(name, func(t *testing.T) {
			g, _ := scalar(factor.Potential(potential))
			refuses(t, g, graph.ErrImproper, `"x"`, "prior")
		})
	}
	t.Run("ridge", func(t *testing.T) {
		g := graph.New()
		sum := expr.Add(first, second)
		g.Add(factor.Potential(expr.Neg(expr.Mul(sum, sum))), g.Real("a", 1), g.Real("b", 1))
		refuses(t, g, graph.ErrImproper)
	})
}

func TestRefusals(t *testing.T) {
	custom := func(value float64) factor.Factor {
		return factor.Custom(func(x []float64) float64 {
			if x[0] > 1 {
				return value
			}
			return 0
		}, factor.Real("x", 1))
	}
	g, _ := scalar(standard(), custom(math.NaN()))
	refuses(t, g, graph.ErrDegenerate, `custom("x")`, "NaN")
	g, _ = scalar(standard(), custom(math.Inf(1)))
	refuses(t, g, graph.ErrDegenerate, `custom("x")`, "+Inf")
	g, _ = scalar(standard(), custom(math.Inf(-1)), above(2))
	refuses(t, g, graph.ErrDegenerate)
	g, _ = scalar(factor.Uniform(number(0), number(1)), above(2))
	refuses(t, g, graph.ErrContradiction, `"x"`)

	g, x := scalar(standard())
	y := g.Real("y", 1)
	g.Add(factor.Function(expr.Exp(first)), y, x)
	g.Observe(y, 2)
	refuses(t, g, graph.ErrUnsupported, "noise")
}

func TestOpaqueSample(t *testing.T) {
	prior := factor.Prior(opaque(t, 20_000, 0, 1))
	g, x := scalar(prior, hidden(1, 1))
	res := infer(t, g)
	checkEvidence(t, res, logNormal(1, 0, 2))
	checkMoments(t, res, x, 0.5, 0.5)

	g, _ = scalar(prior, hidden(8, 1e-4))
	refuses(t, g, graph.ErrDegenerate, `blackBox("x")`, "give a sample")

	// Another variable may still be tempered, while x keeps to its points.
	build := func(at float64) (*graph.Graph, graph.Var) {
		g, x := scalar(factor.Prior(opaque(t, 2000, 0, 1)))
		y := g.Real("y", 1)
		g.Add(factor.Normal(first, number(4)), y, x)
		g.Add(hidden(at, 1e-6), y)
		return g, x
	}
	g, x = build(2)
	res = infer(t, g)
	checkEvidence(t, res, logNormal(2, 0, 5))
	checkMoments(t, res, x, 0.4, 0.8)
	g, _ = build(40)
	refuses(t, g, graph.ErrDegenerate, "sample")
}

func TestSampleThatKnowsItsTargetMoves(t *testing.T) {
	prior, err := belief.Draw(belief.MeanVar(0, 1), 1000, vec.NewRand(1, 0))
	if err != nil {
		t.Fatal(err)
	}
	g, x := scalar(factor.Prior(prior), hidden(8, 1e-4))
	checkMoments(t, infer(t, g), x, 8/1.0001, 1e-4/1.0001)
}

func TestSingularPriorStaysPut(t *testing.T) {
	g, x := scalar(factor.Prior(belief.MeanVar(2, 0)))
	y := g.Real("y", 1)
	g.Add(factor.Normal(expr.Mul(first, first), number(1)), y, x)
	g.Observe(y, 9)
	res := infer(t, g)
	checkMoments(t, res, x, 2, 0)
	checkEvidence(t, res, logNormal(9, 4, 1))
}

func TestGeneratorMovesThroughItsNoise(t *testing.T) {
	g, x := scalar(factor.Generator(1, func(z expr.Expr) expr.Expr { return expr.Mul(number(3), z) }), hidden(12, 1e-4))
	res := infer(t, g)
	checkEvidence(t, res, logNormal(12, 0, 9.0001))
	checkMoments(t, res, x, 12*9/9.0001, 1e-4)
}

func TestOrderingMeetsConstraintsGradually(t *testing.T) {
	g := graph.New()
	x := g.Reals("x", 9, 1)
	for i := range x {
		if g.Add(factor.Uniform(number(0), number(1)), x[i]); i > 0 {
			g.Add(factor.Between(expr.Sub(first, second), number(0), number(math.Inf(1))), x[i], x[i-1])
		}
	}
	res := infer(t, g, graph.NumParticles(12_000)) // one draw in 9! is in order
	checkEvidence(t, res, -math.Log(362880))
	checkMoments(t, res, x[4], 0.5, 1.0/44) // Beta(5, 5)
}

func TestDiscreteAndCountVariables(t *testing.T) {
	g := graph.New()
	z, x := g.Discrete("z", 2), g.Real("x", 1)
	g.Add(factor.Table([]float64{3, 1}, 2), z)
	g.Add(factor.Normal(expr.Select(expr.Choice(0, 2), number(-1), number(1)), number(1)), x, z)
	g.Add(hidden(0.5, 1e-6), x)
	res := infer(t, g)
	low, high := 3*math.Exp(logNormal(0.5, -1, 1)), math.Exp(logNormal(0.5, 1, 1))
	checkEvidence(t, res, math.Log(low+high))
	if got := res.Belief(z).(*belief.Categorical).Probs()[1]; math.Abs(got-high/(low+high)) > 0.04 {
		t.Errorf("P(z = 1) = %v, want %v", got, high/(low+high))
	}

	// Thinning a Poisson count: those not seen are Poisson with the other half of the rate.
	g, count := scalar(factor.Poisson(number(10)))
	seen := g.Real("seen", 1)
	g.Add(factor.Binomial(first, number(0.5)), seen, count)
	g.Observe(seen, 20)
	res = infer(t, g)
	logFactorial, _ := math.Lgamma(21)
	checkEvidence(t, res, 20*math.Log(5)-5-logFactorial)
	checkMoments(t, res, count, 25, 5)
}

func TestDirichletPriorIsTempered(t *testing.T) {
	prior, err := belief.NewDirichlet([]float64{1, 1, 1})
	if err != nil {
		t.Fatal(err)
	}
	g := graph.New()
	p := g.Real("p", 3)
	g.Add(factor.Prior(prior), p)
	g.Add(factor.Potential(expr.Dot(expr.Vector(599, 299, 99), expr.Log(expr.Arg(0, 3)))), p)
	checkMoments(t, infer(t, g), p, 0.6, 0.6*0.4/1001)
}

func TestParameterMayChangeWhatIsSingular(t *testing.T) {
	variance := expr.NewParam("variance", 1)
	g, x := scalar(factor.Normal(number(2), variance), hidden(0, 1))
	checkMoments(t, infer(t, g), x, 1, 0.5)
	plan, err := g.Compile()
	if err != nil {
		t.Fatal(err)
	}
	res, err := plan.Run(t.Context(), graph.Set(variance, 0))
	if err != nil {
		t.Fatal(err)
	}
	checkMoments(t, res, x, 2, 0)
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	g, _ := scalar(standard(), hidden(8, 1e-4))
	if _, err := g.Infer(ctx, graph.Progress(func(string, int, int) { cancel() })); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}

func TestADiscreteVariableWithNoFactor(t *testing.T) {
	g := graph.New()
	g.Discrete("z", 3)
	checkEvidence(t, infer(t, g, graph.Using(graph.Particles)), math.Log(3))
}

func logPeak(x float64) float64 { return -2 * math.Log(1e-6+(x-6)*(x-6)) }

func farPeak() grid {
	return newGrid(func(x float64) float64 { return logNormal(x, 0, 1) + logPeak(x) }, -6, 8, 50000)
}

// Draws of the prior get healthy weights from a likelihood with heavy tails, though
// nearly all the mass is in its peak, six deviations out.
func TestModeThatThePriorDoesNotLeadTo(t *testing.T) {
	g, x := scalar(standard(), factor.Custom(func(x []float64) float64 { return logPeak(x[0]) }, factor.Real("x", 1)))
	farPeak().check(t, infer(t, g), x)
}

// Among many coordinates, the few scouts that find that peak may be unable to map it.
func TestFarModeInManyDimensionsIsFoundOrRefused(t *testing.T) {
	const dim = 12
	g := graph.New()
	x := g.Real("x", dim)
	g.Add(factor.Normal(expr.Vector(make([]float64, dim)...), number(1)), x)
	g.Add(factor.Custom(func(x []float64) float64 { return logPeak(x[0]) }, factor.Real("x", dim)), x)
	for seed := range uint64(3) {
		switch res, err := g.Infer(t.Context(), graph.NumParticles(2048), graph.Seed(seed)); {
		case err == nil:
			checkEvidence(t, res, farPeak().logZ)
		case !errors.Is(err, graph.ErrDegenerate):
			t.Error(err)
		}
	}
}
