package smc

import (
	"math"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/loupe/loupe/vec"
)

// standardNormal is a model whose target is its reference.
type standardNormal struct{}

func (standardNormal) Draw(u [][]float64, rng *vec.Rand) error {
	for _, row := range u {
		rng.Normal(row)
	}
	return nil
}

func (standardNormal) Score(logQ, _ []float64, u [][]float64) error {
	for _, row := range u {
		for i, v := range row {
			logQ[i] -= v * v / 2
		}
	}
	return nil
}

// A move must keep its target however badly the guide fits.
func TestMovesKeepTheTarget(t *testing.T) {
	const n = 8192
	bad := guide{newMixture([]part{
		newPart([]float64{1, 0}, []float64{0.3, 0.2, 0.2, 0.5}),
		newPart([]float64{-1, 1}, []float64{2, 0, 0, 1}),
	}, []float64{3, 1}), [][]float64{{0, 1, 3}, {2, 0, -1}}}
	for kind := range moves {
		s := &sampler{Dim: 2, ctx: t.Context(), workers: &sync.Pool{New: func() any { return &worker{model: standardNormal{}} }}}
		if err := s.start(n); err != nil {
			t.Fatal(err)
		}
		start := newMemory(s.cloud)
		for range 25 {
			if _, err := s.sweep(kind, &[2]guide{bad, bad}, start.scale); err != nil {
				t.Fatal(err)
			}
		}
		if stayed, _ := start.correlations(s.cloud); stayed > 0.4 {
			t.Errorf("move %d leaves a correlation of %.2f", kind, stayed)
		}
		for d, row := range s.cloud.u {
			if mean, variance := stat.MeanVariance(row, nil); math.Abs(mean) > 4/math.Sqrt(n) || math.Abs(variance-1) > 4*math.Sqrt(2.0/n) {
				t.Errorf("move %d leaves coordinate %d with mean %.3f and variance %.3f", kind, d, mean, variance)
			}
		}
	}
}

func TestNarrowPartDoesNotHideAWideOne(t *testing.T) {
	const dim = 40
	round := func(variance float64) part {
		cov := make([]float64, dim*dim)
		for d := range dim {
			cov[d*dim+d] = variance
		}
		return newPart(make([]float64, dim), cov)
	}
	x := slices.Repeat([][]float64{{1}}, dim)
	var alone, both reading
	newMixture([]part{round(1)}, []float64{1}).read(&alone, x)
	newMixture([]part{round(1), round(1e-30)}, []float64{1, 1}).read(&both, x)
	if got, want := both.logDensity[0], alone.logDensity[0]-math.Ln2; math.Abs(got-want) > 1e-9 {
		t.Errorf("the log-density is %v, want %v", got, want)
	}
}

func TestFitFindsARowOfModes(t *testing.T) {
	const n, modes = 4000, 8
	x := [][]float64{make([]float64, n)}
	vec.NewRand(1, 0).Normal(x[0])
	for i := range x[0] {
		x[0][i] += 100 * float64(i%modes)
	}
	var r reading
	fitMixture(x).read(&r, x)
	if got, best := mean(r.logDensity), -math.Log(modes)-0.5*math.Log(2*math.Pi*math.E); got < best-0.1 {
		t.Errorf("the mean log-density is %.3f, and the truth's %.3f", got, best)
	}
}
