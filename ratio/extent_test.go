package ratio_test

import (
	"errors"
	"testing"

	"github.com/loupe/loupe/ratio"
	"github.com/loupe/loupe/vec"
)

func TestAPriorMustKeepToTheSimulations(t *testing.T) {
	independent := func(dim int) ratio.Ratio { return ratio.PairFunc(dim, 1, func(_, _ []float64) float64 { return 0 }) }
	draws := func(dim, n int, sd float64, seed uint64) (x [][]float64) {
		for d := range uint64(dim) {
			x = append(x, normal(n, 0, sd, 100*seed+d))
		}
		return x
	}
	for _, dim := range []int{1, 3, 10} {
		for _, n := range []int{64, 500, 3000} {
			r := must(ratio.CheckPairs(t.Context(), independent(dim), draws(dim, n, 1, 1), draws(1, n, 1, 2), ratio.AcceptMisfit()))
			unseenReading := make([]float64, 2000)
			vec.Fill(unseenReading, 100)
			for sd, want := range map[float64]error{0.1: nil, 1: nil, 4: ratio.ErrOutOfRange} {
				err := r.CoversPrior(append(draws(dim, 2000, sd, 3), unseenReading), nil)
				if !errors.Is(err, want) {
					t.Errorf("%d pairs in %d dimensions, and a prior %v times as wide: got %v, want %v", n, dim, sd, err, want)
				}
			}
		}
	}
}

func TestReweightingASampleWiderThanTheFitIsRefused(t *testing.T) {
	r := must(ratio.Fit(t.Context(), sample(normal(500, 0, 0.5, 1)), sample(normal(500, 0, 1, 2))))
	_, err := ratio.Reweight(sample(normal(4000, 0, 4, 3)), r)
	if !errors.Is(err, ratio.ErrOutOfRange) {
		t.Errorf("got %v, want ErrOutOfRange", err)
	}
	p := must(ratio.Reweight(sample(normal(4000, 0, 1, 3)), r)).Sample
	_, cov, _ := p.Moments()
	near(t, "the variance", cov.At(0, 0), 0.25, 0.05)
}
