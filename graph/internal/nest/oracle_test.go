package nest_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

type number = expr.Const

var a, b, c = expr.Arg(0, 1), expr.Arg(1, 1), expr.Arg(2, 1)

// A model names its variables for the test.
type model struct {
	*graph.Graph
	count int
}

func newModel() *model { return &model{Graph: graph.New()} }

func (m *model) draw(f factor.Factor, parents ...graph.Var) graph.Var {
	m.count++
	name, port := "v"+strconv.Itoa(m.count), f.Ports()[0]
	var v graph.Var
	if port.States > 0 {
		v = m.Discrete(name, port.States)
	} else {
		v = m.Real(name, port.Dim)
	}
	m.Add(f, append([]graph.Var{v}, parents...)...)
	return v
}

func (m *model) read(f factor.Factor, value float64, parents ...graph.Var) {
	m.Observe(m.draw(f, parents...), value)
}

func (m *model) infer(t *testing.T, opts ...graph.Option) *graph.Result {
	t.Helper()
	res, err := m.Infer(t.Context(), opts...)
	if err != nil {
		t.Fatal(err)
	}
	return res
}

func wave(i int) float64 { return math.Sin(float64(i)) + math.Sin(0.1*float64(i*i)) }

func logNormal(x, mean, variance float64) float64 {
	return distuv.Normal{Mu: mean, Sigma: math.Sqrt(variance)}.LogProb(x)
}

// quadrature integrates over one unknown on a fine grid. At each value, f gives
// the log-density, and the conditional mean and variance of the variable of interest.
func quadrature(low, high float64, f func(x float64) (logP, mean, variance float64)) (logZ, mean, sd float64) {
	const n = 4000
	logs, means, squares := make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range logs {
		var variance float64
		logs[i], means[i], variance = f(low + (high-low)*(float64(i)+0.5)/n)
		squares[i] = variance + means[i]*means[i]
	}
	sum := vec.LogSumExp(logs)
	vec.ExpShift(logs, logs, sum)
	mean = vec.Dot(logs, means)
	return sum + math.Log((high-low)/n), mean, math.Sqrt(vec.Dot(logs, squares) - mean*mean)
}

// keepsPromise checks a mean, a deviation and the evidence.
func keepsPromise(t *testing.T, res *graph.Result, v graph.Var, logZ, mean, sd float64) {
	t.Helper()
	m, err := res.Marginal(nil, v)
	if err != nil {
		t.Fatal(err)
	}
	if got := math.Sqrt(m[v.Dim()]); !(math.Abs(m[0]-mean) < 0.1*sd && math.Abs(got-sd) < 0.1*sd) {
		t.Errorf("the posterior is %.5g ± %.5g, want %.5g ± %.5g", m[0], got, mean, sd)
	}
	if d := res.Diagnostics(); !(math.Abs(res.LogEvidence()-logZ) < 0.1+3*d.LogEvidenceSE) {
		t.Errorf("the log evidence is %.4f ± %.4f (%s), want %.4f", res.LogEvidence(), d.LogEvidenceSE, d.EvidenceKind, logZ)
	}
}

// A local level with an unknown step, against a Kalman filter at each value of it.
func TestSpellingDoesNotChangeALocalLevel(t *testing.T) {
	standard := factor.Normal(number(0), number(1))
	centred := factor.NormalSD(a, b)
	for name, spelling := range map[string]struct {
		steps int
		next  func(m *model, level, sd graph.Var) graph.Var
	}{
		"centred": {60, func(m *model, level, sd graph.Var) graph.Var { return m.draw(centred, level, sd) }},
		"long":    {900, func(m *model, level, sd graph.Var) graph.Var { return m.draw(centred, level, sd) }},
		"in its noise": {60, func(m *model, level, sd graph.Var) graph.Var {
			return m.draw(factor.Function(expr.Add(a, expr.Mul(b, c))), level, sd, m.draw(standard))
		}},
		"by precision": {60, func(m *model, level, sd graph.Var) graph.Var {
			return m.draw(factor.NormalPrecision(a, expr.Pow(b, number(-2))), level, sd)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m, reading := newModel(), factor.Normal(a, number(1))
			sd, level := m.draw(factor.Exponential(number(1))), m.draw(standard)
			for i := range spelling.steps {
				level = spelling.next(m, level, sd)
				m.read(reading, 2*wave(i), level)
			}
			filter := func(sd float64) (logP, mean, variance float64) {
				logP, variance = -sd, 1
				for i := range spelling.steps {
					variance += sd * sd
					logP += logNormal(2*wave(i), mean, variance+1)
					mean, variance = mean+variance/(variance+1)*(2*wave(i)-mean), variance/(variance+1)
				}
				return logP, mean, variance
			}
			res := m.infer(t)
			logZ, mean, spread := quadrature(0, 5, filter)
			keepsPromise(t, res, level, logZ, mean, spread)
			draws, err := res.Draw(4000, vec.NewRand(1, 0), level, sd)
			if err != nil {
				t.Fatal(err)
			}
			if got, cov, _ := draws.Moments(); math.Abs(got[0]-mean) > 0.1*spread || math.Abs(math.Sqrt(cov.At(0, 0))-spread) > 0.1*spread {
				t.Errorf("draws have the moments %v and %v, want %v ± %v", got[0], cov.At(0, 0), mean, spread)
			}
			_, mean, spread = quadrature(0, 5, func(sd float64) (float64, float64, float64) {
				logP, _, _ := filter(sd)
				return logP, sd, 0
			})
			keepsPromise(t, res, sd, logZ, mean, spread)
		})
	}
}

// The slope is a cumulative sum of noise, and the level one of the slope.
func TestASmoothTrendInItsNoiseEqualsItsStates(t *testing.T) {
	standard, reading, sum := factor.Normal(number(0), number(1)), factor.Normal(a, number(1)), factor.Function(expr.Add(a, b))
	build := func(sd expr.Expr, parents func(m *model) []graph.Var) (*model, graph.Var) {
		m := newModel()
		given, level, slope := parents(m), m.draw(standard), m.draw(standard)
		for i := range 40 {
			level = m.draw(sum, level, slope)
			slope = m.draw(factor.Function(expr.Add(a, expr.Mul(b, sd))), append([]graph.Var{slope, m.draw(standard)}, given...)...)
			m.read(reading, 3*wave(i), level)
		}
		return m, level
	}
	m, level := build(c, func(m *model) []graph.Var { return []graph.Var{m.draw(factor.Uniform(number(0.3), number(0.301)))} })
	twin, same := build(number(0.3005), func(*model) []graph.Var { return nil })
	exact := twin.infer(t, graph.Using(graph.Exact))
	mean, variance, _ := exact.MeanVar(same)
	keepsPromise(t, m.infer(t), level, exact.LogEvidence(), mean, math.Sqrt(variance))
}

func TestCountsInAHierarchyByQuadratureAndByChains(t *testing.T) {
	counts := []float64{0, 1, 0, 4, 2, 0, 1, 7, 0, 0, 3, 1, 0, 2, 1, 0, 0, 5, 1, 2}
	logZ, mean, sd := quadrature(0, 4, func(tau float64) (float64, float64, float64) {
		logP := -tau
		for _, k := range counts {
			sum := 0.0
			for z := -7.0; z < 7; z += 0.2 {
				sum += 0.2 * math.Exp(logNormal(z, 0, 1)+distuv.Poisson{Lambda: math.Exp(tau * z)}.LogProb(k))
			}
			logP += math.Log(sum)
		}
		return logP, tau, 0
	})
	for _, centred := range []bool{true, false} {
		m := newModel()
		tau := m.draw(factor.Exponential(number(1)))
		for _, k := range counts {
			if centred {
				m.read(factor.PoissonLog(a), k, m.draw(factor.NormalSD(number(0), a), tau))
			} else {
				m.read(factor.PoissonLog(expr.Mul(a, b)), k, tau, m.draw(factor.Normal(number(0), number(1))))
			}
		}
		res := m.infer(t)
		keepsPromise(t, res, tau, logZ, mean, sd)
		if nesting := res.Diagnostics().Parts[0].Nesting; !strings.Contains(nesting, "quadrature") {
			t.Errorf("the nesting is %s", nesting)
		}
		res = m.infer(t, graph.Using(graph.HMC))
		keepsPromise(t, res, tau, logZ, mean, sd)
		part := res.Diagnostics().Parts[0]
		if accuracy, _ := res.Accuracy(tau); part.Chains < 4 || part.RHat > 1.01 || accuracy.SE[0] > 0.03*sd*1.1 || !strings.Contains(part.Nesting, "whitened") {
			t.Errorf("the diagnostics are %+v and %+v", part, accuracy)
		}
	}
}

func TestHiddenMarkovModelWithAnUnknownMean(t *testing.T) {
	const steps, stay = 25, 0.8
	m := newModel()
	mean, z := m.draw(factor.Normal(number(1), number(1))), m.draw(factor.Categorical(expr.Vector(0.5, 0.5)))
	for i := range steps {
		z = m.draw(factor.Categorical(expr.Vector(stay, 1-stay, 1-stay, stay), 2), z)
		m.read(factor.Normal(expr.Select(expr.Choice(0, 2), number(0), b), number(0.5)), 1+wave(i), z, mean)
	}
	forward := func(mean float64) (logP, last float64) {
		logP, last = logNormal(mean, 1, 1), 0.5
		for i := range steps {
			prior := stay*last + (1-stay)*(1-last)
			on, off := prior*math.Exp(logNormal(1+wave(i), mean, 0.5)), (1-prior)*math.Exp(logNormal(1+wave(i), 0, 0.5))
			logP, last = logP+math.Log(on+off), on/(on+off)
		}
		return logP, last
	}
	res := m.infer(t)
	logZ, want, sd := quadrature(-4, 6, func(x float64) (float64, float64, float64) {
		logP, _ := forward(x)
		return logP, x, 0
	})
	keepsPromise(t, res, mean, logZ, want, sd)
	_, want, _ = quadrature(-4, 6, func(x float64) (float64, float64, float64) {
		logP, last := forward(x)
		return logP, last, 0
	})
	draws, err := res.Draw(8000, vec.NewRand(1, 0), z)
	if err != nil {
		t.Fatal(err)
	}
	drawn, _, _ := draws.Moments()
	if got := res.Belief(z).(*belief.Categorical).Probs()[1]; math.Abs(got-want) > 0.005 || math.Abs(drawn[0]-want) > 0.02 {
		t.Errorf("the last state is 1 with probability %v, and in %v of draws, want %v", got, drawn[0], want)
	}
}

// Every trial succeeds, so each rate is within 1e-40 of 1 for much of the posterior.
func TestBetaVariablesAtTheirEdge(t *testing.T) {
	m := newModel()
	weak := m.draw(factor.Exponential(number(5)))
	var rate graph.Var
	for range 3 {
		rate = m.draw(factor.Beta(number(1), a), weak)
		m.read(factor.Binomial(number(20), a), 20, rate)
	}
	logZ, mean, sd := quadrature(0, 3, func(w float64) (float64, float64, float64) {
		logP := math.Log(5) - 5*w
		for k := range 20 {
			logP += 3 * math.Log(float64(1+k)/(float64(1+k)+w))
		}
		posterior := distuv.Beta{Alpha: 21, Beta: w}
		return logP, posterior.Mean(), posterior.Variance()
	})
	keepsPromise(t, m.infer(t), rate, logZ, mean, sd)
}

// The middle one of 25 ordered uniforms is Beta(13, 13), and one draw in 25! is in order.
func TestAnOrderingIsASpace(t *testing.T) {
	m := newModel()
	var x []graph.Var
	for i := range 25 {
		x = append(x, m.draw(factor.Uniform(number(0), number(1))))
		if i > 0 {
			m.Add(factor.Between(expr.Sub(a, b), number(0), nil), x[i], x[i-1])
		}
	}
	res := m.infer(t)
	logFactorial, _ := math.Lgamma(26)
	middle := distuv.Beta{Alpha: 13, Beta: 13}
	keepsPromise(t, res, x[12], -logFactorial, 0.5, middle.StdDev())
	if q, err := res.Quantiles(x[12], 0, 0.05); err != nil || math.Abs(q[0]-middle.Quantile(0.05)) > 0.2*middle.StdDev() {
		t.Errorf("the 5%% point is %v (%v), want %v", q, err, middle.Quantile(0.05))
	}
	draws, err := res.Draw(500, vec.NewRand(1, 0), x[3], x[4])
	if err != nil {
		t.Fatal(err)
	}
	for i, low := range draws.Points()[0] {
		if low > draws.Points()[1][i] {
			t.Fatalf("draw %d is out of order", i)
		}
	}
}

func mirrored() (m *model, x graph.Var, logZ, mean, sd float64) {
	m = newModel()
	x = m.draw(factor.Normal(number(0.3), number(1)))
	m.read(factor.Normal(expr.Mul(a, a), number(1e-4)), 4, x)
	logZ, mean, sd = quadrature(-2.5, 2.5, func(x float64) (float64, float64, float64) {
		return logNormal(x, 0.3, 1) + logNormal(4, x*x, 1e-4), x, 0
	})
	return m, x, logZ, mean, sd
}

func TestSeparateModesAreWeighed(t *testing.T) {
	m, x, logZ, mean, sd := mirrored()
	for _, method := range []graph.Method{graph.Auto, graph.HMC} {
		res := m.infer(t, graph.Using(method))
		keepsPromise(t, res, x, logZ, mean, sd)
		if modes := res.Diagnostics().Parts[0].Modes; modes != 2 {
			t.Errorf("method %q finds %d modes", method, modes)
		}
	}
}

func TestAFarNarrowModeIsFound(t *testing.T) {
	const dim = 12
	m := newModel()
	x := m.draw(factor.Normal(expr.Vector(make([]float64, dim)...), number(1)))
	gap := expr.Sub(expr.Index(expr.Arg(0, dim), 0), number(6))
	m.Add(factor.Potential(expr.Mul(number(-2), expr.Log(expr.Add(number(1e-4), expr.Mul(gap, gap))))), x)
	logZ, mean, sd := quadrature(-5, 7, func(x float64) (float64, float64, float64) {
		return logNormal(x, 0, 1) - 2*math.Log(1e-4+(x-6)*(x-6)), x, 0
	})
	for seed := range uint64(3) {
		keepsPromise(t, m.infer(t, graph.Seed(seed)), x, logZ, mean, sd)
	}
}

func TestLaplaceIsTheGaussianAtTheMode(t *testing.T) {
	m := newModel()
	x := m.draw(factor.Normal(number(0), number(1)))
	m.read(factor.PoissonLog(a), 1, x) // log p = −x²/2 + x − eˣ, whose mode is 0 and curvature 2
	res := m.infer(t, graph.Using(graph.Laplace))
	mean, variance, _ := res.MeanVar(x)
	if want := -1 - math.Ln2/2; math.Abs(mean) > 1e-4 || math.Abs(variance-0.5) > 0.02 || math.Abs(res.LogEvidence()-want) > 1e-5 {
		t.Errorf("got N(%v, %v) and %v, want N(0, 0.5) and %v", mean, variance, res.LogEvidence(), want)
	}
}

func TestOnePlanServesParametersAndReadings(t *testing.T) {
	shift := expr.NewParam("shift", 0)
	m := newModel()
	sd := m.draw(factor.Exponential(number(1)))
	y := m.draw(factor.Normal(a, number(1)), m.draw(factor.NormalSD(shift, a), sd))
	m.Observe(y, 0)
	plan, err := m.Compile()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]float64{{0, 0}, {3, 0}, {3, 7}} {
		res, err := plan.Run(t.Context(), graph.Set(shift, c[0]), graph.Observe(y, c[1]))
		if err != nil {
			t.Fatal(err)
		}
		logZ, mean, spread := quadrature(0, 25, func(sd float64) (float64, float64, float64) {
			return logNormal(c[1], c[0], 1+sd*sd) - sd, sd, 0
		})
		keepsPromise(t, res, sd, logZ, mean, spread)
	}
}

func TestModelsWithNoPosterior(t *testing.T) {
	flat := factor.Prior(belief.NewFlat(1))
	for name, c := range map[string]struct {
		build func(m *model) (culprit graph.Var)
		kind  error
	}{
		"separable": {func(m *model) graph.Var {
			x := m.draw(flat)
			m.read(factor.BernoulliLogit(a), 1, x)
			return x
		}, graph.ErrImproper},
		"a flat scale with one reading": {func(m *model) graph.Var {
			x := m.draw(flat)
			m.Add(factor.Between(a, number(0), nil), x)
			m.read(factor.NormalSD(number(0), a), 1, x)
			return x
		}, graph.ErrImproper},
		"only a sum is read": {func(m *model) graph.Var {
			sd, x, y := m.draw(factor.Exponential(number(1))), m.draw(flat), m.draw(flat)
			for i := range 3 {
				m.read(factor.NormalSD(expr.Add(a, b), c), wave(i), x, y, sd)
			}
			return y
		}, graph.ErrImproper},
		"no room": {func(m *model) graph.Var {
			x := m.draw(factor.Uniform(number(0), number(1)))
			m.Add(factor.Between(a, number(2), nil), x)
			return x
		}, graph.ErrContradiction},
		"NaN where there is mass": {func(m *model) graph.Var {
			x := m.draw(factor.Normal(number(1), number(1)))
			m.Add(factor.Potential(expr.Sqrt(a)), x)
			return x
		}, graph.ErrDegenerate},
	} {
		m := newModel()
		culprit := c.build(m)
		if _, err := m.Infer(t.Context()); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), culprit.Name()) {
			t.Errorf("%s: got %v, want %v naming %s", name, err, c.kind, culprit.Name())
		}
	}
}

func TestSameBitsOnAnyNumberOfCores(t *testing.T) {
	m, x, _, _, _ := mirrored()
	for _, method := range []graph.Method{graph.Auto, graph.HMC} {
		run := func(cores int) []float64 {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			res := m.infer(t, graph.Using(method))
			return append(slices.Clone(res.Belief(x).(*belief.Sample).Points()[0]), res.LogEvidence())
		}
		if !slices.Equal(run(1), run(3)) {
			t.Errorf("method %q differs between one core and three", method)
		}
	}
}

func TestChainsReportProgressAndStop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m, _, _, _, _ := mirrored()
	_, err := m.Infer(ctx, graph.Using(graph.HMC), graph.Progress(func(string, int, int) { cancel() }))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}

// Under flat priors on a mean and a deviation, three readings leave the mean a Cauchy
// distribution, and the deviation a precision that is gamma with shape ½. Neither has a mean.
func TestQuantilesWhereNoMomentsExist(t *testing.T) {
	m := newModel()
	mu, sigma := m.Real("mu", 1), m.Real("sigma", 1)
	m.Add(factor.Between(a, number(0), number(math.Inf(1))), sigma)
	for _, y := range []float64{1, 2, 4} {
		m.read(factor.Normal(a, expr.Mul(b, b)), y, mu, sigma)
	}
	const mean, squares = 7.0 / 3, 14.0 / 3
	for seed := range uint64(3) {
		res := m.infer(t, graph.Seed(seed))
		for _, p := range []float64{0.05, 0.5, 0.95} {
			for v, cdf := range map[graph.Var]func(float64) float64{
				mu:    distuv.StudentsT{Mu: mean, Sigma: math.Sqrt(squares / 3), Nu: 1}.CDF,
				sigma: func(s float64) float64 { return distuv.Gamma{Alpha: 0.5, Beta: squares / 2}.Survival(1 / (s * s)) },
			} {
				if q, err := res.Quantiles(v, 0, p); err != nil || math.Abs(cdf(q[0])-p) > 0.1*min(p, 1-p)+0.01 {
					t.Errorf("the %v point of %s is %v (%v)", p, v.Name(), q, err)
				}
			}
		}
		if w := res.Diagnostics().Warnings; len(w) != 1 || !strings.Contains(w[0], `"sigma"`) {
			t.Errorf("warnings: %q", w)
		}
	}
}
