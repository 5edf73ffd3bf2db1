package ratio_test

import (
	"math"
	"testing"

	"github.com/loupe/loupe/ratio"
)

func TestCheckPassesATrueClassifier(t *testing.T) {
	classifier := ratio.Classifier(func(x []float64) float64 { return ratio.Discriminator(narrowOverWide, x...) })
	for seed := range uint64(20) {
		p, q := normal(40<<(seed%5), 0.5, 1, 2*seed), normal(300, 0, 2, 2*seed+1)
		f, err := classifier.Check(t.Context(), sample(p), sample(q))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		near(t, "the distance from the truth", distance(f, narrowOverWide, p), 0, 1e-12)
		_, err = f.MarshalBinary()
		refused(t, err, ratio.ErrUnsupported, "function")
	}
}

func TestCheckRefusesAWrongRatio(t *testing.T) {
	p, q := sample(normal(3000, 0.5, 1, 1)), sample(normal(3000, 0, 2, 2))
	for name, wrong := range map[string]func(x, logR float64) float64{
		"constant":           func(_, _ float64) float64 { return 0 },
		"random":             func(x, _ float64) float64 { return 0.3 * math.Sin(5*x) },
		"swapped":            func(_, logR float64) float64 { return -logR },
		"overconfident":      func(_, logR float64) float64 { return 3 * logR },
		"unbalanced classes": func(_, logR float64) float64 { return logR + math.Ln2 },
		"mirrored":           func(x, logR float64) float64 { return logR - x },
		"certain":            func(x, _ float64) float64 { return math.Inf(int(math.Copysign(1, x))) },
	} {
		r := ratio.Func(1, func(x []float64) float64 { return wrong(x[0], ratio.LogRatio(narrowOverWide, x...)) })
		t.Run(name, func(t *testing.T) {
			_, err := ratio.Check(t.Context(), r, p, q)
			refused(t, err, ratio.ErrMisfit, "")
		})
	}
	_, err := ratio.Classifier(func([]float64) float64 { return 2 }).Check(t.Context(), p, q)
	refused(t, err, nil, "must return a probability")
	_, err = ratio.Check(t.Context(), readingRatio, p, q)
	refused(t, err, nil, "the ratio takes 2")
}

func TestCheckCountsASmallBiasAsError(t *testing.T) {
	p, q := sample(normal(10_000, 0.5, 1, 1)), sample(normal(10_000, 0, 2, 2))
	biased := ratio.Func(1, func(x []float64) float64 { return ratio.LogRatio(narrowOverWide, x...) + 0.15 })
	near(t, "the reported error", must(ratio.Check(t.Context(), biased, p, q)).Diagnostics().Error, 0.15, 0.05)
}

func TestCheckPairs(t *testing.T) {
	theta, x := readings(500, 1)
	if f := must(ratio.CheckPairs(t.Context(), readingRatio, theta, x)); f.ThetaDim() != 1 {
		t.Error("the result is not paired")
	}
	_, err := ratio.Classifier(func([]float64) float64 { return 0.5 }).CheckPairs(t.Context(), theta, x)
	refused(t, err, ratio.ErrMisfit, "still differs")
}

// An error in x alone moves no posterior, and one in θ does.
func TestAPairedMisfitIsThatOfThePosterior(t *testing.T) {
	theta, x := readings(8000, 1)
	misfit := func(wrong func(theta, x float64) float64) ratio.Test {
		r := ratio.PairFunc(1, 1, func(theta, x []float64) float64 {
			z := x[0] - theta[0]
			return x[0]*x[0]/4 - z*z/2 + math.Ln2/2 + wrong(theta[0], x[0])
		})
		return must(ratio.CheckPairs(t.Context(), r, theta, x)).Diagnostics().TwoSample
	}
	if got := misfit(func(_, x float64) float64 { return 0.2 * math.Sin(x) }); got.PValue < 0.01 || got.Misfit > 0.03 {
		t.Errorf("an error in x alone gives %+v", got)
	}
	// Given x, θ has the variance 1/2.
	got := misfit(func(theta, _ float64) float64 { return 0.2 * theta })
	near(t, "the misfit of an error in θ", got.Misfit, 0.2*math.Sqrt(0.5), 0.04)
	if got.PValue > 1e-6 {
		t.Errorf("an error in θ gives %+v", got)
	}
}
