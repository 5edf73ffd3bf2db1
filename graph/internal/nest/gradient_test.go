package nest

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/problem"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// A sketch is a connected part, built by hand.
type sketch struct {
	problem.Graph
	readings []float64
}

func (s *sketch) VarName(v int32) string    { return fmt.Sprint("v", v) }
func (s *sketch) StateNames(int32) []string { return nil }

// draw adds a variable with the distribution f.
func (s *sketch) draw(f factor.Factor, parents ...int32) int32 {
	if s.Offset == nil {
		s.Offset, s.Start, s.Labels = []int32{0}, []int32{0}, s
	}
	port, v := f.Ports()[0], int32(s.NumVars())
	s.readings = append(s.readings, make([]float64, port.Dim)...)
	s.Offset, s.States, s.Observed = append(s.Offset, int32(len(s.readings))), append(s.States, int32(port.States)), append(s.Observed, false)
	s.add(f, append([]int32{v}, parents...)...)
	return v
}

func (s *sketch) read(f factor.Factor, value float64, parents ...int32) {
	s.Observed[s.draw(f, parents...)] = true
	s.readings[len(s.readings)-1] = value
}

func (s *sketch) add(f factor.Factor, vars ...int32) {
	kind := slices.Index(s.Factors, f)
	if kind < 0 {
		kind, s.Factors = len(s.Factors), append(s.Factors, f)
	}
	s.Edges = append(s.Edges, vars...)
	s.Kind, s.Start = append(s.Kind, int32(kind)), append(s.Start, int32(len(s.Edges)))
}

// target returns the nesting that is tried first.
func (s *sketch) target(t *testing.T) *target {
	t.Helper()
	part := &problem.Part{Graph: &s.Graph}
	for v, observed := range s.Observed {
		if !observed {
			part.Vars = append(part.Vars, int32(v))
		}
	}
	for n := range s.Kind {
		part.Nodes = append(part.Nodes, int32(n))
	}
	settings := &problem.Settings{Readings: s.readings, Budget: 1 << 30}
	solver, err := Plan(part, settings, problem.Auto)
	if err != nil {
		t.Fatal(err)
	}
	for n, err := range solver.nestings {
		if err != nil {
			t.Fatal(err)
		}
		return newTarget(n, &problem.Inputs{Values: s.readings, Factors: s.Factors, Settings: settings})
	}
	return nil
}

type number = expr.Const

var a, b, c = expr.Arg(0, 1), expr.Arg(1, 1), expr.Arg(2, 1)

func wave(i int) float64 { return math.Sin(float64(i)) + math.Sin(0.1*float64(i*i)) }

func autoregression(steps int) func(*sketch) {
	return func(s *sketch) {
		rho, sd := s.draw(factor.Uniform(number(-1), number(1))), s.draw(factor.HalfCauchy(number(1)))
		x := s.draw(factor.Normal(number(0), number(1)))
		step, reading := factor.NormalSD(expr.Mul(a, b), c), factor.Normal(a, number(1))
		for i := range steps {
			x = s.draw(step, rho, x, sd)
			s.read(reading, wave(i), x)
		}
	}
}

// eliminators has a model for each, by a phrase of its nesting.
var eliminators = map[string]func(*sketch){
	"21 Gaussian coordinates eliminated": autoregression(20),
	"by the exact solver":                autoregression(700),
	"30 Gaussian coordinates eliminated": func(s *sketch) { // a dense block, pooled
		sd, beta := s.draw(factor.HalfCauchy(number(1))), s.draw(factor.Normal(expr.Vector(make([]float64, 30)...), number(1)))
		for i := range 90 {
			row := make([]float64, 30)
			for j := range row {
				row[j] = wave(31*i + j)
			}
			s.read(factor.NormalSD(expr.Dot(expr.Vector(row...), expr.Arg(0, 30)), b), wave(i), beta, sd)
		}
	},
	"140 Gaussian coordinates eliminated": func(s *sketch) { // a wide row
		sd := s.draw(factor.HalfCauchy(number(1)))
		x := s.draw(factor.NormalSD(expr.Vector(make([]float64, 140)...), a), sd)
		s.read(factor.Normal(expr.Sum(expr.Arg(0, 140)), number(0.01)), 3, x)
	},
	"40 Gaussian coordinates eliminated": func(s *sketch) { // a recursion in its noise
		sd, level := s.draw(factor.HalfCauchy(number(1))), s.draw(factor.Normal(number(0), number(1)))
		for i := range 39 {
			level = s.draw(factor.Function(expr.Add(a, expr.Mul(b, c))), level, sd, s.draw(factor.Normal(number(0), number(1))))
			s.read(factor.Normal(a, number(1)), wave(i), level)
		}
	},
	"discrete variables summed out": func(s *sketch) {
		prior, _ := belief.NewDirichlet([]float64{2, 1, 1})
		probs, mean := s.draw(factor.Prior(prior)), s.draw(factor.Normal(number(0), number(4)))
		z := s.draw(factor.Categorical(expr.Arg(0, 3)), probs)
		for i := range 8 {
			z = s.draw(factor.Categorical(expr.Select(expr.Choice(0, 3), expr.Arg(1, 3), expr.Vector(0, 0.5, 0.5), expr.Arg(1, 3))), z, probs)
			s.read(factor.Normal(expr.Select(expr.Choice(0, 3), b, number(0), number(1)), number(1)), wave(i), z, mean)
		}
	},
	"gamma or beta variables": func(s *sketch) {
		shape, rate := s.draw(factor.LogNormal(number(0), number(1))), s.draw(factor.HalfCauchy(number(1)))
		for i := range 5 {
			s.read(factor.Poisson(a), float64(i), s.draw(factor.Gamma(a, b), shape, rate))
			s.read(factor.Binomial(number(4), a), float64(i), s.draw(factor.Beta(a, b), shape, rate))
		}
	},
	"by quadrature": func(s *sketch) {
		sd := s.draw(factor.HalfCauchy(number(1)))
		for i := range 6 {
			s.read(factor.BinomialLogit(number(5), a), float64(i), s.draw(factor.NormalSD(number(0), a), sd))
		}
	},
	"whitened": func(s *sketch) {
		sd, x := s.draw(factor.HalfCauchy(number(1))), s.draw(factor.Normal(number(0), number(1)))
		for i := range 20 {
			x = s.draw(factor.NormalSD(a, b), x, sd)
			s.read(factor.BernoulliLogit(a), float64(i%2), x)
		}
	},
}

// Free coordinates of ±9 put a scale at 1e-4 or 1e4, and a bounded variable within 1e-4 of its edge.
func TestGradientsEqualCentralDifferences(t *testing.T) {
	for phrase, build := range eliminators {
		t.Run(phrase, func(t *testing.T) {
			var s sketch
			build(&s)
			target := s.target(t)
			if !strings.Contains(target.describe(), phrase) {
				t.Fatalf("the nesting is %s", target.describe())
			}
			score, dim := target.Scorer(), target.Dim()
			rapid.Check(t, func(t *rapid.T) {
				const step = 1e-4
				reach := 9.0
				if dim > 4 {
					reach = 3
				}
				at := rapid.SliceOfN(rapid.Float64Range(-reach, reach), dim, dim).Draw(t, "point")
				d := rapid.IntRange(0, dim-1).Draw(t, "coordinate")
				points, logP := [][]float64{at, slices.Clone(at), slices.Clone(at)}, make([]float64, 3)
				points[1][d] -= step
				points[2][d] += step
				grad := belief.NewBlock(1, dim)
				score(logP[:1], grad, points[:1])
				score(logP, nil, points)
				want := (logP[2] - logP[1]) / (2 * step)
				if got := grad[0][d]; !(math.Abs(got-want) <= 1e-3*(1+math.Abs(want))) {
					t.Fatalf("the derivative is %v, and the difference %v", got, want)
				}
			})
		})
	}
}

func TestWhiteningIsInvertedExactly(t *testing.T) {
	var s sketch
	sd := s.draw(factor.HalfCauchy(number(1)))
	x := s.draw(factor.NormalSD(expr.Vector(make([]float64, 140)...), a), sd)
	s.read(factor.Normal(expr.Sum(expr.Arg(0, 140)), number(0.01)), 3, x)
	s.add(factor.Potential(expr.Neg(expr.Softplus(expr.Arg(0, 140)))), x)
	target := s.target(t)
	points, back := belief.NewBlock(3, target.Dim()), belief.NewBlock(3, target.Dim())
	for i, point := range points {
		for d := range point {
			point[d] = wave(7*d + i)
		}
	}
	if len(target.sites) != 140 || len(target.gaussians[0].corrections) != 1 {
		t.Fatalf("the nesting is %s", target.describe())
	}
	target.place(back, target.evaluate(target.probe(), points, nil)[:target.Dim()])
	for i, point := range points {
		for d, want := range point {
			if math.Abs(back[i][d]-want) > 1e-9 {
				t.Fatalf("coordinate %d comes back as %v, not %v", d, back[i][d], want)
			}
		}
	}
}
