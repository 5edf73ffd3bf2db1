package ep_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/vec"
)

func draws(t *testing.T, sol problem.Solution, dim int, vars ...int32) [][]float64 {
	t.Helper()
	x := belief.NewBlock(dim, 20_000)
	if err := sol.Draw(x, vars, vec.NewRand(1, 0)); err != nil {
		t.Fatal(err)
	}
	return x
}

// drawnFrom checks that the draws lie between the bounds, and have the truth's quantiles to within a tolerance in its deviations.
func drawnFrom(t *testing.T, x []float64, low, high float64, truth density, tolerance float64) {
	t.Helper()
	x = slices.Sorted(slices.Values(x))
	if !(x[0] >= low && x[len(x)-1] <= high) {
		t.Errorf("draws run from %v to %v, outside [%v, %v]", x[0], x[len(x)-1], low, high)
	}
	_, sd := stat.PopMeanStdDev(truth.x, truth.p)
	for _, p := range []float64{0.05, 0.5, 0.95} {
		if got, want := stat.Quantile(p, stat.Empirical, x, nil), truth.quantile(p); math.Abs(got-want) > tolerance*sd {
			t.Errorf("draws have quantile %v at %v, want %v", got, p, want)
		}
	}
}

func TestAWalledVariableIsATruncatedNormal(t *testing.T) {
	above, below := term{f: factor.Between(in, c(0), nil)}, term{f: factor.Between(in, nil, c(1.5))}
	for name, k := range map[string]struct {
		mean, low, high float64
		walls           []term
	}{
		"half":           {0, 0, 7, []term{above}},
		"far tail":       {-40, 0, 0.5, []term{above}},
		"far lower tail": {50, 1, 1.5, []term{below}},
		"two walls":      {0.3, 0, 1.5, []term{above, below}},
		"a multiple":     {0, -7, -0.5, []term{{f: factor.Between(expr.Mul(c(-2), in), c(1), nil)}}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPart()
			x := p.scalar("x", append([]term{prior(k.mean, 1)}, k.walls...)...)
			truth, logZ := densityOf(k.low, k.high, func(x float64) float64 { return logNormal(x, k.mean, 1) })
			sol := p.tested(t, "")
			matches(t, sol, x, truth, 0.01)
			evidenceMatches(t, sol, logZ, 0.1)
			drawnFrom(t, draws(t, sol, 1, x)[0], k.low, k.high, truth, 0.06)
			if got, err := belief.Quantile(sol.Belief(x), 0, 0.05); err != nil || got != sol.(problem.Quantiler).Quantile(x, 0, 0.05) {
				t.Errorf("its belief has the 5%% point %v; %v", got, err)
			}
		})
	}
}

// Each element of edge is skill plus unit noise. The first is a win, and the second a draw.
func TestLeavesAreDrawnGivenTheirParent(t *testing.T) {
	p := newPart()
	skill := p.latent("skill", prior(0, 0.5).f)
	edge := p.latent("edge", factor.Normal(expr.Stack(in, in), c(1)), skill)
	p.add(factor.Between(expr.Arg(0, 2), expr.Vector(0.5, -0.5), expr.Vector(99, 0.5)), edge)
	sol := p.tested(t, "")

	unit := distuv.UnitNormal
	logDraw := func(s float64) float64 { return logNormal(s, 0, 0.5) + math.Log(unit.CDF(0.5-s)-unit.CDF(-0.5-s)) }
	skills, logZ := densityOf(-4, 4, func(s float64) float64 { return logDraw(s) + math.Log(unit.Survival(0.5-s)) })
	matches(t, sol, skill, skills, 0.2)
	evidenceMatches(t, sol, logZ, 0.02)

	nodes := midpoints(-4, 4, 80)
	var crossMoment, mass float64
	wins, _ := densityOf(0.5, 7, func(e float64) float64 {
		sum := 0.0
		for _, s := range nodes {
			w := math.Exp(logDraw(s) + logNormal(e, s, 1))
			sum, mass, crossMoment = sum+w, mass+w, crossMoment+w*s*e
		}
		return math.Log(sum)
	})
	x := draws(t, sol, 3, edge, skill)
	drawnFrom(t, x[0], 0.5, 99, wins, 0.06)
	drawnFrom(t, draws(t, sol, 2, edge)[0], 0.5, 99, wins, 0.06)
	if low, high := vec.MinMax(x[1]); low < -0.5 || high > 0.5 {
		t.Errorf("a drawn match has margins from %v to %v", low, high)
	}
	if got, want := vec.Dot(x[0], x[2])/float64(len(x[0])), crossMoment/mass; math.Abs(got-want) > 0.02 {
		t.Errorf("E[skill·edge] is %v, want %v", got, want)
	}
	if got, want := sol.(problem.Quantiler).Quantile(edge, 0, 0.05), wins.quantile(0.05); math.Abs(got-want) > 0.005 {
		t.Errorf("a win's 5%% point is %v, want %v", got, want)
	}
	if got, err := belief.Quantile(sol.Belief(edge), 0, 0); err != nil || got < 0.5 {
		t.Errorf("its belief reaches down to %v; %v", got, err)
	}
}

// The wall is under three deviations away, so the Gaussian passes, and would cross it now and then.
func TestAWallThatIsSeldomMetStillHolds(t *testing.T) {
	p := newPart()
	x := p.scalar("x", prior(3, 1), term{f: factor.Between(in, c(0), nil)}, term{factor.StudentT(c(4), in, c(5)), 2})
	truth, _ := densityOf(0, 9, func(x float64) float64 {
		return logNormal(x, 3, 1) + distuv.StudentsT{Mu: x, Sigma: 5, Nu: 4}.LogProb(2)
	})
	sol := p.tested(t, "")
	matches(t, sol, x, truth, 1)
	drawnFrom(t, draws(t, sol, 1, x)[0], 0, 99, truth, 0.1)
	if got := sol.(problem.Quantiler).Quantile(x, 0, 1e-6); got < 0 {
		t.Errorf("a quantile is %v", got)
	}
}
