package stream

import (
	"errors"
	"math"
	"slices"

	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/vec"
)

// A family is what one leg makes of one part.
type family struct {
	before, predicted site.Component // before is empty for a flat belief
	after             site.Mixture   // its mass is the part's share of the evidence
	misread, curved   bool           // the reading, or the step, failed its test
}

type families []family

func (all families) logMass() float64 {
	logs := make([]float64, len(all))
	for k := range all {
		logs[k] = all[k].after.LogMass()
	}
	return vec.LogSumExp(logs)
}

// doubts returns the shares of the new belief whose reading, and whose step, failed the test.
func (all families) doubts() (misread, curved float64) {
	logZ := all.logMass()
	for _, f := range all {
		share := math.Exp(f.after.LogMass() - logZ)
		if math.IsInf(logZ, -1) { // no mass was found at all
			share = 1
		}
		if f.misread {
			misread += share
		}
		if f.curved {
			curved += share
		}
	}
	return misread, curved
}

// history returns the leg, from the families' parts. A linear step is exact, so
// the history then starts after it.
func (all families) history(inherited []float64, dt float64, r *reading, linearStep bool) *history {
	a := &anchor{inherited: inherited}
	for _, f := range all {
		if linearStep {
			a.mixture, dt = append(a.mixture, f.predicted), 0
		} else {
			a.mixture = append(a.mixture, f.before)
		}
	}
	a.mixture.Scale(-a.mixture.LogMass())
	return (&history{anchor: a}).then(dt, r)
}

// updateParts takes each part of src through the leg.
func (s *mixtureStore) updateParts(src *state, dt float64, r *reading) (families, error) {
	parts, err := s.partsOf(src)
	if errors.Is(err, ErrImproper) { // the step may yet forget the flat directions
		parts, err = make(site.Mixture, 1), nil
	}
	if err != nil {
		return nil, err
	}
	all, predicted := make(families, len(parts)), make(site.Mixture, len(parts))
	s.leaders, s.heaviest = s.leaders[:0], math.Inf(-1)
	for k, part := range parts {
		from := src
		if src.sum.parts != nil {
			from = &s.from
			err = s.pack(from, part)
		}
		if err == nil {
			all[k], err = s.updatePart(from, part, dt, r)
		}
		if err != nil {
			return nil, err
		}
		predicted[k] = all[k].predicted
	}
	if r != nil && r.sensor.fitted {
		err = r.coversPrior(predicted.Points())
	}
	return all, err
}

// updatePart takes a part, which from holds packed, through the leg.
func (s *mixtureStore) updatePart(from *state, part site.Component, dt float64, r *reading) (f family, err error) {
	f.before = part
	f.predicted, err = s.predictPart(from, dt)
	if err != nil {
		return f, err
	}
	f.predicted.LogW += part.LogW
	f.after, f.misread, err = s.readPart(f.predicted, r)
	s.heaviest = max(s.heaviest, f.after.LogMass())
	linearised, matters := dt > 0 && s.motion.dt == 0, f.after.LogMass()-s.heaviest > math.Log(tolerableMisfit/mostParts)
	if linearised && matters && err == nil {
		f.curved, err = s.tooCurved(from, part, f.predicted, f.after.Merged())
	}
	return f, err
}

// gather sets next.parts from the families, and returns the log of their mass.
func (s *mixtureStore) gather(next *sum, all families) (logZ float64, err error) {
	logZ = all.logMass()
	switch {
	case math.IsInf(logZ, -1):
		return 0, errImpossible
	case !(math.Abs(logZ) <= math.MaxFloat64):
		return 0, errOverflow
	}
	var parts site.Mixture
	for _, f := range all {
		f.after.Scale(-logZ)
		parts = append(parts, s.reduce(f.after)...)
	}
	next.parts = s.reduce(parts)
	return logZ, nil
}

func (s *mixtureStore) reduce(m site.Mixture) site.Mixture {
	if len(m) < 2 {
		return m
	}
	return s.fit.Reduce(m, mostParts)
}

// predictPart returns the packed Gaussian from, dt later. It leaves that in s.g too.
func (s *mixtureStore) predictPart(from *state, dt float64) (site.Component, error) {
	err := s.move(from.x, dt)
	if err != nil {
		return site.Component{}, err
	}
	logW, err := s.finish(&s.onto)
	if err != nil {
		return site.Component{}, err
	}
	return s.unpack(&s.onto, logW)
}

// readPart returns the part that predictPart has just given, times the reading.
// It reports whether that failed its test.
func (s *mixtureStore) readPart(predicted site.Component, r *reading) (m site.Mixture, failed bool, err error) {
	m = site.Mixture{predicted}
	if r == nil {
		return m, false, nil
	}
	if r.sensor.rows != nil {
		logZ, err := s.gaussianStore.step(&s.onto, &s.onto, 0, r)
		if errors.Is(err, ErrContradiction) {
			return nil, false, nil
		}
		if err == nil {
			m[0], err = s.unpack(&s.onto, predicted.LogW+logZ)
		}
		return m, false, err
	}
	f := &s.fit
	f.point = r.point(f.point, s.n)
	for k, term := range f.sites[r.sensor] {
		if k > 0 && len(m) > 1 {
			logMass := m.LogMass()
			m.Scale(-logMass)
			m = s.reduce(m)
			m.Scale(logMass)
		}
		f.base = term.Bind(f.base[:0], f.point)
		if k == len(s.leaders) {
			s.leaders = append(s.leaders, math.Inf(-1))
		}
		var product site.Mixture
		for _, c := range m {
			var fit site.Fit
			product, fit = f.Split(product, term, f.base, c, s.leaders[k])
			s.leaders[k] = max(s.leaders[k], c.LogW+fit.LogZ)
			share := math.Exp(c.LogW - m.LogMass() + predicted.LogW)
			switch {
			case share*fit.Undefined > mostUndefined:
				return nil, false, errUndefined(fit)
			case fit.Misfit > site.Bad:
				failed = true
			case fit.Status == site.Diverged:
				return nil, false, errNoVariance
			}
		}
		m = product
	}
	return m, failed, nil
}

// tooCurved judges the step that was just linearised about a part, which from holds packed.
func (s *mixtureStore) tooCurved(from *state, part, predicted, posterior site.Component) (bool, error) {
	curvature := 0.0
	for i := 0; i < s.n*s.n; i += s.n + 1 {
		if predicted.Cov[i] > 0 {
			curvature = max(curvature, s.fit.line.Residual[i]/predicted.Cov[i])
		}
	}
	if curvature > mostCurvature || curvature > slightCurvature && s.fit.Skewness(s.fit.curved, part) > mostSkewness {
		return true, nil
	}
	misfit, err := s.stepMisfit(slices.Concat(posterior.Mean, posterior.Cov), from)
	return misfit >= site.Doubtful, err
}
