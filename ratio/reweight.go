package ratio

import (
	"fmt"
	"math"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

// Reweighted is a sample after [Reweight].
type Reweighted struct {
	// Sample has the same points, with new weights. Its MeanSE includes the
	// estimation error of a fitted ratio.
	Sample *belief.Sample
	// LogZ is the log of the mean of r under the old weights. LogZSE is its
	// standard error, from the sample and from a fitted ratio together.
	LogZ, LogZSE float64
	divergence.Diagnostics
}

// Reweight multiplies the weight of each point of q by r there, in log space.
// If r = p/q, the result is a sample of p.
//
// When the new weights have collapsed onto a few points it fails with
// [ErrDegenerate], unless given [AcceptCollapse]. When the old or the new lie
// outside a fitted ratio's range it fails with [ErrOutOfRange].
//
// Applying one ratio twice squares the weights, and moves away from p.
func Reweight(q *belief.Sample, r Ratio, opts ...Option) (*Reweighted, error) {
	if err := usable(r); err != nil {
		return nil, err
	}
	if err := belief.Check(q); err != nil {
		return nil, fmt.Errorf("ratio: %w", err)
	}
	if q.Dim() != r.Dim() {
		return nil, fmt.Errorf("ratio: the sample has dimension %d and the ratio takes %d", q.Dim(), r.Dim())
	}
	p, logZ, err := weigh(q, r)
	if err != nil {
		return nil, err
	}
	// By the delta method, the variance of log Σ wr is Σ (new w − old w)².
	change := make([]float64, q.Len())
	vec.Sub(change, p.Weights(), q.Weights())
	result := &Reweighted{p, logZ, math.Sqrt(vec.Dot(change, change)), p.Diagnostics()}
	result.Reliable = !smc.Collapsed(p, result.Diagnostics)
	origin := p.Origin()
	if before := q.Origin(); before.Target != nil {
		origin.Target, origin.LogZ = times(before.Target, r), before.LogZ+logZ
	}
	if ranged, ok := r.(Ranged); ok {
		err := ranged.CoversPrior(q.Points(), q.LogWeights())
		if err != nil {
			return nil, err
		}
	}
	if fitted, ok := r.(Estimated); ok {
		if err := fitted.Covers(p.Points(), p.LogWeights()); err != nil {
			return nil, err
		}
		if origin.MeanSE, err = result.addError(q, fitted.Variants()); err != nil {
			return nil, err
		}
	}
	if !result.Reliable && !newSettings(opts).acceptCollapse {
		return nil, fmt.Errorf("%w: reweighting leaves %.3g effective points of %d, with Pareto k %.2f: "+
			"draw more, or from nearer the target", ErrDegenerate, result.ESS, q.Len(), result.ParetoK)
	}
	if result.Sample, err = p.With(origin); err != nil {
		return nil, fmt.Errorf("ratio: %w", err)
	}
	return result, nil
}

func weigh(q *belief.Sample, r Ratio) (*belief.Sample, float64, error) {
	logR := make([]float64, q.Len())
	r.LogRatios(logR, q.Points())
	p, logZ, err := q.Reweight(logR)
	if err != nil {
		return nil, 0, fmt.Errorf("ratio: %w", err)
	}
	return p, logZ, nil
}

// addError adds the variants' spread to LogZSE, and returns the errors of the means with it.
func (r *Reweighted) addError(q *belief.Sample, variants []Ratio) (meanSE []float64, err error) {
	meanSE = r.Sample.MeanSE()
	scale := 1 / math.Sqrt(float64(len(variants)))
	for _, v := range variants {
		p, logZ, err := weigh(q, v)
		if err != nil {
			return nil, err
		}
		r.LogZSE = math.Hypot(r.LogZSE, scale*(logZ-r.LogZ))
		for d, x := range q.Points() {
			meanSE[d] = math.Hypot(meanSE[d], scale*(vec.Dot(p.Weights(), x)-vec.Dot(r.Sample.Weights(), x)))
		}
	}
	return meanSE, nil
}

// times returns the density b·r.
func times(b belief.Belief, r Ratio) belief.Belief {
	return belief.NewBlockPotential(b.Dim(), func(dst []float64, x [][]float64) {
		logR := make([]float64, len(dst))
		belief.LogProbs(dst, b, x)
		r.LogRatios(logR, x)
		for i, logB := range dst {
			if !math.IsInf(logB, -1) {
				dst[i] += logR[i]
			}
		}
	})
}
