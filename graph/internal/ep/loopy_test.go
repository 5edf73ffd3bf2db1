package ep_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/schedule"
	"github.com/loupe/loupe/vec"
)

func backwards(net schedule.Network) func() {
	return func() {
		for i := net.Len() - 1; i >= 0; i-- {
			net.Send(i)
		}
	}
}

var schedules = []schedule.Loopy{nil, schedule.Flooding, schedule.Sequential, schedule.Residual, backwards}

// grid has flat priors, and a reading at every seventh cell.
func grid(side, dim int) (*graph.Graph, []graph.Var) {
	g, rng := graph.New(), vec.NewRand(1, 0)
	x, tie := g.Reals("x", side*side, dim), factor.Normal(expr.Arg(0, dim), c(0.5))
	for i, v := range x {
		if i%side > 0 {
			g.Add(tie, v, x[i-1])
		}
		if i >= side {
			g.Add(tie, v, x[i-side])
		}
		if y := make([]float64, dim); i%7 == 3 {
			rng.Normal(y)
			g.Add(factor.Observation(1, y...), v)
		}
	}
	return g, x
}

func TestOnLoopsMeansAreExactAndVariancesTooSmall(t *testing.T) {
	for dim := 1; dim <= 2; dim++ {
		g, x := grid(12/dim, dim)
		want := infer(t, g, graph.Exact)
		for k, order := range schedules {
			got := infer(t, g, graph.Loopy, graph.Schedule(order))
			for _, v := range x {
				a, _ := got.Marginal(nil, v)
				b, _ := want.Marginal(nil, v)
				if math.Abs(a[0]-b[0]) > 1e-5 || a[dim] > b[dim] {
					t.Fatalf("schedule %d: %v has %v, and exactly %v", k, v, a, b)
				}
			}
			if d := got.Diagnostics(); d.Exact || len(d.Warnings) != 1 {
				t.Errorf("schedule %d: %+v", k, d)
			}
		}
	}
}

func TestOnATreeLoopyIsExact(t *testing.T) {
	g := graph.New()
	a, b, sum, twice := g.Real("a", 1), g.Real("b", 1), g.Real("sum", 1), g.Real("twice", 1)
	g.Add(prior(1, 2).f, a) // and b is flat
	g.Add(factor.Function(expr.Add(in, in2)), sum, a, b)
	g.Add(factor.Normal(expr.Add(in, in2), c(1)), twice, sum, sum)
	read(g, factor.Normal(in, c(0.5)), 3, twice)
	want := infer(t, g, graph.Exact)
	for _, order := range schedules {
		got := infer(t, g, graph.Loopy, graph.Schedule(order))
		nearLogZ(t, got, want.LogEvidence(), 1e-9)
		for _, v := range []graph.Var{a, b, sum, twice} {
			sameMarginal(t, got, v, want, v, 1e-9)
		}
	}
}

func TestLoopyRefusesByName(t *testing.T) {
	g, _ := scalarGraph([]term{prior(2, 0), {factor.Normal(in, c(1)), 1}})
	if _, err := g.Infer(t.Context(), graph.Using(graph.Loopy)); !errors.Is(err, graph.ErrUnsupported) || !strings.Contains(err.Error(), `"x"`) {
		t.Errorf("no noise: %v", err)
	}
	g = graph.New()
	g.Add(factor.Normal(in, c(1)), g.Real("a", 1), g.Real("b", 1))
	if _, err := g.Infer(t.Context(), graph.Using(graph.Loopy)); !errors.Is(err, graph.ErrImproper) || !strings.Contains(err.Error(), `"a"`) {
		t.Errorf("no scale: %v", err)
	}
}

func TestWatchSeesMessagesInInformationForm(t *testing.T) {
	g, x := scalarGraph([]term{prior(2, 3)})
	y := g.Real("y", 1)
	g.Add(factor.Normal(in, c(1)), y, x)
	var last []float64
	infer(t, g, graph.Loopy, graph.Watch(func(_, from int, to graph.Var, message []float64) {
		if from == 1 && to == y {
			last = slices.Clone(message)
		}
	}))
	if len(last) != 2 || math.Abs(last[0]-0.5)+math.Abs(last[1]-0.25) > 1e-12 {
		t.Errorf("the message to y is %v, want N(2, 4)", last)
	}
}

// league has random matches, each won by the side with the greater noisy skill.
func league(teams, matches int, explicit bool) (*graph.Graph, []graph.Var) {
	g, rng := graph.New(), vec.NewRand(1, 0)
	skill, truth := g.Reals("skill", teams, 1), make([]float64, teams)
	rng.Normal(truth)
	for _, v := range skill {
		g.Add(prior(0, 1).f, v)
	}
	lead, positive, probit := factor.Normal(expr.Sub(in, in2), c(1)), factor.Between(in, c(0), nil), factor.BernoulliProbit(expr.Sub(in, in2))
	for range matches {
		a := int(rng.Uint64() % uint64(teams))
		b := (a + 1 + int(rng.Uint64()%uint64(teams-1))) % teams
		if truth[a]-truth[b]+normal(rng) < 0 {
			a, b = b, a
		}
		if explicit {
			edge := g.Real(fresh(), 1)
			g.Add(lead, edge, skill[a], skill[b])
			g.Add(positive, edge)
		} else {
			read(g, probit, 1, skill[a], skill[b])
		}
	}
	return g, skill
}

func TestALeagueIsTheSameEitherWayAndByEitherMethod(t *testing.T) {
	g, skill := league(40, 300, true)
	short, same := league(40, 300, false)
	joint, probit := infer(t, g, graph.EP), infer(t, short, graph.EP)
	nearLogZ(t, probit, joint.LogEvidence(), 1e-5)
	for i, v := range skill {
		sameMarginal(t, probit, same[i], joint, v, 1e-4)
	}
	for _, order := range schedules {
		explicit, direct := infer(t, g, graph.Loopy, graph.Schedule(order)), infer(t, short, graph.Loopy, graph.Schedule(order))
		for i, v := range skill {
			sameMarginal(t, explicit, v, joint, v, 0.06)
			sameMarginal(t, direct, same[i], joint, v, 0.06)
		}
	}
}

func TestTheBitsDoNotDependOnTheCores(t *testing.T) {
	g, _ := league(40, 300, true)
	for _, method := range both {
		many := infer(t, g, method, graph.Schedule(schedule.Flooding))
		cores := runtime.GOMAXPROCS(1)
		one := infer(t, g, method, graph.Schedule(schedule.Flooding))
		runtime.GOMAXPROCS(cores)
		nearLogZ(t, one, many.LogEvidence(), 0)
	}
}
