package ep_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

type c = expr.Const

var (
	in, in2 = expr.Arg(0, 1), expr.Arg(1, 1)
	both    = []graph.Method{graph.EP, graph.Loopy}
)

func infer(t *testing.T, g *graph.Graph, method graph.Method, opts ...graph.Option) *graph.Result {
	t.Helper()
	res, err := g.Infer(t.Context(), append(opts, graph.Using(method))...)
	if err != nil {
		t.Fatalf("%s: %v", method, err)
	}
	return res
}

// near checks a scalar's mean and deviation, to a tolerance in standard deviations.
func near(t *testing.T, res *graph.Result, v graph.Var, mean, variance, tolerance float64) {
	t.Helper()
	m, s, err := res.MeanVar(v)
	if err != nil || !(math.Abs(m-mean) <= tolerance*math.Sqrt(variance) && math.Abs(math.Sqrt(s/variance)-1) <= tolerance) {
		t.Errorf("%v: %v is N(%v, %v), want N(%v, %v); %v", res.Diagnostics().Methods, v, m, s, mean, variance, err)
	}
}

func nearLogZ(t *testing.T, res *graph.Result, want, tolerance float64) {
	t.Helper()
	if got := res.LogEvidence(); !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%v: log Z is %v, want %v", res.Diagnostics().Methods, got, want)
	}
}

var names atomic.Int64

func fresh() string { return fmt.Sprint("v", names.Add(1)) }

func read(g *graph.Graph, f factor.Factor, value float64, given ...graph.Var) {
	var y graph.Var
	if f.Ports()[0].States > 0 {
		y = g.Discrete(fresh(), 2)
	} else {
		y = g.Real(fresh(), 1)
	}
	g.Add(f, append([]graph.Var{y}, given...)...)
	g.Observe(y, value)
}

// A term is a factor on one scalar, with the reading at its port 0 if it has two ports.
type term struct {
	f factor.Factor
	y float64
}

func scalarGraph(terms []term) (*graph.Graph, graph.Var) {
	g := graph.New()
	x := g.Real("x", 1)
	for _, k := range terms {
		if len(k.f.Ports()) == 1 {
			g.Add(k.f, x)
		} else {
			read(g, k.f, k.y, x)
		}
	}
	return g, x
}

// onGrid integrates the terms' product by the midpoint rule.
func onGrid(terms []term, low, high float64) (logZ, mean, variance float64) {
	const n = 20_000
	x, y, w, one := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range x {
		x[i] = low + (high-low)*(float64(i)+0.5)/n
	}
	for _, k := range terms {
		f, _ := factor.DensityOf(k.f)
		vec.Fill(y, k.y)
		f.LogDensity(one, [][]float64{y, x}[2-len(f.Ports()):])
		vec.Add(w, w, one)
	}
	logZ = vec.LogSumExp(w)
	vec.ExpShift(w, w, logZ)
	vec.Affine(x, 1, x, -low)
	mean, variance = stat.PopMeanVariance(x, w)
	return logZ + math.Log((high-low)/n), low + mean, variance
}

func prior(mean, variance float64) term { return term{f: factor.Prior(belief.MeanVar(mean, variance))} }

func trials(f factor.Factor, successes, failures int) []term {
	return append(slices.Repeat([]term{{f, 1}}, successes), slices.Repeat([]term{{f, 0}}, failures)...)
}

func TestOneVariableMatchesQuadrature(t *testing.T) {
	heavy := factor.StudentT(c(3), in, c(0.5))
	for _, k := range []struct {
		name                 string
		terms                []term
		low, high, tolerance float64
	}{
		{"far tail", []term{prior(-40, 1), {f: factor.Between(in, c(0), nil)}}, 0, 1, 1e-5},
		{"large mean", []term{prior(1e6, 1), {heavy, 1e6 + 1}}, 1e6 - 9, 1e6 + 9, 1e-5},
		{"huge mean", []term{prior(1e9, 1e-6), {factor.StudentT(c(4), in, c(1e-3)), 1e9 + 1e-3}}, 1e9 - 0.01, 1e9 + 0.01, 0.005},
		{"flat prior, one reading", []term{{factor.StudentT(c(8), in, c(2)), 500}}, 200, 800, 1e-4},
		{"flat prior, an interval", []term{{f: factor.Between(in, c(70), c(71))}}, 70, 71, 1e-4},
		{"flat prior, counts", slices.Repeat([]term{{factor.PoissonLog(in), 900}}, 5), 6, 8, 0.005},
		{"flat prior, trials", trials(factor.BernoulliLogit(in), 90, 30), -2, 4, 0.01},
		{"wide prior, rare successes", append(trials(factor.BernoulliLogit(in), 20, 480), prior(0, 1e4)), -8, 0, 0.02},
		{"probit", append(trials(factor.BernoulliProbit(in), 30, 5), prior(0, 100)), -2, 4, 0.01},
		{"outliers", []term{prior(0, 100), {heavy, 1}, {heavy, 1.2}, {heavy, 0.7}, {heavy, 0.9}, {heavy, 1.4}, {heavy, 4}, {heavy, -20}}, -3, 5, 0.03},
		{"gamma prior", append(slices.Repeat([]term{{factor.Normal(c(0), in), 1.5}}, 200), term{f: factor.Gamma(c(2), c(1))}), 0, 6, 0.1},
	} {
		t.Run(k.name, func(t *testing.T) {
			logZ, mean, variance := onGrid(k.terms, k.low, k.high)
			for _, method := range both {
				g, x := scalarGraph(k.terms)
				res := infer(t, g, method, graph.Tolerance(1e-4))
				near(t, res, x, mean, variance, k.tolerance)
				nearLogZ(t, res, logZ, 2*k.tolerance)
				if f, err := res.FreeEnergy(); err != nil || math.Abs(f.Rest) > 2e-3 {
					t.Errorf("%s: the free energy's rest is %v; %v", method, f.Rest, err)
				}
			}
		})
	}
}

// Groups that are all alike leave a plateau under the log of their spread, which no one site shows.
func TestAFunnelIsRefused(t *testing.T) {
	g, rng := graph.New(), vec.NewRand(2, 0)
	logSpread, member := g.Real("log spread", 1), factor.NormalSD(c(0), expr.Exp(in))
	g.Add(prior(0, 4).f, logSpread)
	for _, theta := range g.Reals("theta", 60, 1) {
		g.Add(member, theta, logSpread)
		g.Add(factor.Observation(1, normal(rng)), theta)
	}
	if _, err := g.Infer(t.Context(), graph.Using(graph.EP)); !errors.Is(err, graph.ErrDegenerate) {
		t.Error(err)
	}
}

func TestRefusals(t *testing.T) {
	square := factor.Normal(expr.Mul(in, in), c(0.01))
	scalar := func(terms ...term) func() *graph.Graph {
		return func() *graph.Graph { g, _ := scalarGraph(terms); return g }
	}
	latent := func(f factor.Factor) func() *graph.Graph {
		return func() *graph.Graph {
			g, x := scalarGraph([]term{prior(0, 1)})
			z := g.Real("z", 1)
			g.Add(f, z, x)
			g.Add(factor.Observation(0.01, 4), z)
			return g
		}
	}
	for name, k := range map[string]struct {
		build func() *graph.Graph
		kind  error
		text  string
	}{
		"two modes":             {scalar(prior(0, 4), term{square, 4}), graph.ErrDegenerate, "normal("},
		"two modes, transition": {latent(square), graph.ErrDegenerate, `normal("z", "x")`},
		"one bound, many times": {scalar(append(slices.Repeat([]term{{f: factor.Between(in, c(0), nil)}}, 200), prior(0, 1))...), graph.ErrDegenerate, "between"},
		"a count":               {latent(factor.PoissonLog(in)), graph.ErrUnsupported, `"z"`},
		"no density":            {scalar(prior(0, 1), term{factor.Function(expr.Exp(in)), 2}), graph.ErrUnsupported, "no density"},
		"a half line":           {scalar(term{f: factor.Between(in, c(0), nil)}), graph.ErrImproper, `"x"`},
		"an impossible reading": {scalar(prior(0, 1), term{factor.PoissonLog(in), -1}), graph.ErrContradiction, "Poisson"},
		"disjoint constraints":  {scalar(prior(0, 1), term{f: factor.Between(in, c(1), nil)}, term{f: factor.Between(in, nil, c(0))}), nil, ""},
		"no mean":               {scalar(term{factor.StudentT(c(1), in, c(1)), 0}), graph.ErrImproper, `"x"`},
		"successes, flat prior": {scalar(trials(factor.BernoulliLogit(in), 5, 0)...), nil, ""},
	} {
		for _, method := range both {
			_, err := k.build().Infer(t.Context(), graph.Using(method))
			if err == nil || k.kind != nil && !errors.Is(err, k.kind) || !strings.Contains(err.Error(), k.text) {
				t.Errorf("%s, %s: %v", name, method, err)
			}
		}
	}
}

func TestAnAcceptedMisfitHasTheRightMoments(t *testing.T) {
	terms := []term{prior(0.2, 4), {factor.Normal(expr.Mul(in, in), c(0.01)), 4}}
	g, x := scalarGraph(terms)
	res := infer(t, g, graph.EP, graph.AcceptMisfit())
	_, mean, variance := onGrid(terms, -3, 3)
	if near(t, res, x, mean, variance, 1e-4); len(res.Diagnostics().Warnings) != 1 {
		t.Errorf("warnings: %q", res.Diagnostics().Warnings)
	}
}

// walk returns a random walk, each of whose states is given to sense with its true value.
func walk(steps int, sense func(g *graph.Graph, x graph.Var, truth float64)) (*graph.Graph, []graph.Var) {
	g, noise := graph.New(), make([]float64, steps)
	vec.NewRand(3, 0).Normal(noise)
	x, step, truth := g.Reals("x", steps, 1), factor.Normal(expr.Mul(c(0.95), in), c(0.09)), 0.0
	g.Add(prior(0, 1).f, x[0])
	for i, z := range noise {
		if truth = 0.95*truth + 0.3*z; i > 0 {
			g.Add(step, x[i], x[i-1])
		}
		sense(g, x[i], truth)
	}
	return g, x
}

func normal(rng *vec.Rand) float64 {
	var z [1]float64
	rng.Normal(z[:])
	return z[0]
}

func TestOutliersInAChainRaiseNoAlarm(t *testing.T) {
	for _, scale := range []float64{0.1, 0.3, 1} {
		rng, heavy := vec.NewRand(1, 0), factor.StudentT(c(3), in, c(scale))
		g, _ := walk(500, func(g *graph.Graph, x graph.Var, truth float64) {
			if rng.Float64() < 0.05 {
				truth += 10 * scale * normal(rng)
			}
			read(g, heavy, truth+scale*normal(rng), x)
		})
		if d := infer(t, g, graph.EP).Diagnostics(); len(d.Warnings) > 0 {
			t.Errorf("scale %v: %q", scale, d.Warnings)
		}
	}
}

// opaque hides that a factor is linear.
type opaque struct{ factor.Generative }

// A linear model that EP cannot recognise must still come out exact: through sigma
// points with singular noise, and through sites in one and in two dimensions.
func TestADisguisedLinearModelIsExact(t *testing.T) {
	state := expr.Arg(0, 2)
	level, slope := expr.Index(state, 0), expr.Index(state, 1)
	build := func(hide bool) (*graph.Graph, []graph.Var) {
		g, rng := graph.New(), vec.NewRand(1, 0)
		x := g.Reals("x", 30, 2)
		step := factor.Normal(expr.Stack(expr.Add(level, slope), slope), expr.Vector(0, 0.1))
		if hide {
			step = opaque{step.(factor.Generative)}
		}
		g.Add(factor.Normal(expr.Vector(0, 1), c(1)), x[0])
		for i, v := range x {
			if i > 0 {
				g.Add(step, v, x[i-1])
			}
			f := factor.Observation(2, float64(i)+normal(rng), 1)
			if d, _ := factor.DensityOf(f); hide {
				f = struct{ factor.Density }{d}
			}
			g.Add(f, v)
		}
		return g, x
	}
	g, x := build(false)
	want := infer(t, g, graph.Exact)
	for _, method := range both {
		g, hidden := build(true)
		got := infer(t, g, method, graph.Tolerance(1e-5))
		nearLogZ(t, got, want.LogEvidence(), 1e-5)
		for i := range x {
			sameMarginal(t, got, hidden[i], want, x[i], 1e-5)
		}
		if f, err := got.FreeEnergy(); err != nil || math.Abs(f.Rest) > 1e-4 {
			t.Errorf("%s: the free energy's rest is %v; %v", method, f.Rest, err)
		}
	}
}

func sameMarginal(t *testing.T, got *graph.Result, v graph.Var, want *graph.Result, w graph.Var, tolerance float64) {
	t.Helper()
	a, _ := got.Marginal(nil, v)
	b, _ := want.Marginal(nil, w)
	if len(a) == 0 || !slices.EqualFunc(a, b, func(x, y float64) bool { return math.Abs(x-y) <= tolerance }) {
		t.Fatalf("%v: %v has moments %v, want %v", got.Diagnostics().Methods, v, a, b)
	}
}

// With a random walk for a prior, only a filter's order keeps to the right turn of a circle.
func TestANonlinearChainIsFollowedInOrder(t *testing.T) {
	g, rng := graph.New(), vec.NewRand(1, 0)
	x, truth := g.Reals("x", 300, 1), make([]float64, 300)
	step := factor.Normal(expr.Add(in, expr.Mul(c(0.01), expr.Cos(in))), c(0.04))
	g.Add(prior(0, 0.01).f, x[0])
	for i := 1; i < len(x); i++ {
		g.Add(step, x[i], x[i-1])
		truth[i] = truth[i-1] + 0.1
	}
	dial := factor.Normal(expr.Stack(expr.Cos(in), expr.Sin(in)), c(0.01))
	for i, y := range g.Reals("y", len(x), 2) {
		g.Add(dial, y, x[i])
		g.Observe(y, math.Cos(truth[i])+0.1*normal(rng), math.Sin(truth[i])+0.1*normal(rng))
	}
	res := infer(t, g, graph.EP)
	for i, v := range x {
		if mean, variance, _ := res.MeanVar(v); math.Abs(mean-truth[i]) > 4*math.Sqrt(variance) || variance > 0.02 {
			t.Fatalf("%v is N(%v, %v), and truly %v", v, mean, variance, truth[i])
		}
	}
}

// Given the spread, a hierarchy is Gaussian, so the spread's posterior is an integral in one dimension.
func TestAHierarchyMatchesQuadrature(t *testing.T) {
	g, rng := graph.New(), vec.NewRand(1, 0)
	tau, member := g.Real("tau", 1), factor.NormalSD(c(0), in)
	terms := []term{{f: factor.HalfCauchy(c(5))}}
	g.Add(terms[0].f, tau)
	for _, theta := range g.Reals("theta", 60, 1) {
		y := math.Hypot(2, 1) * normal(rng)
		g.Add(member, theta, tau)
		g.Add(factor.Observation(1, y), theta)
		terms = append(terms, term{factor.Normal(c(0), expr.Add(c(1), expr.Mul(in, in))), y})
	}
	logZ, mean, variance := onGrid(terms, 0, 6)
	res := infer(t, g, graph.EP)
	near(t, res, tau, mean, variance, 0.05)
	nearLogZ(t, res, logZ, 0.1)
}

func TestAVectorOfReadingsIsItsRows(t *testing.T) {
	const rows, dim = 150, 40
	design, outcomes, rng := make([]float64, rows*dim), make([]float64, rows), vec.NewRand(1, 0)
	rng.Normal(design)
	for i := range outcomes {
		outcomes[i] = max(0, math.Copysign(1, design[i*dim]+normal(rng)))
	}
	start := func() (*graph.Graph, graph.Var) {
		g := graph.New()
		beta := g.Real("beta", dim)
		g.Add(factor.Normal(expr.Vector(make([]float64, dim)...), c(1)), beta)
		return g, beta
	}
	whole, beta := start()
	y := whole.Real("y", rows)
	whole.Add(factor.BernoulliProbit(expr.MatVec(expr.Vector(design...), rows, expr.Arg(0, dim))), y, beta)
	whole.Observe(y, outcomes...)
	// The same by quadrature, in place of the closed form.
	apart, same := start()
	for i, outcome := range outcomes {
		apart.Add(factor.Potential(expr.LogPhi(expr.Mul(c(2*outcome-1), expr.Dot(expr.Vector(design[i*dim:][:dim]...), expr.Arg(0, dim))))), same)
	}
	got, want := infer(t, whole, graph.EP), infer(t, apart, graph.EP)
	sameMarginal(t, got, beta, want, same, 1e-4)
	nearLogZ(t, got, want.LogEvidence(), 1e-4)
}

// biased is a fitted factor whose variants read y = x ± bias, and which has seen only x below limit.
type biased struct{ bias, offset, limit float64 }

func (biased) Ports() []factor.Port { return []factor.Port{factor.Real("y", 1), factor.Real("x", 1)} }

func (b biased) LogDensity(dst []float64, x [][]float64) {
	for i, y := range x[0] {
		dst[i] = -(y - x[1][i] - b.offset) * (y - x[1][i] - b.offset) / 2
	}
}

func (b biased) Variants() []factor.Density {
	return []factor.Density{biased{offset: b.bias}, biased{offset: -b.bias}}
}

func (b biased) Covers(x [][]float64, _ []float64) error {
	if slices.Max(x[1]) > b.limit {
		return errors.New("out of range")
	}
	return nil
}

func TestAFitsErrorIsSharedByItsUses(t *testing.T) {
	const n = 100
	for _, method := range both {
		g, x := scalarGraph(append(slices.Repeat([]term{{biased{bias: 0.1, limit: 10}, 2}}, n), prior(0, 1)))
		res, gain := infer(t, g, method), n/(n+1.0)
		near(t, res, x, 2*gain, 1/(n+1.0)+0.01*gain*gain, 1e-3)
		// A variant's log Z is −gain·(2 ∓ bias)²/2, and a constant.
		if got, want := res.Diagnostics().LogEvidenceSE, gain*0.4/math.Sqrt2; math.Abs(got-want) > 1e-3 {
			t.Errorf("the error of log Z is %v, want %v", got, want)
		}
		draws, err := res.Draw(20_000, vec.NewRand(1, 0), x)
		if err != nil {
			t.Fatal(err)
		}
		near(t, res, x, stat.Mean(draws.Points()[0], nil), stat.Variance(draws.Points()[0], nil), 0.03)
		for text, f := range map[string]biased{"swamps": {bias: 1, limit: 10}, "out of range": {limit: 1}} {
			g, _ := scalarGraph(append(slices.Repeat([]term{{f, 2}}, n), prior(0, 1)))
			if _, err := g.Infer(t.Context(), graph.Using(method)); !errors.Is(err, graph.ErrDegenerate) || !strings.Contains(err.Error(), text) {
				t.Errorf("%s: want %q, got %v", method, text, err)
			}
		}
	}
}

func TestParametersRebindAndHaveAGradient(t *testing.T) {
	scale := expr.NewParam("scale", 1)
	g, x := scalarGraph([]term{prior(0, 1), {factor.StudentT(c(4), in, scale), 2}})
	res := infer(t, g, graph.EP, graph.Set(scale, 0.5))
	at := func(s float64) (logZ, mean, variance float64) {
		return onGrid([]term{prior(0, 1), {factor.StudentT(c(4), in, c(s)), 2}}, -9, 9)
	}
	_, mean, variance := at(0.5)
	near(t, res, x, mean, variance, 1e-5)
	below, _, _ := at(0.499)
	above, _, _ := at(0.501)
	if gradient, err := res.Gradient(t.Context()); err != nil || math.Abs(gradient[scale]-(above-below)/0.002) > 1e-3 {
		t.Errorf("gradient %v, want %v; %v", gradient[scale], (above-below)/0.002, err)
	}
}

func TestARunThatIsCutShort(t *testing.T) {
	g, x := scalarGraph(append(trials(factor.BernoulliLogit(in), 10, 90), prior(0, 100)))
	for _, method := range both {
		res, err := g.Infer(t.Context(), graph.Using(method), graph.MaxIterations(1))
		if !errors.Is(err, graph.ErrNotConverged) || res == nil || res.Diagnostics().Converged || res.Belief(x) == nil {
			t.Errorf("%s: %v", method, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		_, err = g.Infer(ctx, graph.Using(method), graph.Progress(func(string, int, int) { cancel() }))
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", method, err)
		}
	}
}
