package stream_test

import (
	"errors"
	"math"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/stream"
	"github.com/loupe/loupe/ratio"
	"github.com/loupe/loupe/vec"
)

// An offsetFit is the likelihood N(y; θ + offset, 1), as if fitted: its variants are off by ± spread.
type offsetFit struct{ offset, spread float64 }

func biased(spread float64) factor.Factor { return factor.NewRatioFactor(offsetFit{spread: spread}) }

func (offsetFit) Dim() int                            { return 2 }
func (offsetFit) ThetaDim() int                       { return 1 }
func (offsetFit) Covers([][]float64, []float64) error { return nil }

func (r offsetFit) Variants() []ratio.Ratio {
	return []ratio.Ratio{offsetFit{offset: r.spread}, offsetFit{offset: -r.spread}}
}

func (r offsetFit) LogRatios(dst []float64, x [][]float64) {
	for i, theta := range x[0] {
		z := x[1][i] - theta - r.offset
		dst[i] = -z*z/2 - math.Log(2*math.Pi)/2
	}
}

// After n readings of 1, a variant has the belief N((1 ∓ spread)·n/(n + 1), 1/(n + 1)),
// and its log evidence is −(1 ∓ spread)²·n/(2n + 2) plus a constant.
func TestAStreamCarriesTheErrorOfAFit(t *testing.T) {
	const spread, n = 0.25, 15.0
	for _, method := range []graph.Method{graph.Auto, graph.EP, graph.Particles} {
		s := start(stream.Spec{Prior: belief.MeanVar(0, 1), Sensors: sensors{"": biased(spread)}, Method: method})
		for range int(n) {
			add(t, s, at(0, 1))
		}
		shrink := n / (n + 1)
		got, variance := must(s.Marginal(nil)), 1/(n+1)+spread*spread*shrink*shrink
		if math.Abs(got[0]-shrink) > 0.1*math.Sqrt(variance) || math.Abs(got[1]/variance-1) > 0.1 {
			t.Errorf("%q: got %v, want %v and %v", method, got, shrink, variance)
		}
		_, se, err := s.LogEvidence()
		if want := math.Sqrt2 * spread * shrink; err != nil || math.Abs(se/want-1) > 0.1 {
			t.Errorf("%q: the log evidence has the error %v, %v, want %v", method, se, err, want)
		}
		for range 60 {
			add(t, s, at(0, 1))
		}
		_, err = s.Belief()
		if !errors.Is(err, stream.ErrDegenerate) {
			t.Errorf("%q: got %v once the fit's error is over two deviations, want ErrDegenerate", method, err)
		}
	}
}

func TestAStreamRefusesAPriorWiderThanItsFit(t *testing.T) {
	rng, pairs := vec.NewRand(1, 0), belief.NewBlock(2, 1000)
	rng.Normal(pairs[0])
	rng.Normal(pairs[1])
	vec.Add(pairs[1], pairs[1], pairs[0])
	fit := must(ratio.CheckPairs(t.Context(), offsetFit{}, pairs[:1], pairs[1:], ratio.AcceptMisfit()))
	for _, method := range []graph.Method{graph.Auto, graph.EP, graph.Particles} {
		for variance, want := range map[float64]error{0.5: nil, 9: ratio.ErrOutOfRange} {
			s := start(stream.Spec{Prior: belief.MeanVar(0, variance), Sensors: sensors{"": factor.NewRatioFactor(fit)}, Method: method})
			err := s.Add(at(1, 0.5))
			if !errors.Is(err, want) {
				t.Errorf("%q, a prior of variance %v: got %v, want %v", method, variance, err, want)
			}
		}
	}
}
