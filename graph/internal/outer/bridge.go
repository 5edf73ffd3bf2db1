package outer

import (
	"math"
	"slices"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/vec"
)

// mostEvidenceError is where the samples overlap so little that the error itself is in doubt.
const mostEvidenceError = 0.3

// bridge estimates the evidence by Meng and Wong's bridge between the chains and
// a Gaussian. Each half of the chains meets the Gaussian fitted to the other,
// since a fit to the same draws would be biased. It gives none if they hardly overlap.
func (e *ensemble) bridge(draws *Draws, s *stretch) error {
	const half = chains / 2
	var logZ, variance float64
	for _, fold := range [2][2]int{{0, half}, {half, 0}} {
		own, other := fold[0], fold[1]
		fitted := slices.Concat(s.points[other : other+half]...)
		q := fitMoments(fitted, nil, float64(len(fitted))/2)
		logVolume, work := q.logVolume(), make([]float64, e.Dim())
		fromP := slices.Concat(s.logP[own : own+half]...)
		for i, x := range slices.Concat(s.points[own : own+half]...) {
			fromP[i] += q.distance(x, work)/2 + logVolume
		}
		fromQ := make([]float64, e.affordable(e.work/100, len(fromP), 8*len(fromP)))
		err := e.inBlocks(len(fromQ), func(score Scorer, lo, hi int, rng *vec.Rand) {
			points, logQ := e.newPoints(hi-lo), make([]float64, hi-lo)
			for i, x := range points {
				rng.Normal(x)
				logQ[i] = -vec.Dot(x, x)/2 - logVolume
				q.place(x, x)
			}
			score(fromQ[lo:hi], nil, points)
			for i := range points {
				if fromQ[lo+i] -= logQ[i]; isUndefined(fromQ[lo+i]) {
					fromQ[lo+i] = math.Inf(-1)
				}
			}
		})
		if err != nil {
			return err
		}
		efficiency := errorOf(fromP, nil, func(x []float64) float64 { return chainError(x, half) }).ESS / float64(len(fromP))
		z, err := divergence.BridgeLogZ(fromQ, fromP, divergence.RelativeEfficiency(min(efficiency, 1)))
		if err != nil {
			return nil // the draws stand without their evidence
		}
		logZ, variance = logZ+z.Value/2, variance+z.SE*z.SE/4
	}
	draws.LogZ, draws.LogZSE = logZ, math.Sqrt(variance)
	draws.HasEvidence = draws.LogZSE <= mostEvidenceError
	return nil
}
