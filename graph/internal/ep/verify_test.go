package ep_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/ep"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/vec"
)

// A part is handed straight to ep.Plan, so that no other method can take it.
type part struct {
	problem.Part
	names  []string
	values []float64
}

func newPart() *part {
	p := &part{}
	p.Part = problem.Part{Class: problem.General, Graph: &problem.Graph{Offset: []int32{0}, Start: []int32{0}, Labels: p}}
	return p
}

func (p *part) VarName(v int32) string    { return p.names[v] }
func (p *part) StateNames(int32) []string { return nil }

func (p *part) variable(name string, observed bool, values ...float64) int32 {
	v := int32(len(p.names))
	p.names, p.values = append(p.names, name), append(p.values, values...)
	p.Offset, p.States, p.Observed = append(p.Offset, int32(len(p.values))), append(p.States, 0), append(p.Observed, observed)
	if !observed {
		p.Vars = append(p.Vars, v)
	}
	return v
}

func (p *part) add(f factor.Factor, vars ...int32) {
	kind := slices.Index(p.Factors, f)
	if kind < 0 {
		kind, p.Factors = len(p.Factors), append(p.Factors, f)
	}
	p.Nodes, p.Kind, p.Edges = append(p.Nodes, int32(len(p.Nodes))), append(p.Kind, int32(kind)), append(p.Edges, vars...)
	p.Start = append(p.Start, int32(len(p.Edges)))
}

// latent adds a variable that is drawn from f.
func (p *part) latent(name string, f factor.Factor, given ...int32) int32 {
	v := p.variable(name, false, make([]float64, f.Ports()[0].Dim)...)
	p.add(f, append([]int32{v}, given...)...)
	return v
}

func (p *part) read(f factor.Factor, y float64, given ...int32) {
	p.add(f, append([]int32{p.variable("y", true, y)}, given...)...)
}

// scalar adds a variable with the terms, the first of which is its prior.
func (p *part) scalar(name string, terms ...term) int32 {
	x := p.latent(name, terms[0].f)
	for _, k := range terms[1:] {
		if len(k.f.Ports()) == 1 {
			p.add(k.f, x)
		} else {
			p.read(k.f, k.y, x)
		}
	}
	return x
}

func (p *part) solve(ctx context.Context, s problem.Settings) (problem.Solution, error) {
	s.Budget = 1 << 30
	solver, err := ep.Plan(&p.Part, &s)
	if err != nil {
		return nil, err
	}
	return solver.Solve(ctx, &problem.Inputs{Values: p.values, Factors: p.Factors, Settings: &s})
}

// tested returns the solution, which must have passed a test of the given kind.
func (p *part) tested(t *testing.T, how string) problem.Solution {
	t.Helper()
	sol, err := p.solve(t.Context(), problem.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	if got := sol.Summary().Tested; got == "" || !strings.Contains(got, how) {
		t.Fatalf("it was tested by %q, want %q", got, how)
	}
	return sol
}

// A density is a distribution on an even grid.
type density struct{ x, p []float64 }

func midpoints(low, high float64, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = low + (high-low)*(float64(i)+0.5)/float64(n)
	}
	return x
}

// densityOf returns exp(logF) on a grid, normalised, and the log of its integral.
func densityOf(low, high float64, logF func(x float64) float64) (density, float64) {
	const n = 4000
	d := density{midpoints(low, high, n), make([]float64, n)}
	for i, x := range d.x {
		d.p[i] = logF(x)
	}
	logSum := vec.LogSumExp(d.p)
	vec.ExpShift(d.p, d.p, logSum)
	return d, logSum + math.Log((high-low)/n)
}

func (d density) quantile(p float64) float64 {
	p *= vec.Sum(d.p)
	i := 0
	for ; p > d.p[i]; i++ {
		p -= d.p[i]
	}
	return d.x[i] + (d.x[1]-d.x[0])*(p/d.p[i]-0.5)
}

// matches checks element 0 of v against the truth, to a share of what is promised.
func matches(t *testing.T, sol problem.Solution, v int32, truth density, share float64) {
	t.Helper()
	mean, sd := stat.PopMeanStdDev(truth.x, truth.p)
	got, quantiler := make([]float64, 2), sol.(problem.Quantiler)
	sol.Marginal(got, v)
	if !(math.Abs(got[0]-mean) <= share*0.1*sd && math.Abs(math.Sqrt(got[1])-sd) <= share*0.1*sd) {
		t.Errorf("variable %d is %v ± %v, want %v ± %v", v, got[0], math.Sqrt(got[1]), mean, sd)
	}
	for _, p := range []float64{0.05, 0.95} {
		if got, want := quantiler.Quantile(v, 0, p), truth.quantile(p); !(math.Abs(got-want) <= share*0.2*sd) {
			t.Errorf("variable %d has quantile %v at %v, want %v", v, got, p, want)
		}
	}
}

func evidenceMatches(t *testing.T, sol problem.Solution, want, largestError float64) {
	t.Helper()
	if s := sol.Summary(); s.NoEvidence || !(math.Abs(s.LogZ-want) <= 0.01+3*s.LogZSE && s.LogZSE <= largestError) {
		t.Errorf("log Z is %v ± %v, want %v, with an error of at most %v", s.LogZ, s.LogZSE, want, largestError)
	}
}

func logNormal(x, mean, variance float64) float64 {
	return -((x-mean)*(x-mean)/variance + math.Log(2*math.Pi*variance)) / 2
}

func logPoisson(k, logRate float64) float64 {
	logFactorial, _ := math.Lgamma(k + 1)
	return k*logRate - math.Exp(logRate) - logFactorial
}

var poisson = factor.PoissonLog(in)

func TestASmallPartIsTestedByWeights(t *testing.T) {
	p := newPart()
	x := p.scalar("x", prior(0, 4), term{poisson, 9}, term{poisson, 14})
	truth, logZ := densityOf(0, 5, func(x float64) float64 { return logNormal(x, 0, 4) + logPoisson(9, x) + logPoisson(14, x) })
	sol := p.tested(t, "importance weights")
	matches(t, sol, x, truth, 1)
	evidenceMatches(t, sol, logZ, 0.03)

	asked, err := p.solve(t.Context(), problem.Settings{Asked: true})
	if err != nil || asked.Summary().Tested != "" || asked.Summary().LogZ != sol.Summary().LogZ {
		t.Errorf("asked for by name: %+v, %v", asked.Summary(), err)
	}
}

// countedWalk adds a walk x ← 0.9·x + N(0, 0.1) that is read through counts of 0 to 3.
func countedWalk(p *part, steps int) (x []int32, counts []float64) {
	step, rng := factor.Normal(expr.Mul(c(0.9), in), c(0.1)), vec.NewRand(1, 0)
	x = []int32{p.latent("x[0]", prior(0, 0.5).f)}
	for i := range steps {
		if i > 0 {
			x = append(x, p.latent(fmt.Sprintf("x[%d]", i), step, x[i-1]))
		}
		counts = append(counts, float64(rng.Uint64()%4))
		p.read(poisson, counts[i], x[i])
	}
	return x, counts
}

// smoothOnGrid is the forward–backward algorithm for countedWalk.
func smoothOnGrid(counts []float64) (marginals []density, logZ float64) {
	const n, low, high = 120, -3.0, 3.0
	x, width := midpoints(low, high, n), (high-low)/n
	var move [n][n]float64
	predicted, backward := make([]float64, n), slices.Repeat([]float64{1}, n)
	for i := range n {
		predicted[i] = width * math.Exp(logNormal(x[i], 0, 0.5))
		for j := range n {
			move[i][j] = width * math.Exp(logNormal(x[j], 0.9*x[i], 0.1))
		}
	}
	weigh := func(p []float64, count float64) (posterior []float64, mass float64) {
		for i := range n {
			posterior = append(posterior, p[i]*math.Exp(logPoisson(count, x[i])))
		}
		mass = vec.Sum(posterior)
		vec.Affine(posterior, 1/mass, posterior, 0)
		return posterior, mass
	}
	for _, count := range counts {
		filtered, mass := weigh(predicted, count)
		marginals, logZ = append(marginals, density{x, filtered}), logZ+math.Log(mass)
		clear(predicted)
		for i, p := range filtered {
			vec.AddScaled(predicted, predicted, p, move[i][:])
		}
	}
	for k, count := range slices.Backward(counts) {
		vec.Mul(marginals[k].p, marginals[k].p, backward)
		later, _ := weigh(backward, count)
		for i := range n {
			backward[i] = vec.Dot(move[i][:], later)
		}
	}
	return marginals, logZ
}

func TestALongChainIsTestedByChains(t *testing.T) {
	p := newPart()
	x, counts := countedWalk(p, 1500)
	truth, logZ := smoothOnGrid(counts)
	sol := p.tested(t, "chains")
	for i, v := range x {
		matches(t, sol, v, truth[i], 1)
	}
	evidenceMatches(t, sol, logZ, 1)
}

// A run of failed trials skews their common cause. Among thousands of variables a mild
// skew is corrected, and a bad one refused. Alone, the mild one is refused too.
func TestOneSkewedVariableAmongThousands(t *testing.T) {
	build := func(slope float64, failures, others int) *part {
		p, trial := newPart(), factor.Potential(expr.LogPhi(expr.Mul(c(-slope), in)))
		last := p.scalar("lone", append([]term{prior(0, 2.25)}, slices.Repeat([]term{{f: trial}}, failures)...)...)
		step := factor.Normal(expr.Mul(c(0.01), in), c(1))
		for range others {
			last = p.latent("other", step, last)
		}
		return p
	}
	const lone, failures = 0, 7
	truth, _ := densityOf(-9, 3, func(x float64) float64 { return logNormal(x, 0, 2.25) + failures*math.Log(distuv.UnitNormal.CDF(-x)) })
	sol := build(1, failures, 2500).tested(t, "")
	matches(t, sol, lone, truth, 1)
	asked, err := build(1, failures, 0).solve(t.Context(), problem.Settings{Asked: true})
	if err != nil {
		t.Fatal(err)
	}
	_, sd := stat.PopMeanStdDev(truth.x, truth.p)
	if plain, _ := belief.Quantile(asked.Belief(lone), 0, 0.05); math.Abs(plain-truth.quantile(0.05)) < 0.2*sd {
		t.Errorf("the Gaussian's 5%% point, %v, needed no correction", plain)
	}
	refused(t, build(1, failures, 0), problem.Settings{}, `"lone"`, "point is off")
	refused(t, build(3, 1, 2500), problem.Settings{}, `"lone"`, "point is off")
}

func refused(t *testing.T, p *part, s problem.Settings, texts ...string) {
	t.Helper()
	sol, err := p.solve(t.Context(), s)
	if sol != nil || !errors.Is(err, fault.ErrDegenerate) || errors.Is(err, fault.ErrNotConverged) || errors.Is(err, fault.ErrImproper) {
		t.Fatalf("want only ErrDegenerate, got %v", err)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("want %q in: %v", text, err)
		}
	}
}

// Each of these is answered when EP is asked for by name.
func TestWhatCannotBeVouchedForIsRefused(t *testing.T) {
	unit, product := prior(0, 1).f, expr.Mul(in, in2)
	for _, k := range []struct {
		name, text string
		build      func(p *part, rng *vec.Rand)
	}{
		{"a slope between latents, which sigma points get wrong", `"b"`, func(p *part, rng *vec.Rand) {
			b, link, noisy := p.latent("b", prior(0, 4).f), factor.Normal(product, c(0.25)), factor.Normal(in, c(1))
			for range 100 {
				u, truth := p.latent("u", unit), normal(rng)
				p.read(noisy, truth+normal(rng), u)
				p.read(noisy, truth+1.1*normal(rng), p.latent("v", link, b, u))
			}
		}},
		{"a mirror image that no site sees", "another mode", func(p *part, _ *vec.Rand) {
			square := term{factor.Normal(expr.Mul(in, in), c(1)), 4}
			p.scalar("x", append([]term{prior(1, 9)}, slices.Repeat([]term{square}, 30)...)...)
		}},
		{"a wall between two variables", "is zero on", func(p *part, _ *vec.Rand) {
			p.add(factor.Between(expr.Sub(in, in2), c(0), nil), p.latent("a", unit), p.latent("b", unit))
		}},
		{"a scale that can be negative", "not a number", func(p *part, _ *vec.Rand) {
			p.scalar("sd", prior(1, 1), term{factor.NormalSD(c(0), in), 1})
		}},
		{"a function with no noise", "no density", func(p *part, _ *vec.Rand) {
			p.read(factor.Normal(in, c(1)), 1, p.latent("z", factor.Function(expr.Exp(in)), p.latent("x", prior(0, 0.01).f)))
		}},
	} {
		t.Run(k.name, func(t *testing.T) {
			p := newPart()
			k.build(p, vec.NewRand(1, 0))
			if _, err := p.solve(t.Context(), problem.Settings{Asked: true}); err != nil {
				t.Fatal(err)
			}
			refused(t, p, problem.Settings{AcceptMisfit: true}, k.text)
		})
	}
}

func TestNoFixedPointIsRefused(t *testing.T) {
	p := newPart()
	p.scalar("x", prior(0, 100), term{poisson, 90}, term{poisson, 110})
	refused(t, p, problem.Settings{MaxIterations: 1}, `"x"`)
	p.tested(t, "")
}

// A weak bend passes, and its evidence counts the linearisation's constant.
func TestATransitionIsTestedByItsDensity(t *testing.T) {
	p := newPart()
	x := p.latent("x", prior(0.5, 0.04).f)
	p.read(factor.Normal(in, c(0.05)), 0.7, p.latent("z", factor.Normal(expr.Sin(in), c(0.01)), x))
	truth, logZ := densityOf(-1, 2, func(x float64) float64 { return logNormal(x, 0.5, 0.04) + logNormal(0.7, math.Sin(x), 0.06) })
	sol := p.tested(t, "")
	matches(t, sol, x, truth, 1)
	evidenceMatches(t, sol, logZ, 0.03)
}

func TestTheTestIsRepeatableAndStops(t *testing.T) {
	p := newPart()
	countedWalk(p, 100)
	summary := func(procs int, seed uint64) problem.Summary {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
		sol, err := p.solve(t.Context(), problem.Settings{Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		return sol.Summary()
	}
	if one, four, other := summary(1, 7), summary(4, 7), summary(4, 8); one.LogZSE != four.LogZSE || one.LogZSE == other.LogZSE {
		t.Errorf("errors of log Z: %v on one core, %v on four, %v from another seed", one.LogZSE, four.LogZSE, other.LogZSE)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := p.solve(ctx, problem.Settings{Progress: func(stage string, _, _ int) {
		if strings.HasPrefix(stage, "testing") {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
