package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/vec"
)

// belief returns a Gaussian if that has the marginals of st, and otherwise points.
func (s *mixtureStore) belief(st *state) (belief.Belief, error) {
	m := st.sum
	if m.parts == nil || !m.unsettled && m.parts.LooksGaussian() {
		return s.gaussianStore.smooth([]entry{{state: *st}})
	}
	x, logW := m.parts.Points()
	return newSample(x, logW, m.inherited)
}

// newSample returns points whose means have the given errors, as shares of their variances.
func newSample(x [][]float64, logW, shares []float64) (belief.Belief, error) {
	sample, err := belief.NewSample(x, logW)
	if err != nil {
		return nil, err
	}
	w, se := sample.Weights(), make([]float64, len(x))
	cov := site.Moments(x, w).Cov
	for d, share := range shares {
		se[d] = math.Sqrt(share * cov[d*(len(x)+1)])
	}
	diagnostics := divergence.Diagnostics{N: len(w), ESS: 1 / vec.Dot(w, w), ParetoK: math.Inf(-1), Reliable: true}
	return sample.With(belief.Origin{Diagnostics: diagnostics, MeanSE: se})
}

func (s *mixtureStore) smooth(path []entry) (belief.Belief, error) {
	var mixed, unlinearised bool
	for k, e := range path {
		mixed = mixed || e.sum.parts != nil || k > 0 && e.sum.drawn
		unlinearised = unlinearised || k > 0 && e.sum.curved || k < len(path)-1 && e.sum.rough
	}
	switch {
	case len(path) == 1:
		return s.belief(&path[0].state)
	case !mixed || !s.proper(&path[0].state): // a flat belief cannot be drawn from
		return s.gaussianStore.smooth(path)
	case !unlinearised:
		return s.simulateBackward(path)
	}
	b, err := s.drawPath(path)
	if err != nil && s.spec.AcceptMisfit {
		return s.simulateBackward(path)
	}
	return b, err
}

// simulateBackward draws the path's last state, and then each earlier one given
// the next (Godsill, Doucet and West, 2004).
func (s *mixtureStore) simulateBackward(path []entry) (belief.Belief, error) {
	const draws = 8192
	last := &path[len(path)-1].state
	parts, err := s.partsOf(last)
	if err != nil {
		return nil, err
	}
	chart, rng := site.NewChart(parts), vec.NewRand(s.spec.Seed, last.sum.updates)
	later, earlier := belief.NewBlock(s.n, draws), belief.NewBlock(s.n, draws)
	chart.Draw(earlier[:chart.Dim()], rng)
	chart.Place(later, earlier[:chart.Dim()])
	for k := len(path) - 2; k >= 0; k-- {
		dt := path[k+1].time - path[k].time
		if dt == 0 {
			continue
		}
		joint, err := s.jointOver(&path[k].state, dt)
		if err != nil {
			return nil, err
		}
		joint.DrawGiven(earlier, later, rng)
		later, earlier = earlier, later
	}
	shares := slices.Repeat([]float64{1.0 / draws}, s.n)
	for d, share := range last.sum.inherited {
		shares[d] += share
	}
	return newSample(later, nil, shares)
}

// jointOver returns the belief about the state dt after st, and then st's own.
func (s *mixtureStore) jointOver(st *state, dt float64) (joint site.Mixture, err error) {
	parts, err := s.partsOf(st)
	if err != nil {
		return nil, err
	}
	n, ld := s.n, dense.Pad(s.n)
	for _, c := range parts {
		err = s.pack(&s.from, c)
		if err != nil {
			return nil, err
		}
		later, err := s.predictPart(&s.from, dt)
		if err != nil {
			return nil, err
		}
		if !s.motion.affine {
			return nil, fmt.Errorf("the step: %w: a mixture is smoothed only through a conditional", ErrUnsupported)
		}
		gainT, _, _ := s.motion.Parts()
		cross := make([]float64, n*ld) // of the earlier state with the later
		dense.MulAdd(cross, ld, c.Cov, n, 1, gainT, ld, n, n, n)
		cov := make([]float64, 4*n*n)
		for i := range n {
			top, bottom := cov[2*n*i:], cov[2*n*(n+i):]
			for j := range n {
				top[j], top[n+j] = later.Cov[i*n+j], cross[j*ld+i]
				bottom[j], bottom[n+j] = cross[i*ld+j], c.Cov[i*n+j]
			}
		}
		joint = append(joint, site.Component{LogW: c.LogW, Mean: slices.Concat(later.Mean, c.Mean), Cov: cov})
	}
	return joint, nil
}

// drawPath samples the path as one block, through its true steps.
func (s *mixtureStore) drawPath(path []entry) (belief.Belief, error) {
	first := path[0].sum
	past := first.past
	if past == nil {
		parts, err := s.partsOf(&path[0].state)
		if err != nil {
			return nil, err
		}
		past = &history{anchor: &anchor{mixture: parts, inherited: first.inherited}}
	}
	d, err := s.sampleHistory(past, path, mixtureDraws, s.seed(first))
	if errors.Is(err, ErrUnsupported) {
		return nil, fmt.Errorf("%w: look less far back: %s", ErrDegenerate, err.Error())
	}
	if err != nil {
		return nil, err
	}
	return d.belief()
}
