package outer

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/special"
)

// starts returns up to n points with a density. They are draws of the prior, as
// they are, pulled in and pushed out, and points near the origin. Half are the highest of many.
func (r *Run) starts(n int) ([]*peak, error) {
	const tries = 5
	var undefined []float64
	for try, pool := 0, r.affordable(2e6, 2*n, 8*n); try < tries; try, pool = try+1, r.affordable(2e8, pool, 8*pool) {
		points := r.candidates(pool)
		logP, err := r.score(nil, points)
		if err != nil {
			return nil, err
		}
		var peaks []*peak
		for i, x := range points {
			if special.Finite(logP[i]) {
				peaks = append(peaks, &peak{x, logP[i]})
			} else if isUndefined(logP[i]) && i%8 == 0 && undefined == nil {
				undefined = x
			}
		}
		if len(peaks) > n {
			slices.SortStableFunc(peaks[n/2:], higherFirst)
			return peaks[:n], nil
		}
		if len(peaks) >= n/2 || len(peaks) > 0 && try == tries-1 {
			return peaks, nil
		}
	}
	if undefined != nil {
		return nil, &Undefined{undefined}
	}
	return nil, fmt.Errorf("%w: no starting point was found where every factor is positive", fault.ErrDegenerate)
}

func higherFirst(a, b *peak) int { return cmp.Compare(b.logP, a.logP) }

func (r *Run) candidates(n int) [][]float64 {
	// Of each eight, these are multiples of a draw's distance from the median. 0 is a point near the origin.
	reach := [8]float64{1, 0, 1, 4, 1, 0.1, 0, 32}
	points, rng := r.newPoints(n), r.rng()
	r.Draw(points, rng)
	column := make([]float64, n)
	for d := range r.Dim() {
		for i, x := range points {
			if !special.Finite(x[d]) {
				x[d] = 4*rng.Float64() - 2
			}
			column[i] = x[d]
		}
		median := quantileOf(column, 0.5)
		for i, x := range points {
			if k := reach[i%len(reach)]; k == 0 {
				x[d] = 4*rng.Float64() - 2
			} else {
				x[d] = median + k*(x[d]-median)
			}
		}
	}
	return points
}

// scan returns the other peaks on the lines through a mode along each coordinate,
// out to many times the prior's spread. A search can step over a narrow peak that this finds.
func (r *Run) scan(m *mode) ([]*peak, error) {
	const stops, draws, furthest, work, mostPeaks = 129, 32, 32, 5e7, 16
	if r.affordable(work, 0, math.MaxInt32) < stops*r.Dim() || r.Dim() > denseDim {
		return nil, nil
	}
	prior, column := r.candidates(draws), make([]float64, draws)
	points := r.newPoints(stops * r.Dim())
	for d := range r.Dim() {
		for i, x := range prior {
			column[i] = x[d]
		}
		low, middle, high := quantileOf(column, 0.2), quantileOf(column, 0.5), quantileOf(column, 0.8)
		for i, x := range points[d*stops:][:stops] {
			copy(x, m.centre)
			x[d] = middle + (high-low)/2*math.Sinh(math.Asinh(furthest)*float64(2*i+1-stops)/stops)
		}
	}
	logP, err := r.score(nil, points)
	var peaks []*peak
	for i := 1; i < len(points)-1; i++ {
		d, stop := i/stops, i%stops
		if stop == 0 || stop == stops-1 || !(logP[i] > max(logP[i-1], logP[i+1])+1e-6) || !special.Finite(logP[i]) {
			continue
		}
		if own := points[i-1][d] <= m.centre[d] && m.centre[d] <= points[i+1][d]; !own && logP[i] > m.logP-hopeless {
			peaks = append(peaks, &peak{points[i], logP[i]})
		}
	}
	slices.SortStableFunc(peaks, higherFirst)
	return peaks[:min(len(peaks), mostPeaks)], err
}

// hopeless is how far below a mode a peak of a scan may lie, and yet be worth climbing.
const hopeless = 1000

// surprises returns the draws of the prior that lie furthest above what the modes'
// Gaussians expect. A narrow mode has a small basin, which few searches start in and these do.
func (r *Run) surprises(known []*mode) ([]*peak, error) {
	const work, fewest, most = 5e6, 256, 1024
	n := r.affordable(work, 0, most)
	if n < fewest || r.Dim() <= 2 || r.Dim() > 32 {
		return nil, nil
	}
	points, y := r.newPoints(n), make([]float64, r.Dim())
	r.Draw(points, r.rng())
	logP, err := r.score(nil, points)
	if err != nil {
		return nil, err
	}
	var peaks []*peak
	top, share := highest(known).logP, map[*peak]float64{} // of the expected fall from the top
	for i, x := range points {
		expected := math.Inf(-1)
		for _, m := range known {
			expected = max(expected, m.logP-m.distance(x, y)/2)
		}
		if p := (&peak{x, logP[i]}); special.Finite(p.logP) && p.logP > expected+1 {
			peaks, share[p] = append(peaks, p), (top-p.logP)/(top+1-expected)
		}
	}
	slices.SortStableFunc(peaks, func(a, b *peak) int { return cmp.Compare(share[a], share[b]) })
	return peaks[:min(len(peaks), lanes)], nil
}
