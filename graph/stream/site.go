package stream

import (
	"errors"
	"fmt"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// A fitter is what a Gaussian store needs for factors that are not linear.
type fitter struct {
	site.Worker
	sites map[*sensor][]*site.Site // shared, and never changed

	dt       float64 // across which curved is the step, or 0
	curved   factor.Generative
	additive bool
	line     site.Linearisation

	moments, point, base, work []float64
	given                      sqrtinfo.Conditional
	spread                     sqrtinfo.Spread
	standIn                    sqrtinfo.Quadratic
}

// sitesOf splits the sensor into sites on a state of n coordinates.
func (s *sensor) sitesOf(n int) ([]*site.Site, error) {
	columns := slices.Repeat([]int{-1}, n+len(s.values))
	for j := range n {
		columns[s.at+j] = j
	}
	return site.Of(s.density, columns)
}

var errFlatSite = fmt.Errorf("%w: it is not linear, so it needs a proper belief: use a proper prior, or start with linear readings", ErrImproper)

// momentsOf returns the mean and covariance of s.g, in working memory.
func (s *gaussianStore) momentsOf() (mean, cov []float64, err error) {
	if s.fit.moments, err = s.appendMoments(s.fit.moments[:0]); errors.Is(err, ErrImproper) {
		return nil, nil, errFlatSite
	} else if err != nil {
		return nil, nil, err
	}
	return s.fit.moments[:s.n], s.fit.moments[s.n:], nil
}

// match multiplies s.g by the Gaussians that give it the mean and covariance
// that the reading itself would: one pass of expectation propagation. It
// does the same to other, unless that is nil.
func (s *gaussianStore) match(r *reading, other *sqrtinfo.Gaussian) error {
	f := &s.fit
	f.point = r.point(f.point, s.n)
	f.Audit = true
	err := s.askFit(r, (*reading).coversPrior)
	if err != nil {
		return err
	}
	for _, term := range f.sites[r.sensor] {
		mean, cov, err := s.momentsOf()
		if err != nil {
			return err
		}
		f.base = term.Bind(f.base[:0], f.point)
		term, base := f.Narrow(term, f.base, mean, cov)
		fit := f.Absorb(term, base, mean, cov)
		if err := s.judge(fit); err != nil {
			return err
		}
		q, scale := &f.standIn, s.g.Scale
		q.Centre, q.Shift, q.Precision = mean, dense.Zeros(q.Shift, s.n), dense.Zeros(q.Precision, s.n*s.n)
		term.Lift(q.Shift, q.Precision, mean, f.StandIn(term))
		if other != nil {
			other.AddQuadratic(q, s.own)
		}
		vec.Sub(q.Centre, mean, s.centre)
		s.g.AddQuadratic(q, s.own)
		if _, err := s.g.Eliminate(s.n); err != nil {
			return errNoVariance
		}
		s.g.Scale = scale
		s.g.Scale.AddLog(fit.LogZ)
	}
	return s.askFit(r, (*reading).covers)
}

// askFit puts a question about the belief s.g to a fitted sensor.
func (s *gaussianStore) askFit(r *reading, ask func(r *reading, x [][]float64, logW []float64) error) error {
	if !r.sensor.fitted {
		return nil
	}
	mean, cov, err := s.momentsOf()
	if err != nil {
		return err
	}
	x, logW := s.fit.Points(mean, cov)
	return ask(r, x, logW)
}

// mostUndefined is the share of a belief on which a log-density may be NaN. More
// than that is not explained by a Gaussian's tail.
const mostUndefined = 0.01

func errUndefined(fit site.Fit) error {
	return fmt.Errorf("its log-density is NaN on %.0f%% of the belief: an argument, such as a variance, has left its range", 100*fit.Undefined)
}

var errNoVariance = fmt.Errorf("%w: it would leave the belief with no finite variance", ErrImproper)

// judge refuses a fit that failed, or that a Gaussian does not stand for.
func (s *gaussianStore) judge(fit site.Fit) error {
	switch {
	case fit.Undefined > mostUndefined:
		return errUndefined(fit)
	case fit.Status == site.Vanished:
		return errImpossible
	case fit.Status != site.Fitted:
		return errNoVariance
	case fit.Misfit > site.Bad && !s.spec.AcceptMisfit:
		return fmt.Errorf("%w: the belief would be far from any Gaussian: leave Method unset, or use AcceptMisfit", ErrDegenerate)
	}
	return nil
}

// linearise sets s.motion to the regression of the curved step on the belief p.
func (s *gaussianStore) linearise(p []float64) error {
	s.load(p)
	mean, cov, err := s.momentsOf()
	if err != nil {
		return fmt.Errorf("the step: %w", err)
	}
	f, m := &s.fit, &s.motion
	if !f.Linearise(&f.line, f.curved, f.additive, mean, cov) {
		return fmt.Errorf("the step: it is not finite near the state %v", mean)
	}
	f.line.Form(&m.ownForm)
	m.use(&m.ownForm)
	return nil
}

// auditStep refuses a linearised step from src to dst, if the reading has said so
// much about its curvature that it was wrong to count that as noise.
func (s *gaussianStore) auditStep(dst, src *state) (err error) {
	s.fit.moments, err = s.marginal(s.fit.moments[:0], dst)
	if err != nil {
		return err
	}
	misfit, err := s.stepMisfit(s.fit.moments, src)
	if misfit > site.Bad {
		return fmt.Errorf("the step: %w: it curves too much across the belief for sigma points: leave Method unset, or use AcceptMisfit", ErrDegenerate)
	}
	return err
}

// stepMisfit judges the step that was linearised about src, by the posterior mean
// and covariance of the later state.
func (s *gaussianStore) stepMisfit(moments []float64, src *state) (float64, error) {
	n, ld, f := s.n, dense.Pad(s.n), &s.fit
	err := s.join(s.uncentred(src.x), src.x, s.ports)
	if err != nil {
		return 0, err
	}
	// The joint moments of the later state and the earlier, from the conditional of the earlier.
	f.work = dense.Zeros(f.work, 2*n+4*n*n+n*ld)
	mean, cov, padded := f.work[:2*n], f.work[2*n:][:4*n*n], f.work[2*n+4*n*n:]
	copy(mean, moments[:n])
	for i := range n {
		copy(padded[i*ld:], moments[n+i*n:][:n])
	}
	s.joint.Conditional(&f.given, n)
	s.joint.Offset(mean[n:])
	f.given.AddGain(mean[n:], mean[:n])
	f.given.Propagate(&f.spread, padded)
	for i := range n {
		later, earlier := cov[2*n*i:], cov[2*n*(n+i):]
		for j := range n {
			later[j], later[n+j] = padded[i*ld+j], f.spread.FS[j*ld+i]
			earlier[j], earlier[n+j] = f.spread.FS[i*ld+j], f.spread.FF[i*ld+j]
		}
	}
	return f.Misfit(&f.line, mean, cov), nil
}
