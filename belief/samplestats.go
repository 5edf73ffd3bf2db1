package belief

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/points"
	"github.com/loupe/loupe/vec"
)

// Diagnostics returns the worst ESS and Pareto k among the present weights and
// those before any resampling.
func (s *Sample) Diagnostics() divergence.Diagnostics {
	if s.Len() == 0 {
		return divergence.Diagnostics{}
	}
	now, past := s.diagnose(), s.origin.Diagnostics
	if past.N > 0 {
		now.N, now.ESS, now.ParetoK = max(now.N, past.N), min(now.ESS, past.ESS), max(now.ParetoK, past.ParetoK)
		now.Reliable = now.Reliable && past.Reliable
	}
	return now
}

// MeanSE returns the Monte Carlo standard error of each coordinate's mean.
func (s *Sample) MeanSE() []float64 {
	if s.origin.MeanSE != nil {
		return slices.Clone(s.origin.MeanSE)
	}
	return independentSE(s.x, s.w)
}

// Moments returns the weighted mean and covariance, with no small-sample correction.
func (s *Sample) Moments() ([]float64, *mat.SymDense, error) {
	if err := Check(s); err != nil {
		return nil, nil, err
	}
	mean, cov := points.Moments(s.x, s.w)
	if err := checkFinite("cov", cov); err != nil {
		return nil, nil, fmt.Errorf("the sample's spread overflows: %w", err)
	}
	return mean, mat.NewSymDense(s.Dim(), cov), nil
}

// Entropy returns the weighted mean of −LogProb.
func (s *Sample) Entropy() (float64, error) {
	if err := Check(s); err != nil {
		return 0, err
	}
	logs := make([]float64, s.Len())
	s.LogProbs(logs, s.x)
	return -expectation(s.w, logs), checkLogs("the target's log-density", logs)
}

// quantile returns the least point of positive weight at which the running sum of
// weights reaches p, to within its rounding. It selects, in linear time, as Hoare's Find does.
func (s *Sample) quantile(d int, p float64) float64 {
	type particle struct{ x, w float64 }
	rest := make([]particle, 0, s.Len())
	for i, x := range s.x[d] {
		if s.w[i] > 0 {
			rest = append(rest, particle{x, s.w[i]})
		}
	}
	need := p * vec.Sum(s.w) * (1 - epsilon*float64(len(rest)))
	if p == 1 {
		need = math.Inf(1)
	}
	rng := vec.NewRand(0, 0) // for pivots that no order of the points can defeat
	for {
		pivot := rest[int(rng.Float64()*float64(len(rest)))].x
		// Put those below the pivot in rest[:low], and those above in rest[high:].
		low, high := 0, len(rest)
		var below, at float64
		for i := 0; i < high; {
			switch q := rest[i]; {
			case q.x < pivot:
				below += q.w
				rest[i], rest[low] = rest[low], q
				low++
				i++
			case q.x > pivot:
				high--
				rest[i], rest[high] = rest[high], q
			default:
				at += q.w
				i++
			}
		}
		switch {
		case low > 0 && need <= below:
			rest = rest[:low]
		case high == len(rest) || need <= below+at:
			return pivot
		default:
			need -= below + at
			rest = rest[high:]
		}
	}
}

// independentSE returns √Σ w²(x − mean)², the error of a self-normalised mean
// of independent particles.
func independentSE(x [][]float64, w []float64) []float64 {
	se, terms := make([]float64, len(x)), make([]float64, len(w))
	for d, row := range x {
		points.Centre(terms, row, w)
		vec.Mul(terms, terms, w)
		se[d] = math.Sqrt(vec.Dot(terms, terms))
	}
	return se
}
