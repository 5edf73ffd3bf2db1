package graph_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

func TestPredictionsLeaveTheRestExact(t *testing.T) {
	m := newGauge() // x ~ N(1, ½) afterwards
	square, shifted, high := m.Real("square", 1), m.Real("shifted", 1), m.Discrete("high", 2)
	m.Add(factor.Function(expr.Mul(in, in)), square, m.x)
	m.Add(unitStep, shifted, square)
	m.Add(factor.BernoulliProbit(in), high, m.x)
	res := must(m.Infer(t.Context()))

	wantMeanVar(t, res, m.x, 1, 0.5, 1e-14)
	wantNear(t, "the evidence", res.LogEvidence(), logNormal(2, 0, 2), 1e-14)
	wantMeanVar(t, res, shifted, 1.5, 3.5, 0.15) // E x² = m² + v, Var x² = 2v² + 4m²v
	wantNear(t, "P(high)", res.Belief(high).(*belief.Categorical).Probs()[1], 0.5*math.Erfc(-1/math.Sqrt(3)), 0.015)
	draws := must(res.Draw(5, vec.NewRand(1, 0), m.x, square, m.y)).Points()
	for i, x := range draws[0] {
		if draws[1][i] != x*x || draws[2][i] != 2 {
			t.Errorf("draw %d is not joint: %v", i, draws)
		}
	}
	if d := res.Diagnostics(); d.Exact || !slices.Equal(d.Methods, []graph.Method{graph.Exact, graph.Particles}) {
		t.Errorf("diagnostics %+v", d)
	}
	_, err := m.Compile(graph.Using(graph.Exact))
	wantError(t, err, graph.ErrUnsupported, `"square"`)
}

func TestRarePredictions(t *testing.T) {
	m := newGauge() // x ~ N(1, ½) afterwards
	fails, count := m.Discrete("fails", 2), m.Real("count", 1)
	m.Add(factor.BernoulliProbit(expr.Sub(expr.Mul(expr.Const(0.1), in), expr.Const(5))), fails, m.x)
	m.Add(factor.PoissonLog(expr.Sub(in, expr.Const(14))), count, m.x)
	res := must(m.Infer(t.Context()))

	wantNear(t, "P(fails) over the truth", res.Belief(fails).(*belief.Categorical).Probs()[1]/(0.5*math.Erfc(4.9/math.Sqrt(2*1.005))), 1, 0.02)
	mean, _, _ := res.MeanVar(count)
	wantNear(t, "the mean count over the truth", mean/math.Exp(1-14+0.25), 1, 0.03)
}

func TestAnABTestIsExact(t *testing.T) {
	g := graph.New()
	rates, lift := g.Reals("rate", 2, 1), g.Real("lift", 1)
	for i, wins := range g.Reals("wins", 2, 1) {
		g.Add(factor.Beta(c(1), c(1)), rates[i])
		g.Add(factor.Binomial(c(1), in), wins, rates[i])
		g.Observe(wins, float64(i))
	}
	g.Add(factor.Function(expr.Sub(expr.Arg(1, 1), in)), lift, rates[0], rates[1])
	res := must(g.Infer(t.Context()))
	wantMeanVar(t, res, rates[1], 2.0/3, 1.0/18, 1e-14)
	wantMeanVar(t, res, lift, 1.0/3, 1.0/9, 0.01)
	wantNear(t, "the evidence", res.LogEvidence(), math.Log(0.25), 1e-14)
	better := must(res.Derive(func(x []float64) float64 { return max(0, math.Copysign(1, x[1]-x[0])) }, rates...))
	mean, _, _ := belief.Moments(better)
	wantNear(t, "P(B beats A)", mean[0], 5.0/6, 0.012)
}

func TestConjugateFamilies(t *testing.T) {
	pair := expr.Arg(0, 2)
	for name, test := range map[string]struct {
		prior, reading factor.Factor
		ys, mean       []float64
		logZ           float64
	}{
		"gamma-Poisson":     {factor.Gamma(c(1), c(1)), factor.Poisson(expr.Mul(c(2), in)), []float64{1, 0}, []float64{0.4}, math.Log(2.0 / 25)},
		"gamma-exponential": {factor.Exponential(c(1)), factor.Exponential(in), []float64{3}, []float64{0.5}, math.Log(1.0 / 16)},
		"uniform-Bernoulli": {factor.Uniform(c(0), c(1)), factor.Bernoulli(in), []float64{1, 1, 0}, []float64{0.6}, math.Log(1.0 / 12)},
		"Dirichlet": {
			factor.Prior(must(belief.NewDirichlet([]float64{1, 1, 2}))), factor.Categorical(expr.Arg(0, 3)),
			[]float64{2, 0}, []float64{2.0 / 6, 1.0 / 6, 3.0 / 6}, math.Log(0.5 * 0.2),
		},
		"normal-gamma": { // the prediction is Student's t with 2 degrees of freedom and scale √2
			factor.Prior(must(belief.NewNormalGamma(0, 1, 1, 1))), factor.NormalPrecision(expr.Index(pair, 0), expr.Index(pair, 1)),
			[]float64{2}, []float64{1, 0.75}, math.Log(0.125 / math.Sqrt2),
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := graph.New()
			x, ys := g.Real("x", len(test.mean)), g.Reals("y", len(test.ys), 1)
			if states := test.reading.Ports()[0].States; states > 0 {
				g = graph.New()
				x, ys = g.Real("x", len(test.mean)), g.Discretes("y", len(test.ys), states)
			}
			g.Add(test.prior, x)
			for _, y := range ys {
				g.Add(test.reading, y, x)
			}
			res := must(g.Infer(t.Context(), graph.ObserveAll(ys, test.ys)))
			for d, want := range test.mean {
				wantNear(t, "the mean", must(res.Marginal(nil, x))[d], want, 1e-14)
			}
			wantNear(t, "the evidence", res.LogEvidence(), test.logZ, 1e-13)
		})
	}
}

func TestFullyObservedFactorsCount(t *testing.T) {
	g := graph.New()
	ys, want := g.Reals("y", 3000, 1), 0.0
	for i, y := range ys {
		g.Observe(y, math.Sin(float64(i)))
		if i > 0 {
			g.Add(unitStep, y, ys[i-1])
			want += logNormal(y.Reading()[0], ys[i-1].Reading()[0], 1)
		}
	}
	wantNear(t, "the evidence", must(g.Infer(t.Context())).LogEvidence(), want, 1e-9)
	g.Add(factor.Uniform(c(5), c(6)), ys[7])
	_, err := g.Infer(t.Context())
	wantError(t, err, graph.ErrContradiction, `uniform("y[7]")`)
}

// gaussianLikelihood is N(x; θ, 1), as a paired ratio.
type gaussianLikelihood struct{}

func (gaussianLikelihood) Dim() int      { return 2 }
func (gaussianLikelihood) ThetaDim() int { return 1 }
func (gaussianLikelihood) LogRatios(dst []float64, x [][]float64) {
	for i := range dst {
		dst[i] = logNormal(x[1][i], x[0][i], 1)
	}
}

func TestAPairedRatioWithoutItsDataIsDropped(t *testing.T) {
	m := newGauge()
	data := m.Real("data", 1)
	m.Add(factor.NewRatioFactor(gaussianLikelihood{}), m.x, data)
	res := must(m.Infer(t.Context()))
	wantMeanVar(t, res, m.x, 1, 0.5, 1e-14)
	wantError(t, belief.Check(res.Belief(data)), graph.ErrUnsupported, `"data"`)
	if d := res.Diagnostics(); res.Inferred(data) || !d.Exact || d.EvidenceKind != graph.Absolute {
		t.Errorf("diagnostics %+v", d)
	}

	res = must(m.Infer(t.Context(), graph.Observe(data, 4)))
	wantMeanVar(t, res, m.x, 2, 1.0/3, 0.03)
	if kind := res.Diagnostics().EvidenceKind; kind != graph.Relative {
		t.Errorf("the evidence is %s", kind)
	}

	m.Add(standard, data)
	_, err := m.Compile()
	wantError(t, err, graph.ErrUnsupported, "observe it")
}

func TestEvidenceKind(t *testing.T) {
	m := newGauge()
	twin := m.Real("twin", 1)
	m.Add(factor.Equal(1), m.x, twin)
	for want, opt := range map[graph.EvidenceKind]graph.Option{graph.Absolute: nil, graph.Relative: graph.Prior(m.x, belief.NewFlat(1))} {
		if got := must(m.Infer(t.Context(), opt)).Diagnostics().EvidenceKind; got != want {
			t.Errorf("the evidence is %s, want %s", got, want)
		}
	}
}

func TestQuestionsWithNoAnswer(t *testing.T) {
	m := newGauge()
	res, stranger := must(m.Infer(t.Context())), newGauge().x
	_, _, err := belief.Moments(res.Belief(stranger))
	wantError(t, err, nil, "another graph")
	_, err = res.Joint(m.x, stranger)
	wantError(t, err, nil, "another graph")
	_, err = res.Mode(m.x)
	wantError(t, err, nil, "option MAP")
	_, err = res.Draw(1<<40, vec.NewRand(0, 0), m.x)
	wantError(t, err, graph.ErrTooLarge, "draws")
	_, _, err = must(m.Infer(t.Context(), graph.EvidenceOnly())).MeanVar(m.x)
	wantError(t, err, nil, "evidence only")
}

func TestExplain(t *testing.T) {
	m := newGauge()
	m.Add(factor.Table([]float64{1, 3}, 2), m.Discrete("z", 2))
	lines := strings.Split(strings.TrimSpace(must(m.Compile()).Explain()), "\n")
	if len(lines) != 2 || !strings.HasPrefix(lines[0], "exact: ") || !strings.Contains(lines[1], `"z"`) {
		t.Errorf("%q", lines)
	}
}

func TestAPartsAnswerDoesNotDependOnAnother(t *testing.T) {
	positive := factor.Between(in, c(0), nil)
	build := func(spokes int) (*graph.Graph, graph.Var) {
		g := graph.New()
		stray, hub := g.Real("stray", 1), g.Real("hub", 1)
		g.Add(standard, stray)
		g.Add(positive, stray)
		g.Add(standard, hub)
		for _, spoke := range g.Reals("spoke", spokes, 1) {
			g.Add(unitStep, spoke, hub)
			g.Add(positive, spoke)
		}
		return g, stray
	}
	for _, spokes := range []int{0, 50} {
		g, stray := build(spokes)
		res := must(g.Infer(t.Context()))
		if got := res.Diagnostics().Parts[res.Part(stray)].Method; got != graph.Particles {
			t.Errorf("beside %d spokes, it is solved by %s", spokes, got)
		}
		wantMeanVar(t, res, stray, math.Sqrt(2/math.Pi), 1-2/math.Pi, 0.02)
	}
}

func TestManyPartsShareTheBudget(t *testing.T) {
	g, tilt := graph.New(), factor.Potential(in)
	xs := g.Reals("x", 300, 1)
	for _, x := range xs {
		g.Add(standard, x)
		g.Add(tilt, x)
	}
	_, err := g.Infer(t.Context(), graph.Budget(1<<20), graph.NumParticles(2000))
	wantError(t, err, graph.ErrTooLarge, "particles")

	res := must(g.Infer(t.Context()))
	d, total := res.Diagnostics(), 0
	for _, part := range d.Parts {
		total += part.Particles
	}
	if total > 1<<22 {
		t.Errorf("%d particles in all", total)
	}
	wantNear(t, "the evidence", res.LogEvidence(), 0.5*float64(len(xs)), 4*d.LogEvidenceSE)
}

func TestAnObservedExposureIsConjugate(t *testing.T) {
	g := graph.New()
	rate, hours, count := g.Real("rate", 1), g.Real("hours", 1), g.Real("count", 1)
	g.Add(factor.Gamma(c(1), c(1)), rate)
	g.Add(factor.Poisson(expr.Mul(in, expr.Arg(1, 1))), count, rate, hours)
	g.Add(factor.Uniform(c(0), c(8)), hours)
	wantMeanVar(t, must(g.Infer(t.Context(), graph.Observe(hours, 3), graph.Observe(count, 5))), rate, 1.5, 0.375, 1e-14)
}
