package particle_test

import (
	"math"
	"strings"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

// A reader makes a Gaussian likelihood, in the open or hidden.
type reader func(mean, variance float64) factor.Factor

func open(mean, variance float64) factor.Factor { return factor.Observation(variance, mean) }

// walk returns a random walk of 300 steps with no prior, with a reading at each
// given step.
func walk(read reader, at ...int) (*graph.Graph, []graph.Var) {
	g := graph.New()
	x := g.Reals("x", 300, 1)
	for t := 1; t < len(x); t++ {
		g.Add(factor.Normal(first, number(0.1)), x[t], x[t-1])
	}
	for _, t := range at {
		g.Add(read(float64(t)/50, 0.01), x[t])
	}
	return g, x
}

func TestCavity(t *testing.T) {
	for _, c := range []struct {
		name  string
		prior bool
		sites []int
	}{
		{"one site", true, []int{100}},
		{"three sites", true, []int{10, 11, 250}},
		{"flat cavity", false, []int{40, 200}},
	} {
		t.Run(c.name, func(t *testing.T) {
			build := func(read reader) (*graph.Graph, []graph.Var) {
				g, x := walk(read, c.sites...)
				if c.prior {
					g.Add(standard(), x[0])
					g.Add(open(1, 1), x[150])
				}
				return g, x
			}
			g, x := build(hidden)
			twin, same := build(open)
			if plan, err := g.Compile(graph.Using(graph.Particles)); err != nil || !strings.Contains(plan.Explain(), "cavity") {
				t.Fatalf("the plan does not use a cavity (error %v)", err)
			}
			res := infer(t, g, graph.Using(graph.Particles))
			checkAgainst(t, res, []graph.Var{x[0], x[c.sites[0]], x[120], x[299]}, twin)

			exact, err := infer(t, twin).Joint(same[120], same[c.sites[0]], same[125])
			if err != nil {
				t.Fatal(err)
			}
			joint, err := res.Joint(x[120], x[c.sites[0]], x[125])
			if err != nil {
				t.Fatal(err)
			}
			draws, err := res.Draw(4000, vec.NewRand(1, 0), x[120], x[c.sites[0]], x[125])
			if err != nil {
				t.Fatal(err)
			}
			checkCovariance(t, joint, exact)
			checkCovariance(t, draws, exact)
		})
	}
}

func checkCovariance(t *testing.T, b, exact belief.Belief) {
	t.Helper()
	_, got, err := belief.Moments(b)
	if err != nil {
		t.Fatal(err)
	}
	_, want, _ := belief.Moments(exact)
	for i := range b.Dim() {
		for j := range i + 1 {
			if math.Abs(got.At(i, j)-want.At(i, j)) > 0.15*math.Sqrt(want.At(i, i)*want.At(j, j)) {
				t.Errorf("covariance (%d, %d) is %.4g, want %.4g", i, j, got.At(i, j), want.At(i, j))
			}
		}
	}
}

func TestSamplePriorOnGaussianChain(t *testing.T) {
	g, x := walk(open, 20, 100)
	g.Add(factor.Prior(opaque(t, 20_000, 0, 1)), x[0])
	twin, _ := walk(open, 20, 100)
	same, _ := twin.Lookup("x[0]")
	twin.Add(standard(), same)
	checkAgainst(t, infer(t, g), []graph.Var{x[0], x[10]}, twin)
}

func TestExactReadingBesideAPotential(t *testing.T) {
	g, x := scalar(standard(), factor.Observation(0, 1.5), hidden(0, 1))
	res := infer(t, g)
	checkMoments(t, res, x, 1.5, 0)
	checkEvidence(t, res, 2*logNormal(1.5, 0, 1))
}
