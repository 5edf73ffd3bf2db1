package ratio

import (
	"context"
	"fmt"

	"github.com/loupe/loupe/belief"
)

// Fit learns r = p/q from independent draws of each. The samples may be weighted
// and of different sizes; each must be worth at least [MinPoints] points.
//
// It takes a constant, linear or quadratic log-ratio where held-out loss says
// that suffices, and otherwise an ensemble of networks. When p and q barely
// overlap, it multiplies the ratios along a chain of distributions between them.
// A fit that fails its held-out tests is [ErrMisfit].
func Fit(ctx context.Context, p, q *belief.Sample, opts ...Option) (*Fitted, error) {
	s := newSettings(opts)
	cp, cq, err := sampleClasses(p, q, s)
	if err != nil {
		return nil, err
	}
	return fit(ctx, twoSamples(cp, cq), s)
}

// FitPairs learns a simulator's likelihood, as the [Paired] ratio p(x|θ)/p(x).
// theta and x are blocks of the same length: x's point i was simulated from
// theta's point i, and the pairs are independent. The ratio holds wherever θ was
// drawn, under any prior that keeps to there. Otherwise FitPairs is like [Fit].
func FitPairs(ctx context.Context, theta, x [][]float64, opts ...Option) (*Fitted, error) {
	s := newSettings(opts)
	t, err := pairs(theta, x, s)
	if err != nil {
		return nil, err
	}
	return fit(ctx, t, s)
}

func fit(ctx context.Context, t *task, s *settings) (*Fitted, error) {
	scale := newScaler(t, true)
	var chosen []*candidate
	var err error
	if s.network != nil {
		chosen, err = fitNetwork(ctx, newTable(t, scale), s)
	} else {
		chosen, err = search(ctx, t, scale, s)
	}
	if err != nil {
		return nil, err
	}
	return newFitted(t, scale, chosen, s)
}

// fitNetwork trains the network that the caller asked for.
func fitNetwork(ctx context.Context, tb *table, s *settings) ([]*candidate, error) {
	if err := s.network.check(); err != nil {
		return nil, err
	}
	r := jointRecipe(tb.task, *s.network)
	if err := r.shape.Check(); err != nil {
		return nil, fmt.Errorf("ratio: %w", err)
	}
	c, err := newEnsemble(tb, r).complete(ctx, s)
	return []*candidate{c}, err
}

// search returns the links of the best ratio that it can find: one, unless it telescopes.
func search(ctx context.Context, t *task, scale scaler, s *settings) ([]*candidate, error) {
	direct, overlap, err := fitDirectly(ctx, t, scale, standard{lead: ahead}, s)
	if err != nil {
		return nil, err
	}
	if t.thetaDim > 0 && direct == nil {
		return nil, fmt.Errorf("%w: x all but determines θ, so %.0f pairs cannot show the width of the likelihood: "+
			"run more simulations, or draw θ from a narrower range", ErrMisfit, t.ess)
	}
	if t.thetaDim > 0 || overlap >= ampleOverlap {
		return []*candidate{direct}, nil
	}
	chain, err := newTelescope(ctx, t, s).bridge(0, 1)
	switch {
	case direct == nil || ctx.Err() != nil:
		return chain, err
	case err != nil || direct.lead(join(chain).evaluate(t)) > clearlyAhead:
		return []*candidate{direct}, nil
	}
	return chain, nil
}

// A standard is what a single model must meet.
type standard struct {
	overlap float64 // the least loss
	lead    float64 // by which a network must beat the best polynomial
}

// fitDirectly returns the best single model of t and its loss, which measures
// how much p and q overlap. The model is nil if that is below the standard, or
// so little that hardly any points lie where both have mass.
func fitDirectly(ctx context.Context, t *task, scale scaler, want standard, s *settings) (*candidate, float64, error) {
	const fewestShared = 20
	points := t.ess
	if t.thetaDim > 0 {
		points *= float64(len(t.parts[0]) - 1) // each mismatch is a chance to land near the pairs
	}
	minOverlap := max(want.overlap, min(fewestShared/points, ampleOverlap))

	s.report("fitting polynomials", 0, 1)
	polynomials, err := surveyPolynomials(ctx, t, scale)
	if err != nil {
		return nil, 0, err
	}
	s.report("fitting polynomials", 1, 1)
	if polynomials.overlap < minOverlap {
		return nil, polynomials.overlap, nil
	}
	c, err := challenge(ctx, newTable(t, scale), polynomials, want.lead, s)
	if err != nil {
		return nil, 0, err
	}
	loss, _ := scoreHeldOut(t, c).loss()
	if loss < minOverlap {
		return nil, loss, nil
	}
	return c, loss, nil
}
