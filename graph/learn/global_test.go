package learn_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/learn"
)

// clusters returns an even mixture of normals, on five readings around each centre.
func clusters(means, sds []expr.Expr, centres ...float64) *graph.Plan {
	k, g := len(means), graph.New()
	z := expr.Choice(0, k)
	choose := factor.Categorical(expr.Vector(slices.Repeat([]float64{1 / float64(k)}, k)...))
	emit := factor.NormalSD(expr.Select(z, means...), expr.Select(z, sds...))
	labels := g.Discretes("z", 5*len(centres), k)
	for i, y := range g.Reals("y", len(labels), 1) {
		g.Add(choose, labels[i])
		g.Add(emit, y, labels[i])
		g.Observe(y, centres[i/5]+float64(i%5-2)/2)
	}
	return must(g.Compile())
}

func TestAPoorLocalMaximumIsLeft(t *testing.T) {
	for _, origin := range []float64{0, 1e6} {
		// From here two components share the first cluster, and the third spans the others.
		means := []expr.Expr{expr.NewParam("a", origin-0.5), expr.NewParam("b", origin+0.5), expr.NewParam("c", origin+20)}
		fit := must(learn.Fit(t.Context(), clusters(means, []expr.Expr{c(1), c(1), c(1)}, origin, origin+20, origin+30)))
		got, _ := expr.Value(expr.Stack(means...), fit.Values)
		slices.Sort(got)
		for i, want := range []float64{0, 20, 30} {
			wantNear(t, "a mean", got[i]-origin, want, 1e-3)
		}
	}
}

func TestRestartsKeepTheLabelsAndAvoidSpikes(t *testing.T) {
	high, low := expr.NewParam("high", 8), expr.NewParam("low", 1)
	s := expr.PositiveParam("s", 1)
	fit := must(learn.Fit(t.Context(), clusters([]expr.Expr{high, low}, []expr.Expr{s, expr.PositiveParam("t", 1)}, 0, 10)))
	wantNear(t, "the high mean", fit.Values[high], 10, 1e-3)
	wantNear(t, "its deviation", fit.Values[s], math.Sqrt(0.5), 1e-3)
	if fit.Starts < 2 {
		t.Errorf("%d starts", fit.Starts)
	}
}

func TestOneStartServesWithoutLabelsOrSaddles(t *testing.T) {
	plan, _, _ := nile(1000, 1000)
	if fit := must(learn.Fit(t.Context(), plan)); fit.Starts != 1 {
		t.Errorf("%d starts", fit.Starts)
	}
}

// logistic returns a regression on rows of covariates, each followed by its outcome.
func logistic(coefficients []expr.Expr, rows ...[]float64) *graph.Plan {
	g, n := graph.New(), len(coefficients)
	for i, y := range g.Discretes("y", len(rows), 2) {
		g.Add(factor.BernoulliLogit(expr.Dot(expr.Vector(rows[i][:n]...), expr.Stack(coefficients...))), y)
		g.Observe(y, rows[i][n])
	}
	return must(g.Compile())
}

func TestNoMaximum(t *testing.T) {
	a, b := expr.NewParam("a", 0), expr.NewParam("b", 0)
	line := []expr.Expr{a, b}
	signs := [][]float64{{-2, 0}, {-1, 0}, {1, 1}, {2, 1}}
	for name, plan := range map[string]*graph.Plan{
		"separable":            logistic([]expr.Expr{b}, signs...),
		"from far out":         logistic([]expr.Expr{expr.NewParam("b", 60)}, signs...),
		"a positive slope":     logistic([]expr.Expr{expr.PositiveParam("b", 1)}, signs...),
		"with an intercept":    logistic(line, []float64{1, 100, 0}, []float64{1, 110, 0}, []float64{1, 120, 1}, []float64{1, 150, 1}),
		"one group succeeds":   logistic(line, []float64{1, 0, 0}, []float64{1, 0, 1}, []float64{1, 0, 1}, []float64{1, 1, 1}),
		"the base group fails": logistic(line, []float64{1, 0, 0}, []float64{1, 1, 0}, []float64{1, 1, 1}, []float64{1, 1, 1}),
		"a tie on the border":  logistic(line, []float64{1, 1, 0}, []float64{1, 3, 0}, []float64{1, 3, 1}, []float64{1, 4, 1}),
		"no counts":            independent(factor.PoissonLog(b), 0, 0, 0),
	} {
		fit, err := learn.Fit(t.Context(), plan)
		if !errors.Is(err, graph.ErrNotConverged) || !strings.Contains(err.Error(), "no maximum") || !strings.Contains(err.Error(), `"b"`) {
			t.Errorf("%s: at %v the error is %v", name, fit.Values, err)
		}
	}
}

func TestNearSeparationHasAMaximum(t *testing.T) {
	b := expr.NewParam("b", 0)
	rows := append(slices.Repeat([][]float64{{1e-3, 1}}, 99), []float64{1e-3, 0})
	wantNear(t, "the slope", must(learn.Fit(t.Context(), logistic([]expr.Expr{b}, rows...))).Values[b], 1e3*math.Log(99), 1)
}

// No reading is likelier under the second component, so its share goes to 0.
func TestBeliefsHaveALimit(t *testing.T) {
	logit, g := expr.NewParam("logit", 0), graph.New()
	z, y := g.Discrete("z", 2), g.Real("y", 1)
	g.Add(factor.BernoulliLogit(logit), z)
	g.Add(factor.Normal(expr.Choice(0, 2), c(1)), y, z)
	g.Observe(y, -1)
	fit := must(learn.Fit(t.Context(), must(g.Compile())))
	wantNear(t, "the evidence", fit.Result.LogEvidence(), -0.5-math.Log(2*math.Pi)/2, 1e-5)
	if len(fit.Warnings) != 1 || !strings.Contains(fit.Warnings[0], "no maximum") || !math.IsInf(fit.StdErr[logit], 1) {
		t.Errorf("the error is %v, and the warnings are %q", fit.StdErr[logit], fit.Warnings)
	}
}
