package stream_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/stream"
)

// pendulum has a step that is a Go function of dt, and a heavy-tailed sensor.
func pendulum(method graph.Method) stream.Spec {
	state := expr.Arg(0, 2)
	return stream.Spec{
		Prior: must(belief.NewGaussian([]float64{0.5, 0}, diag(0.1, 0.1))),
		Process: factor.ProcessFunc(func(dt float64) factor.Factor {
			swing := func(dst, x []float64) {
				dst[1] = x[1] - dt*math.Sin(x[0])
				dst[0] = x[0] + dt*dst[1]
			}
			return factor.Normal(expr.Apply(swing, 2, state), expr.Vector(0.02*dt, 0.05*dt))
		}),
		Sensors: sensors{"angle": factor.StudentT(expr.Const(4), expr.Index(state, 0), expr.Const(0.3))},
		Lag:     2,
		Method:  method,
	}
}

func TestASiteMatchesQuadrature(t *testing.T) {
	noise := distuv.StudentsT{Sigma: 0.5, Nu: 3}
	for _, y := range []float64{0, 1.5, 4, 50} {
		s := start(stream.Spec{Prior: belief.MeanVar(0, 1), Sensors: sensors{"": factor.StudentT(expr.Const(3), scalar, expr.Const(0.5))}})
		add(t, s, at(0, y))
		moment := func(k float64) float64 {
			return quad.Fixed(func(x float64) float64 { return math.Pow(x, k) * distuv.UnitNormal.Prob(x) * noise.Prob(y-x) }, -12, 12, 600, nil, 0)
		}
		mean := moment(1) / moment(0)
		want := []float64{mean, moment(2)/moment(0) - mean*mean, math.Log(moment(0))}
		if got := append(must(s.Marginal(nil)), evidence(s)); !near(got, want, 1e-6) {
			t.Errorf("reading %v: got %v, want %v", y, got, want)
		}
	}
}

// An outlier's stand-in has negative precision. Smoothing through it must still
// give the regression of the earlier state on the later one.
func TestSmoothingThroughAnOutlier(t *testing.T) {
	spec := using(graph.EP, level(5))
	spec.Sensors["y"] = factor.StudentT(expr.Const(3), scalar, expr.Const(0.5))
	s := start(spec)
	add(t, s, at(1, 6))
	now, predicted := must(s.Marginal(nil)), 0.81*2+0.5
	gain := 0.9 * 2 / predicted
	want := []float64{gain * now[0], 2 + gain*gain*(now[1]-predicted)}
	if got := numbers(must(s.At(0))); now[1] <= predicted || !near(got, want, 1e-12) {
		t.Errorf("got %v from %v, want %v", got, now, want)
	}
}

// Sigma points and sites make no error on a linear model that is hidden from them.
func TestADisguisedLinearModelStaysExact(t *testing.T) {
	spec := using(graph.EP, level(3))
	spec.Step = factor.Normal(expr.Apply(func(dst, x []float64) { dst[0] = 0.9 * x[0] }, 1, scalar), expr.Const(0.5))
	spec.Sensors = sensors{"y": factor.Normal(scalar, expr.Arg(1, 1))} // the reading brings its variance
	s, exact := start(spec), start(level(3))
	for _, time := range []float64{1, 4, 2, 5} {
		add(t, s, at(time, math.Sin(time), 1))
		add(t, exact, at(time, math.Sin(time)))
	}
	for when := 2.0; when < 8; when++ {
		if got, want := append(numbers(must(s.At(when))), evidence(s)), append(numbers(must(exact.At(when))), evidence(exact)); !near(got, want, 1e-7) {
			t.Errorf("at %v: got %v, want %v", when, got, want)
		}
	}
}

func TestStayingGaussianAgreesWithParticles(t *testing.T) {
	spec, rng := pendulum(graph.Auto), rand.New(rand.NewPCG(1, 1))
	spec.Particles = 1 << 14
	gaussian, particles := start(pendulum(graph.EP)), start(spec)
	for time := 0.1; time < 12; time += 0.1 + 0.3*rng.Float64() {
		r := at(time, 0.6*math.Cos(time)+0.3*rng.NormFloat64())
		if rng.Float64() < 0.1 {
			r.Value[0] += 20
		}
		add(t, gaussian, r)
		add(t, particles, r)
	}
	for _, back := range []float64{1.5, 0, -0.3} {
		got, want := numbers(must(gaussian.At(gaussian.Now()-back))), numbers(must(particles.At(particles.Now()-back)).(*belief.Sample))
		for d := range 2 {
			if v := want[2+3*d]; math.Abs(got[d]-want[d]) > 0.15*math.Sqrt(v) || math.Abs(got[2+3*d]/v-1) > 0.15 {
				t.Errorf("%v ago: got %v, and particles %v", back, got, want)
			}
		}
	}
}

func TestAGaussianThatDoesNotFitIsRefused(t *testing.T) {
	square := factor.Normal(expr.Mul(scalar, scalar), expr.Const(0.01))
	for name, spec := range map[string]stream.Spec{
		"sensor": {Prior: belief.MeanVar(0, 1), Sensors: sensors{"": square}},
		"step":   {Prior: belief.MeanVar(0, 1), Step: square, Sensors: sensors{"": factor.Normal(scalar, expr.Const(0.01))}},
	} {
		spec.Method = graph.EP
		if err := start(spec).Add(at(1, 4)); !errors.Is(err, stream.ErrDegenerate) {
			t.Errorf("%s: got %v, want ErrDegenerate", name, err)
		}
		spec.AcceptMisfit = true
		add(t, start(spec), at(1, 4))
	}
}

// A coordinate with next to no noise ends as copies of one ancestor. That must
// be an error before the belief about it is wrong.
func TestParticlesDoNotDegenerateSilently(t *testing.T) {
	for _, noise := range []float64{0, 1e-12} {
		spec := stream.Spec{
			Prior:   must(belief.NewGaussian([]float64{0, 0}, diag(1, 1))),
			Step:    factor.LinearGaussian(nil, diag(1, noise), diag(0.5, 1)),
			Sensors: sensors{"": factor.LinearGaussian(nil, diag(0.3), rows(1, 1, 0.1))},
		}
		exact, s, rng := start(spec), start(using(graph.Particles, spec)), rand.New(rand.NewPCG(2, 2))
		var err error
		for time := 0.0; time < 3000 && err == nil; time++ {
			r := at(time, rng.NormFloat64())
			if err = s.Add(r); err != nil {
				break
			}
			add(t, exact, r)
			var got []float64
			want := must(exact.Marginal(nil))
			if got, err = s.Marginal(nil); err == nil && (math.Abs(got[1]-want[1]) > math.Sqrt(want[5]) || got[5] < want[5]/4) {
				t.Fatalf("at %v: got %v, want %v", time, got, want)
			}
		}
		if !errors.Is(err, stream.ErrDegenerate) {
			t.Errorf("noise %v: got %v, want ErrDegenerate", noise, err)
		}
	}
}

func TestParticlesDoNotSmoothBeyondTheirAncestors(t *testing.T) {
	spec := using(graph.Particles, level(math.Inf(1)))
	spec.Particles = 512
	s := start(spec)
	for k := range 1500 {
		add(t, s, at(float64(k), math.Sin(float64(k*k))))
	}
	if _, err := s.At(0); !errors.Is(err, stream.ErrDegenerate) {
		t.Errorf("got %v, want ErrDegenerate", err)
	}
}

// fitted stands for a ratio fitted to pairs of a state and a reading, with states below 3.
type fitted struct{ factor.Density }

var errUnseen = errors.New("the fit saw no such state")

func (fitted) DataPort() int                { return 1 }
func (f fitted) Variants() []factor.Density { return []factor.Density{f.Density} }

func (fitted) Covers(x [][]float64, logW []float64) error {
	if numbers(must(belief.NewSample(x[:1], logW)))[0] > 3 {
		return errUnseen
	}
	return nil
}

func TestAFittedSensorIsUsedOnlyWhereItHolds(t *testing.T) {
	exact := start(level(0))
	add(t, exact, at(1, 2))
	for _, method := range []graph.Method{graph.Particles, graph.EP} {
		spec := using(method, level(0))
		spec.Sensors["y"] = fitted{factor.Custom(func(x []float64) float64 {
			return distuv.UnitNormal.LogProb(x[1] - 1 - x[0])
		}, factor.Real("state", 1), factor.Real("reading", 1)).(factor.Density)}
		s := start(spec)
		if add(t, s, at(1, 3)); !near(must(s.Marginal(nil)), must(exact.Marginal(nil)), 0.04) {
			t.Errorf("%s: got %v", method, must(s.Marginal(nil)))
		}
		if err := s.Add(at(2, 6)); !errors.Is(err, errUnseen) {
			t.Errorf("%s: got %v, want the fit's own error", method, err)
		}
	}
}
