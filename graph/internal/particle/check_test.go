package particle_test

import (
	"errors"
	"math"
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

var first, second = expr.Arg(0, 1), expr.Arg(1, 1)

func logNormal(x, mean, variance float64) float64 {
	return distuv.Normal{Mu: mean, Sigma: math.Sqrt(variance)}.LogProb(x)
}

// hidden is the likelihood N(x; mean, variance), in a form that no method can see through.
func hidden(mean, variance float64) factor.Factor {
	return blackBox{factor.Observation(variance, mean).(factor.Density)}
}

type blackBox struct{ factor.Density }

// scalar returns a graph of one variable with the given factors.
func scalar(factors ...factor.Factor) (*graph.Graph, graph.Var) {
	g := graph.New()
	x := g.Real("x", 1)
	for _, f := range factors {
		g.Add(f, x)
	}
	return g, x
}

func infer(t *testing.T, g *graph.Graph, opts ...graph.Option) *graph.Result {
	t.Helper()
	res, err := g.Infer(t.Context(), append([]graph.Option{graph.NumParticles(4096)}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	return res
}

// refuses checks that inference fails with the given kind of error, and says the given things.
func refuses(t *testing.T, g *graph.Graph, kind error, says ...string) {
	t.Helper()
	_, err := g.Infer(t.Context(), graph.NumParticles(2048), graph.Using(graph.Particles))
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
	for _, want := range says {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("error %q does not say %q", err, want)
		}
	}
}

// checkEvidence wants the log evidence within four of its reported errors, and those small.
func checkEvidence(t *testing.T, res *graph.Result, want float64) {
	t.Helper()
	got, se := res.LogEvidence(), res.Diagnostics().LogEvidenceSE
	if !(math.Abs(got-want) <= 4*se+1e-6) || se > 0.4 {
		t.Errorf("log evidence %.5f ± %.5f, want %.5f", got, se, want)
	}
}

// checkMoments wants v's first mean within four of its reported errors, and its
// variance within a fifth, both from its belief and from its marginal.
func checkMoments(t *testing.T, res *graph.Result, v graph.Var, mean, variance float64) {
	t.Helper()
	sample := res.Belief(v).(*belief.Sample)
	m, cov, err := sample.Moments()
	if err != nil {
		t.Fatal(err)
	}
	marginal, err := res.Marginal(nil, v)
	if err != nil {
		t.Fatal(err)
	}
	se := sample.MeanSE()[0]
	for _, got := range [][2]float64{{m[0], cov.At(0, 0)}, {marginal[0], marginal[v.Dim()]}} {
		if !(math.Abs(got[0]-mean) <= 4*se+1e-12) || se > 0.15*math.Sqrt(variance) || !(math.Abs(got[1]-variance) <= variance/5) {
			t.Errorf("%s: mean %.6g ± %.2g and variance %.6g, want %.6g and %.6g", v.Name(), got[0], se, got[1], mean, variance)
		}
	}
}

// checkAgainst compares a result with the exact one of a twin graph.
func checkAgainst(t *testing.T, res *graph.Result, vars []graph.Var, twin *graph.Graph) {
	t.Helper()
	exact := infer(t, twin, graph.Using(graph.Exact))
	checkEvidence(t, res, exact.LogEvidence())
	for _, v := range vars {
		same, _ := twin.Lookup(v.Name())
		want, err := exact.Marginal(nil, same)
		if err != nil {
			t.Fatal(err)
		}
		if v.NumStates() == 0 {
			checkMoments(t, res, v, want[0], want[v.Dim()])
			continue
		}
		for k, p := range res.Belief(v).(*belief.Categorical).Probs() {
			if math.Abs(p-want[k]) > 0.06 {
				t.Errorf("%s: state %d has probability %.3f, want %.3f", v.Name(), k, p, want[k])
			}
		}
	}
}

// opaque returns n draws of N(mean, variance) that do not know where they came from.
func opaque(t *testing.T, n int, mean, variance float64) *belief.Sample {
	t.Helper()
	x := make([]float64, n)
	vec.NewRand(7, 0).Normal(x)
	vec.Affine(x, math.Sqrt(variance), x, mean)
	s, err := belief.NewSample([][]float64{x}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}
