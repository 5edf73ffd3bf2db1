package particle_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
)

func wave(t int) float64 { return math.Sin(float64(t) / 3) }

func damped(keep, variance float64) factor.Factor {
	return factor.Normal(expr.Mul(number(keep), first), number(variance))
}

// chainOf links the variables by step, and reads each.
func chainOf(g *graph.Graph, read reader, prior, step factor.Factor, steps int) []graph.Var {
	x := g.Reals("x", steps, 1)
	g.Add(prior, x[0])
	for t := range x {
		if g.Add(read(wave(t), 0.5), x[t]); t > 0 {
			g.Add(step, x[t], x[t-1])
		}
	}
	return x
}

func autoregression(read reader, steps int) (*graph.Graph, []graph.Var) {
	g := graph.New()
	return g, chainOf(g, read, standard(), damped(0.9, 0.2), steps)
}

// Each shape of chain is built twice: with hidden readings for particles, and with
// open ones for the exact method.
var shapes = map[string]func(*graph.Graph, reader) []graph.Var{
	"flat start": func(g *graph.Graph, read reader) []graph.Var {
		return chainOf(g, read, factor.Prior(belief.NewFlat(1)), damped(1, 0.2), 60)
	},
	"vague start": func(g *graph.Graph, read reader) []graph.Var {
		return chainOf(g, read, factor.Prior(belief.MeanVar(0, 1e9)), damped(1, 0.2), 60)
	},
	"second order": func(g *graph.Graph, read reader) []graph.Var {
		x := g.Reals("x", 80, 1)
		step := factor.Normal(expr.Sub(expr.Mul(number(1.2), first), expr.Mul(number(0.5), second)), number(0.2))
		for t := range x {
			if g.Add(read(wave(t), 0.5), x[t]); t < 2 {
				g.Add(standard(), x[t])
			} else {
				g.Add(step, x[t], x[t-1], x[t-2])
			}
		}
		return x
	},
	"two variables a step, made apart": func(g *graph.Graph, read reader) []graph.Var {
		x, slope := g.Reals("x", 60, 1), g.Reals("slope", 60, 1)
		g.Add(standard(), x[0])
		g.Add(standard(), slope[0])
		for t := range x {
			if g.Add(read(wave(t), 0.5), x[t]); t > 0 {
				g.Add(factor.Normal(expr.Add(first, second), number(0.2)), x[t], x[t-1], slope[t-1])
				g.Add(damped(0.7, 0.1), slope[t], slope[t-1])
			}
		}
		return append(x, slope...)
	},
	"a function within each step": func(g *graph.Graph, read reader) []graph.Var {
		x, pull := g.Reals("x", 60, 1), g.Reals("pull", 59, 1)
		g.Add(standard(), x[0])
		for t := range x {
			if g.Add(read(wave(t), 0.5), x[t]); t > 0 {
				g.Add(damped(0.8, 0), pull[t-1], x[t-1])
				g.Add(damped(1, 0.2), x[t], pull[t-1])
			}
		}
		return append(x, pull...)
	},
	"steps with no density": func(g *graph.Graph, read reader) []graph.Var {
		x, kick := g.Reals("x", 40, 1), g.Reals("kick", 39, 1)
		g.Add(standard(), x[0])
		for t := range x {
			if g.Add(read(wave(t), 2), x[t]); t > 0 {
				g.Add(factor.Normal(number(0), number(0.1)), kick[t-1])
				g.Add(factor.Function(expr.Add(first, second)), x[t], x[t-1], kick[t-1])
			}
		}
		return x
	},
}

func TestChainsMatchTheExactMethod(t *testing.T) {
	for name, build := range shapes {
		t.Run(name, func(t *testing.T) {
			g, twin := graph.New(), graph.New()
			x := build(g, hidden)
			build(twin, open)
			if plan, err := g.Compile(graph.Using(graph.Particles)); err != nil || !strings.Contains(plan.Explain(), "smoother") {
				t.Fatalf("the plan is not a chain (error %v)", err)
			}
			checkAgainst(t, infer(t, g, graph.Using(graph.Particles)), []graph.Var{x[0], x[1], x[len(x)/3], x[len(x)-1]}, twin)
		})
	}
}

// A long chain does not fit on one tape, and its start is many turns from its end.
func TestLongChain(t *testing.T) {
	g, x := autoregression(hidden, 2500)
	twin, same := autoregression(open, 2500)
	res := infer(t, g, graph.Budget(600<<20)) // fewer paths than particles, so stretches are run again
	exact := infer(t, twin)
	for _, at := range []int{0, 1023, 1024, 2047, 2048, 2499} {
		mean, variance, _ := exact.MeanVar(same[at])
		checkMoments(t, res, x[at], mean, variance)
	}
	if ess := res.Belief(x[0]).(*belief.Sample).Diagnostics().ESS; ess < 500 {
		t.Errorf("the first state rests on %.0f particles", ess)
	}
	joint, err := res.Joint(x[1023], x[1024], x[1026])
	if err != nil {
		t.Fatal(err)
	}
	want, _ := exact.Joint(same[1023], same[1024], same[1026])
	checkCovariance(t, joint, want)
	if alone := infer(t, g, graph.EvidenceOnly()).LogEvidence(); math.Abs(alone-res.LogEvidence()) > 1e-9 {
		t.Errorf("the filter alone gives %v, but with the smoother %v", alone, res.LogEvidence())
	}
}

func TestDiscreteChain(t *testing.T) {
	g := graph.New()
	z := g.Discretes("z", 80, 2)
	step := factor.Categorical(expr.Vector(0.9, 0.1, 0.2, 0.8), 2)
	for i := range z {
		if g.Add(factor.Table([]float64{1.5 + wave(i), 1}, 2), z[i]); i > 0 {
			g.Add(step, z[i], z[i-1])
		}
	}
	checkAgainst(t, infer(t, g, graph.Using(graph.Particles)), []graph.Var{z[0], z[14], z[79]}, g)
}

// A discrete regime sets the mean of a real state. The state forgets its past, so
// summing it out leaves a discrete chain for the exact method.
func TestRegimesAndStatesInOneStep(t *testing.T) {
	g, twin := graph.New(), graph.New()
	z, same := g.Discretes("z", 60, 2), twin.Discretes("z", 60, 2)
	step := factor.Categorical(expr.Vector(0.9, 0.1, 0.2, 0.8), 2)
	for i, x := range g.Reals("x", len(z), 1) {
		g.Add(factor.Normal(expr.Select(expr.Choice(0, 2), number(-1), number(1)), number(1)), x, z[i])
		g.Add(hidden(wave(i), 1), x)
		twin.Add(factor.Table([]float64{math.Exp(logNormal(wave(i), -1, 2)), math.Exp(logNormal(wave(i), 1, 2))}, 2), same[i])
		if i > 0 {
			g.Add(step, z[i], z[i-1])
			twin.Add(step, same[i], same[i-1])
		}
	}
	checkAgainst(t, infer(t, g), []graph.Var{z[0], z[14], z[59]}, twin)
}

func TestOutlierCollapsesAChain(t *testing.T) {
	g, x := autoregression(hidden, 50)
	g.Add(factor.Custom(func(x []float64) float64 { return logNormal(x[0], 30, 0.01) }, factor.Real("x", 1)), x[25])
	refuses(t, g, graph.ErrDegenerate, `custom("x[25]")`, "more particles")

	// By default, chains take over.
	twin, _ := autoregression(open, 50)
	same, _ := twin.Lookup("x[25]")
	twin.Add(open(30, 0.01), same)
	checkAgainst(t, infer(t, g), []graph.Var{x[0], x[24], x[25]}, twin)
}

func TestDefaultAnswersACollapseWithMoreParticles(t *testing.T) {
	g, x := autoregression(hidden, 34)
	g.Add(hidden(0, 1e-8), x[20])
	res, err := g.Infer(t.Context(), graph.EvidenceOnly())
	if err != nil {
		t.Fatal(err)
	}
	twin, same := autoregression(open, 34)
	twin.Add(open(0, 1e-8), same[20])
	checkEvidence(t, res, infer(t, twin).LogEvidence())
}

func TestSharedParameterIsNotAChain(t *testing.T) {
	g := graph.New()
	keep, x := g.Real("keep", 1), g.Reals("x", 300, 1)
	g.Add(factor.Uniform(number(0), number(1)), keep)
	g.Add(standard(), x[0])
	for t := 1; t < len(x); t++ {
		g.Add(factor.Normal(expr.Mul(first, second), number(1)), x[t], x[t-1], keep)
		g.Add(hidden(wave(t), 1), x[t])
	}
	refuses(t, g, graph.ErrUnsupported, `"keep"`, "not a chain")
}

func TestBudget(t *testing.T) {
	chain, _ := autoregression(hidden, 500)
	small, _ := scalar(standard(), hidden(0, 1))
	for _, g := range []*graph.Graph{chain, small} {
		if _, err := g.Infer(t.Context(), graph.NumParticles(1<<20), graph.Budget(100<<20)); !errors.Is(err, graph.ErrTooLarge) {
			t.Errorf("got %v, want too large", err)
		}
	}
}

func TestSameBitsOnAnyNumberOfCores(t *testing.T) {
	chain, x := autoregression(hidden, 40)
	tempered, y := scalar(standard(), hidden(3, 1e-3))
	for g, v := range map[*graph.Graph]graph.Var{chain: x[0], tempered: y} {
		run := func(cores int) []float64 {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			res := infer(t, g, graph.NumParticles(5000))
			return append(slices.Clone(res.Belief(v).(*belief.Sample).Points()[0]), res.LogEvidence())
		}
		if !slices.Equal(run(1), run(3)) {
			t.Errorf("%s differs between one core and three", v.Name())
		}
	}
}
