package site

import (
	"math"
	"slices"

	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/special"
)

// Narrow returns s and its base without the projections that it ignores, as far as
// trials across a Gaussian on the free coordinates can tell. A Go function takes a
// whole state, and may read two coordinates of it. A rule in the others would only
// move them by its error.
func (w *Worker) Narrow(s *Site, base, mean, cov []float64) (*Site, []float64) {
	r := s.Dim()
	if r < 2 {
		return s, base
	}
	w.u = sized(w.u, r+r*r)
	s.Project(w.u[:r], w.u[r:], mean, cov)
	w.site, w.base, w.centre = s, base, w.u[:r]
	w.belief.root = dense.Zeros(w.belief.root, r*r)
	for j := range r {
		w.belief.root[j*(r+1)] = 2 * math.Sqrt(max(0, w.u[r+j*(r+1)]))
	}
	z := ruleOf(r, [productDim + 1]int{}, 64).z
	logF, trial := make([]float64, len(z[0])), make([]float64, len(z[0]))
	w.logDensity(logF, z)

	// On a plateau, or outside its support, a function seems to ignore everything.
	levels := slices.Sorted(slices.Values(logF))
	if len(slices.Compact(levels)) < len(logF)/2 || !special.Finite(levels[0]) {
		return s, base
	}
	narrow := &Site{terms: s.terms, slope: make([][]float64, len(s.slope))}
	narrowBase := slices.Clone(base)
	for j, projection := range s.Basis {
		reach := w.belief.root[j*(r+1)]
		w.belief.root[j*(r+1)] = 0
		w.logDensity(trial, z)
		w.belief.root[j*(r+1)] = reach
		ignored := slices.Equal(trial, logF)
		if !ignored {
			narrow.Basis = append(narrow.Basis, projection)
		}
		for i, slope := range s.slope {
			if ignored {
				narrowBase[i] += slope[j] * w.centre[j]
			} else {
				narrow.slope[i] = append(narrow.slope[i], slope[j])
			}
		}
	}
	if narrow.Dim() == r {
		return s, base
	}
	return narrow, narrowBase
}
