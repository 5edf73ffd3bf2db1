package smc

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/vec"
)

// DefaultParticles is the size of a result when none is asked for.
const DefaultParticles = 1 << 15

const (
	fewestParticles = 16 * islands
	defaultBudget   = 4 << 30
	cloudsHeld      = 4 // at once, by a run and its caller
	maxStages       = 1000
)

// Run samples the target. When it cannot vouch for a sample, the error is a
// [Collapse] or an [Unbounded].
func Run(ctx context.Context, t Target, o Options) (*Result, error) {
	o.Particles = max(cmp.Or(o.Particles, DefaultParticles), fewestParticles)
	if err := CheckSize(o.Particles, cloudsHeld*(t.Dim+3), cmp.Or(o.Budget, defaultBudget)); err != nil {
		return nil, err
	}
	s := &sampler{Target: t, Options: o, ctx: ctx}
	s.workers = &sync.Pool{New: func() any { return &worker{model: t.NewModel()} }}
	if len(t.Flat) > 0 {
		if err := s.confine(); err != nil {
			return nil, err
		}
		s.sighted = s.scout()
		return s.finish()
	}
	if err := s.start(o.Particles); err != nil {
		return nil, err
	}
	logW := make([]float64, o.Particles)
	vec.Add(logW, s.cloud.logW, s.cloud.logL)
	if t.Fixed {
		return Weighted(s.cloud.u, logW)
	}
	s.sighted = s.scout()
	unseen := s.sighted != nil && vec.Max(s.sighted.logL) > vec.Max(logW)+1
	if d := Diagnose(logW); healthy(d, 4) && !unseen {
		return newResult(s.cloud.u, logW, []divergence.Diagnostics{d}, true), nil
	}
	if err := s.temper(nil); err != nil {
		return nil, err
	}
	return s.finish()
}

// healthy reports whether weights are reliable, and waste at most the given factor.
func healthy(d divergence.Diagnostics, waste float64) bool {
	return d.Reliable && d.ESS*waste >= float64(d.N)
}

// CheckSize refuses n particles, of so many numbers each, that exceed a budget in bytes.
func CheckSize(n, numbers int, budget int64) error {
	if most := budget / 8 / int64(numbers); int64(n) > most {
		return fmt.Errorf("%w: %d particles would need over %.4g MB: ask for at most %d", fault.ErrTooLarge, n, float64(budget)/(1<<20), most)
	}
	return nil
}

// EnoughAtoms is the effective number of points that cannot move on which an
// answer may rest, if there were many more to begin with.
const EnoughAtoms = 50

// Weighted returns points that cannot move as a result, unless their weights
// have collapsed. It keeps its arguments, and may change them.
func Weighted(u [][]float64, logW []float64) (*Result, error) {
	d := Diagnose(logW)
	if !d.Reliable || d.ESS < min(EnoughAtoms, float64(d.N)/4) {
		return nil, collapsed(d)
	}
	return newResult(u, logW, []divergence.Diagnostics{d}, true), nil
}

func collapsed(d divergence.Diagnostics) error {
	if d.ESS == 0 {
		return collapsef("it is zero at all %d particles", d.N)
	}
	return collapsef("it leaves %.1f effective particles of %d (Pareto k %.2f)", d.ESS, d.N, d.ParetoK)
}

// population returns the number of particles to temper.
func (s *sampler) population() int { return max(s.Particles/4, 1024, 128*s.Dim) }

// temper takes the particles to β = 1, and leaves them weighted. It stops early
// if abandon, which may be nil, returns true after a reweighting.
func (s *sampler) temper(abandon func() bool) error {
	if isZero(vec.Max(s.cloud.logW)) {
		return collapsed(divergence.Diagnostics{N: s.cloud.len()})
	}
	for {
		s.raise()
		if s.Progress != nil {
			s.Progress("tempering", int(100*s.beta), 100)
		}
		switch {
		case isZero(vec.Max(s.cloud.logW)):
			return collapsef("no particle found a point where every factor is positive")
		case s.beta == 1 || abandon != nil && abandon():
			return nil
		case len(s.stages) == maxStages:
			return collapsef("%d stages of tempering did not reach it from the prior", maxStages)
		}
		if err := s.rejuvenate(s.population()); err != nil {
			return err
		}
	}
}

// raise raises β as far as keeps half the particles effective and the weights'
// tail light, and reweights.
func (s *sampler) raise() {
	c := s.cloud
	gain := make([]float64, c.len())
	step := halvingStep(c.logL, c.logW, 1-s.beta)
	var d divergence.Diagnostics
	for tries := 0; ; tries++ {
		vec.Affine(gain, step, c.logL, 0)
		if d = Diagnose(gain); d.Reliable || d.ESS == 0 || tries == 3 {
			break
		}
		step /= 2
	}
	vec.Add(c.logW, c.logW, gain)
	s.stages = append(s.stages, d)
	if step == 1-s.beta {
		s.beta = 1
	} else {
		s.beta += step
	}
}

// halvingStep returns the largest step up to limit at which the weights L^step
// have an ESS of half the particles that have any weight.
func halvingStep(logL, logW []float64, limit float64) float64 {
	var relative []float64
	for i, v := range logL {
		if !isZero(logW[i]) {
			relative = append(relative, v)
		}
	}
	vec.Affine(relative, 1, relative, -vec.Max(relative))
	w := make([]float64, len(relative))
	keepsHalf := func(step float64) bool {
		vec.Affine(w, step, relative, 0)
		vec.Exp(w, w)
		sum := vec.Sum(w)
		return 2*sum*sum >= float64(len(w))*vec.Dot(w, w)
	}
	if keepsHalf(limit) {
		return limit
	}
	// At the lower end no weight is under 1/e, so more than half the ESS is left.
	lo, hi := -math.Log(-slices.Min(relative)), math.Log(limit)
	for hi-lo > 0.02 {
		if mid := (lo + hi) / 2; keepsHalf(math.Exp(mid)) {
			lo = mid
		} else {
			hi = mid
		}
	}
	return math.Exp(lo)
}
