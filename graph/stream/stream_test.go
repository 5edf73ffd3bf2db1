package stream_test

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/stream"
)

func walk(prior belief.Belief, drift, step, noise float64) stream.Spec {
	return stream.Spec{
		Prior:   prior,
		Step:    factor.Normal(expr.Add(scalar, expr.Const(drift)), expr.Const(step)),
		Sensors: sensors{"y": factor.Normal(scalar, expr.Const(noise))},
		Lag:     2,
	}
}

func TestKnownGaussianAnswers(t *testing.T) {
	s := start(walk(belief.MeanVar(0, 1), 2, 0.25, 0.5))
	add(t, s, at(2, 4.5))
	for when, want := range [][]float64{{0.25, 0.5}, {2.3125, 0.46875}, {4.375, 0.375}, {6.375, 0.625}} {
		if got := numbers(must(s.At(float64(when)))); !near(got, want, 1e-14) {
			t.Errorf("at %d: got %v, want %v", when, got, want)
		}
	}
	if math.Abs(evidence(s)+1.328012) > 1e-6 {
		t.Errorf("the log evidence is %v", evidence(s))
	}

	s = start(walk(belief.MeanVar(0, 1e8), 0, 0, 1e-9))
	for k := range 100 {
		add(t, s, at(float64(k), 3))
	}
	if v := must(s.Marginal(nil))[1]; math.Abs(v/1e-11-1) > 1e-12 {
		t.Errorf("a vague prior and sharp readings leave the variance %v, want 1e-11", v)
	}

	low, high := start(walk(belief.MeanVar(0, 1), 0, 1e-6, 1e-6)), start(walk(belief.MeanVar(1e9, 1), 0, 1e-6, 1e-6))
	for k := range 100 {
		y := 1e-3 * math.Sin(float64(k))
		add(t, low, at(float64(k), y))
		add(t, high, at(float64(k), 1e9+y))
	}
	if math.Abs(evidence(high)/evidence(low)-1) > 1e-4 || must(high.Marginal(nil))[1] != must(low.Marginal(nil))[1] {
		t.Errorf("near 1e9 the log evidence is %v, and near 0 it is %v", evidence(high), evidence(low))
	}
}

func TestAFlatPriorIsImproperUntilItIsConfined(t *testing.T) {
	s := start(walk(belief.NewFlat(1), 0, 1, 0.5))
	_, noBelief := s.Belief()
	_, noScore := s.Score(at(1, 3))
	_, _, noEvidence := s.LogEvidence()
	for _, err := range []error{noBelief, noScore, noEvidence} {
		if !errors.Is(err, stream.ErrImproper) {
			t.Errorf("got %v, want ErrImproper", err)
		}
	}
	if add(t, s, at(1, 3)); !near(numbers(must(s.At(0))), []float64{3, 1.5}, 1e-15) {
		t.Errorf("got %v", must(s.At(0)))
	}
}

// Wide states, and coordinates that are nearly copies of each other, which the
// fast prediction must hand to the general one.
func TestOtherSizesEqualTheBatchRun(t *testing.T) {
	for _, n := range []int{3, 7, 20} {
		for _, spread := range []float64{1, 1e-9} {
			gain, noise, read := mat.NewDense(n, n, nil), mat.NewSymDense(n, nil), mat.NewDense(1, n, nil)
			for i := range n {
				for j := range n {
					gain.Set(i, j, (0.8+spread*math.Sin(float64(i*i+3*j)))/float64(n))
					noise.SetSym(i, j, 1)
				}
				read.Set(0, i, math.Cos(float64(i)))
			}
			for i := range n {
				noise.SetSym(i, i, 1+spread)
			}
			spec := stream.Spec{
				Prior: must(belief.NewGaussian(make([]float64, n), noise)), Step: factor.LinearGaussian(nil, noise, gain),
				Sensors: sensors{"": factor.LinearGaussian(nil, diag(1), read)}, Lag: 3,
			}
			s, readings := start(spec), []stream.Reading{at(1, 1), at(4, -1), at(2, 0.5), at(6, 2)}
			add(t, s, readings...)
			want, logZ, err := batch(t, spec, readings, 3)
			if !near(numbers(must(s.At(3))), numbers(must(want, err)), 1e-9) || math.Abs(evidence(s)-logZ) > 1e-9 {
				t.Errorf("%d coordinates, spread %v: the stream differs", n, spread)
			}
		}
	}
}

// A step need not be a conditional: this one has a tilt, and a scale of its own.
func TestAStepOfAnyForm(t *testing.T) {
	spec := level(5)
	spec.Step = tie{&belief.Form{Dim: 2, A: []float64{2, 1}, B: []float64{1}, Cov: []float64{3}, Tilt: []float64{0.1, -0.2}, LogScale: 0.7}}
	s, readings := start(spec), []stream.Reading{{Time: 3, Sensor: "y", Value: []float64{1}}, {Time: 2, Sensor: "y", Value: []float64{-1}}}
	add(t, s, readings...)
	want, logZ, err := batch(t, spec, readings, 1)
	if got := append(numbers(must(s.At(1))), evidence(s)); !near(got, append(numbers(must(want, err)), logZ), 1e-12) {
		t.Errorf("got %v, want %v and %v", got, want, logZ)
	}
}

type tie struct{ form *belief.Form }

func (tie) Ports() []factor.Port { return factor.Equal(1).Ports() }
func (f tie) Form() *belief.Form { return f.form }

func TestAVeryUnlikelyStateComesBack(t *testing.T) {
	s := start(stream.Spec{
		Prior:   must(belief.NewCategorical([]float64{1, 1}, []string{"a", "b"})),
		Step:    factor.EqualStates(2),
		Sensors: sensors{"": factor.Categorical(expr.Vector(0.6, 0.4, 0.4, 0.6), 2)},
	})
	for k := range 10_000 {
		add(t, s, at(float64(k), float64(k/5000)))
	}
	if got := must(s.Belief()).(*belief.Categorical); !near(got.Probs(), []float64{0.5, 0.5}, 1e-8) || got.States()[1] != "b" {
		t.Errorf("got %v", got)
	}
}

func TestConjugateStreamsAreExact(t *testing.T) {
	pair := expr.Arg(0, 2)
	for _, c := range []struct {
		prior, want belief.Belief
		sensor      factor.Factor
		values      [][]float64
	}{
		{must(belief.NewBeta(1, 1)), must(belief.NewBeta(11, 6)), factor.Binomial(expr.Arg(1, 1), scalar), [][]float64{{3, 5}, {7, 10}}},
		{must(belief.NewGamma(2, 1)), must(belief.NewGamma(9, 4.5)), factor.Poisson(expr.Mul(scalar, expr.Arg(1, 1))), [][]float64{{3, 2}, {4, 1.5}}},
		{must(belief.NewDirichlet([]float64{1, 2, 3})), must(belief.NewDirichlet([]float64{2, 2, 5})), factor.Categorical(expr.Arg(0, 3)), [][]float64{{2}, {0}, {2}}},
		{must(belief.NewNormalGamma(0, 2, 3, 1)), must(belief.NewNormalGamma(1, 4, 4, 4)), factor.NormalPrecision(expr.Index(pair, 0), expr.Index(pair, 1)), [][]float64{{1}, {3}}},
	} {
		model := must(stream.Compile(stream.Spec{Prior: c.prior, Sensors: sensors{"": c.sensor}}))
		s := must(model.Start(0))
		for i, value := range c.values {
			add(t, s, stream.Reading{Value: value, ID: strconv.Itoa(i)})
		}
		if got, err := s.Belief(); err != nil || model.Method() != graph.Exact || !near(numbers(got), numbers(c.want), 1e-13) {
			t.Errorf("got %v, %v by %s, want %v", got, err, model.Method(), c.want)
		}
	}
}

func TestReadingsWithNoIdentityAllCount(t *testing.T) {
	for _, lag := range []float64{0, 2} {
		s := start(coin(lag))
		for k := range 100 {
			add(t, s, stream.Reading{Value: []float64{float64(min(k%5, 1))}})
			if k == 50 { // one with a time, which comes twice, and a restart
				add(t, s, at(7, 1), at(7, 1))
				saved := must(s.MarshalBinary())
				s = start(coin(lag))
				if err := s.UnmarshalBinary(saved); err != nil {
					t.Fatal(err)
				}
			}
		}
		if got, want := must(s.Belief()), must(belief.NewBeta(2+81, 3+20)); !near(numbers(got), numbers(want), 1e-12) || s.Now() != 7 {
			t.Errorf("lag %v: got %v at time %v, want %v", lag, got, s.Now(), want)
		}
	}
}

func TestARefusedReadingChangesNothing(t *testing.T) {
	exact := walk(belief.MeanVar(0, 1), 0, 0, 0)
	bounded := level(2)
	bounded.Sensors["y"] = factor.Uniform(expr.Sub(scalar, expr.Const(3)), expr.Add(scalar, expr.Const(3)))
	sure := weather(5)
	sure.Sensors["sky"] = factor.EqualStates(3)
	for _, c := range []struct {
		spec      stream.Spec
		good, bad stream.Reading
		kind      error
		text      string
	}{
		{level(2), at(5, 1), at(2, 1), stream.ErrTooLate, "starts at time 3"},
		{level(9), at(5, 1), at(-1, 1), stream.ErrTooLate, "starts at time 0"},
		{level(2), at(5, 1), at(5, 2), stream.ErrConflict, "give them IDs"},
		{level(2), stream.Reading{Time: 5, Value: []float64{1}, ID: "a"}, stream.Reading{Time: 6, Value: []float64{1}, ID: "a"}, stream.ErrConflict, `"a"`},
		{level(2), at(0, 1), at(0, 1), stream.ErrConflict, "no Time and no ID"},
		{level(2), at(5, 1), at(6, math.NaN()), nil, "value 0 is NaN"},
		{level(2), at(5, 1), at(6, 1e300), nil, "overflows"},
		{level(2), at(5, 1), at(6, 1, 2), nil, "2 values"},
		{level(2), at(5, 1), at(6.5, 1), nil, "whole times"},
		{level(2), at(5, 1), at(math.NaN(), 1), nil, "not finite"},
		{level(2), at(5, 1), at(1e12, 1), stream.ErrTooLarge, "gap"},
		{level(2), at(5, 1), stream.Reading{Sensor: "z"}, nil, `no sensor "z"`},
		{coin(2), at(5, 1), at(6, 2), nil, "index of a state"},
		{exact, at(5, 1), at(4, 2), stream.ErrContradiction, "with the reading at time 5"},
		{sure, stream.Reading{Time: 3, Sensor: "sky", Value: []float64{2}}, stream.Reading{Time: 2, Sensor: "sky", Value: []float64{0}}, stream.ErrContradiction, `"sky"`},
		{using(graph.Particles, bounded), at(5, 1), at(4, 1e4), stream.ErrDegenerate, "more particles"},
	} {
		s, twin := start(c.spec), start(c.spec)
		add(t, s, c.good)
		add(t, twin, c.good)
		if err := s.Add(c.bad); err == nil || c.kind != nil && !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %v, want %v and %q", err, c.kind, c.text)
		}
		if score, _ := s.Score(c.bad); errors.Is(c.kind, stream.ErrContradiction) && !math.IsInf(score, -1) {
			t.Errorf("%s: an impossible reading scores %v", c.text, score)
		}
		if !bytes.Equal(must(s.MarshalBinary()), must(twin.MarshalBinary())) || !belief.Equal(must(s.Belief()), must(twin.Belief())) {
			t.Errorf("%s: the stream changed", c.text)
		}
	}
}

func TestCompileNamesTheMistake(t *testing.T) {
	for want, change := range map[string]func(*stream.Spec){
		"the prior":           func(s *stream.Spec) { s.Prior = nil },
		"the lag is NaN":      func(s *stream.Spec) { s.Lag = math.NaN() },
		"no sensor":           func(s *stream.Spec) { s.Sensors = nil },
		"both":                func(s *stream.Spec) { s.Process = spring(0).Process },
		"needs two ports":     func(s *stream.Spec) { s.Step = factor.Equal(2) },
		`"y": its port 1`:     func(s *stream.Spec) { s.Sensors["y"] = factor.Equal(2) },
		`"y": it is nil`:      func(s *stream.Spec) { s.Sensors["y"] = nil },
		"no density":          func(s *stream.Spec) { s.Sensors["y"] = factor.Function(expr.Exp(scalar)) },
		"too few":             func(s *stream.Spec) { s.Particles = -1 },
		"too large":           func(s *stream.Spec) { s.Method, s.Particles = graph.Particles, math.MaxInt32 },
		`not "loopy"`:         func(s *stream.Spec) { s.Method = graph.Loopy },
		"not linear-Gaussian": func(s *stream.Spec) { s.Method, s.Sensors["y"] = graph.Exact, factor.PoissonLog(scalar) },
		"cannot be drawn":     func(s *stream.Spec) { s.Method, s.Prior = graph.Particles, belief.NewFlat(1) },
	} {
		spec := level(0)
		change(&spec)
		if _, err := stream.Compile(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	var zero stream.Stream
	if _, err := zero.Belief(); err == nil || zero.Add(at(0)) == nil || zero.UnmarshalBinary(nil) == nil {
		t.Error("a stream with no model gave no error")
	}
}

func TestStreamsOfOneModelAreIndependent(t *testing.T) {
	for _, spec := range []stream.Spec{spring(2), using(graph.Particles, spring(2)), pendulum(graph.EP)} {
		model, group := must(stream.Compile(spec)), sync.WaitGroup{}
		run := func(y float64) []float64 {
			s := must(model.Start(0))
			for k := range 20 {
				if err := s.Add(at(float64(k+1)/4, y)); err != nil {
					t.Error(err)
				}
			}
			return numbers(must(s.At(s.Now() - 0.6)))
		}
		for k := range 4 {
			want := run(float64(k) / 10)
			group.Go(func() {
				if got := run(float64(k) / 10); !near(got, want, 0) {
					t.Errorf("got %v, and alone %v", got, want)
				}
			})
		}
		group.Wait()
	}
}
