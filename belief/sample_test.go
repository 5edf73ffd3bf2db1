package belief_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"gonum.org/v1/gonum/stat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/vec"
)

// opaque returns draws of b that do not know their target.
func opaque(b belief.Belief, n int, seed uint64) *belief.Sample {
	return must(belief.NewSample(must(belief.Draw(b, n, vec.NewRand(seed, 0))).Points(), nil))
}

func TestWeightsStayInLogSpace(t *testing.T) {
	x := [][]float64{{1, 2}}
	near(t, "weight", must(belief.NewSample(x, []float64{-1000, -1001})).Weights()[0], 0.73106, 1e-5)

	s := must(belief.NewSample(x, []float64{-inf, 0}))
	near(t, "ESS", s.Diagnostics().ESS, 1, 0)
	near(t, "least value", must(belief.Quantile(s, 0, 0)), 2, 0)

	r, logZ, _ := must(belief.NewSample(x, []float64{math.Log(0.9), math.Log(0.1)})).Reweight([]float64{0, math.Log(3)})
	near(t, "reweighted", r.Weights()[0], 0.75, 1e-15)
	near(t, "evidence", math.Exp(logZ), 1.2, 1e-15)

	down, _, _ := must(belief.NewSample(x, nil)).Reweight([]float64{0, -800})
	up, _, _ := down.Reweight([]float64{0, 800})
	near(t, "a weight that underflowed and came back", up.Weights()[1], 0.5, 1e-12)
}

func TestResamplingAddsNoInformation(t *testing.T) {
	s := opaque(belief.MeanVar(0, 1), 2000, 1)
	logR := make([]float64, s.Len())
	belief.LogProbs(logR, belief.MeanVar(5, 0.1), s.Points())
	s, _, _ = s.Reweight(logR)
	r := must(s.Resample(5000, vec.NewRand(2, 0)))
	again, _, _ := r.Reweight(make([]float64, r.Len()))
	for _, later := range []*belief.Sample{r, again} {
		before, after := s.Diagnostics(), later.Diagnostics()
		if after.Reliable || after.ESS != before.ESS || after.ParetoK != before.ParetoK || later.MeanSE()[0] < s.MeanSE()[0] {
			t.Errorf("diagnostics went from %+v to %+v, the error from %v to %v", before, after, s.MeanSE(), later.MeanSE())
		}
	}
}

func TestKernelKeepsMassMeanAndVariance(t *testing.T) {
	for _, n := range []int{2, 40, 20000} {
		s := opaque(must(belief.NewGamma(2, 1)), n, 3)
		grid, logs := floats.Span(make([]float64, 4001), -15, 25), make([]float64, 4001)
		s.LogProbs(logs, [][]float64{grid})
		near(t, "mass", vec.LogSumExp(logs)+math.Log(0.01), 0, 1e-9)
		mean, cov, _ := s.Moments()
		hasMoments(t, must(belief.NewSample([][]float64{grid}, logs)), mean, cov.RawSymmetric().Data, 1e-9)
	}
}

// excess estimates KL(b‖s) on fresh draws of b.
func excess(b belief.Belief, s *belief.Sample) float64 {
	x := opaque(b, 2000, 99).Points()
	truth, estimate := make([]float64, 2000), make([]float64, 2000)
	belief.LogProbs(truth, b, x)
	s.LogProbs(estimate, x)
	return (vec.Sum(truth) - vec.Sum(estimate)) / 2000
}

// twoModes is ½N(−at, I) + ½N(at, I), with at in every coordinate.
type twoModes struct {
	dim int
	at  float64
}

func (m twoModes) Dim() int { return m.dim }

func (m twoModes) LogProb(x []float64) float64 {
	var a, b float64
	for _, v := range x {
		a, b = a-(v-m.at)*(v-m.at)/2, b-(v+m.at)*(v+m.at)/2
	}
	return vec.LogSumExp([]float64{a, b}) - math.Ln2 - float64(m.dim)*math.Log(2*math.Pi)/2
}

func (m twoModes) Draw(dst [][]float64, rng *vec.Rand) error {
	for _, row := range dst {
		rng.Normal(row)
		for i := range row {
			row[i] += m.at * float64(i%2*2-1)
		}
	}
	return nil
}

func TestKernelApproachesTheDensity(t *testing.T) {
	for _, c := range []struct {
		b     belief.Belief
		limit float64
	}{
		{belief.MeanVar(1e9, 1e-4), 0.005},
		{normal([]float64{0, 0}, 1e6, 0.9, 0.9, 1e-6), 0.02},
		{normal([]float64{1, 2}, 1, 2, 2, 4), 0.005},
		{twoModes{1, 50}, 0.01},
		{twoModes{3, 20}, 0.1},
		{twoModes{8, 0}, 0.3},
	} {
		if kl := excess(c.b, opaque(c.b, 10000, 4)); !(math.Abs(kl) < c.limit) {
			t.Errorf("%v: KL from the truth is %v, want under %v", c.b, kl, c.limit)
		}
	}
}

func TestKernelOfFewValues(t *testing.T) {
	same := must(belief.NewSample([][]float64{{0.1, 0.1, 0.1}}, nil))
	near(t, "at the one value", same.LogProb([]float64{0.1}), 0, 0)
	near(t, "elsewhere", same.LogProb([]float64{0.2}), -inf, 0)
	coin := must(belief.NewSample([][]float64{slices.Repeat([]float64{0, 1, 1, 1}, 250)}, nil))
	near(t, "a state's frequency", coin.LogProb([]float64{1}), math.Log(0.75), 1e-12)
	near(t, "an unseen state", coin.LogProb([]float64{2}), -inf, 0)
	two := must(belief.NewSample([][]float64{slices.Repeat([]float64{0.5, 1.5}, 500)}, nil))
	if v := two.LogProb([]float64{1}); !(v > -100 && v < two.LogProb([]float64{1.5})) {
		t.Errorf("between two values: %v", v)
	}
}

func TestKernelIgnoresTheNumberOfThreads(t *testing.T) {
	score := func(threads int) []float64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
		s, logs := opaque(twoModes{2, 3}, 2000, 1), make([]float64, 2000)
		s.LogProbs(logs, s.Points())
		return logs
	}
	if !slices.Equal(score(1), score(3)) {
		t.Error("the scores differ")
	}
}

func TestSampleQuantilesAgreeWithSorting(t *testing.T) {
	const n = 500
	x, logW := make([]float64, n), make([]float64, n)
	rng := vec.NewRand(1, 0)
	rng.Normal(x)
	rng.Normal(logW)
	for i := range x {
		x[i] = math.Round(30 * x[i]) // so that some are tied
	}
	s := must(belief.NewSample([][]float64{x}, logW))
	sorted, w := slices.Clone(x), slices.Clone(s.Weights())
	stat.SortWeighted(sorted, w)
	for p := 0.0; p < 1; p += 0.013 {
		near(t, "quantile", must(belief.Quantile(s, 0, p)), stat.Quantile(p, stat.Empirical, sorted, w), 0)
	}
	near(t, "greatest value", must(belief.Quantile(s, 0, 1)), slices.Max(x), 0)
}
