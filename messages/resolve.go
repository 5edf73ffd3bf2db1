package messages

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

// A Resolution is a belief as particles.
type Resolution struct {
	// Sample carries the worst diagnostics of all stages, and its means' errors.
	Sample *belief.Sample
	// LogZ estimates the log of the belief's integral, with a standard error.
	LogZ, LogZSE float64
	// Stages has the diagnostics of each reweighting: one, unless it tempered.
	Stages []divergence.Diagnostics
}

// A ResolveOption changes how [Resolve] runs.
type ResolveOption func(*resolver)

// Seed sets the seed. The default is 0.
func Seed(seed uint64) ResolveOption { return func(r *resolver) { r.options.Seed = seed } }

// NumParticles sets how many particles are drawn: 32,768 by default, and never
// fewer than 256. A sample that is only reweighted keeps its size.
func NumParticles(n int) ResolveOption { return func(r *resolver) { r.options.Particles = n } }

// Resolve turns a belief, usually a [Product], into particles, and estimates its
// integral. It draws from one operand and weighs by the others. If those weights
// are poor it tempers: it brings the others in gradually, resampling and moving
// the particles as it goes.
//
// Moving needs every operand's true density. So a product with a sample that does
// not know its target stays on that sample's points, and if its weights collapse
// there, the error is [ErrDegenerate]. A belief with no finite integral is
// [ErrImproper].
func Resolve(ctx context.Context, b belief.Belief, opts ...ResolveOption) (*Resolution, error) {
	if err := belief.Check(b); err != nil {
		return nil, err
	}
	r := resolver{whole: b}
	for _, opt := range opts {
		if opt != nil {
			opt(&r)
		}
	}
	if r.options.Particles < 0 {
		return nil, fmt.Errorf("%d particles: want a positive number", r.options.Particles)
	}
	r.include(b)
	resolution, err := r.resolve(ctx)
	if loose, ok := errors.AsType[*smc.Unbounded](err); ok {
		return nil, fmt.Errorf("%w: nothing in %s confines coordinate %d: multiply it by a prior", ErrImproper, describe(b), loose.Coord)
	}
	return resolution, err
}

// A resolver holds a belief as exp(logScale) times its operands.
type resolver struct {
	whole    belief.Belief
	operands []belief.Belief
	logScale float64
	options  smc.Options
}

func (r *resolver) include(b belief.Belief) {
	operands, logScale := []belief.Belief{b}, 0.0
	if p, ok := b.(*Product); ok {
		operands, logScale = p.Operands()
	}
	r.operands, r.logScale = append(r.operands, operands...), r.logScale+logScale
}

func (r *resolver) resolve(ctx context.Context) (*Resolution, error) {
	opaque := slices.ContainsFunc(r.operands, func(b belief.Belief) bool {
		s, ok := b.(*belief.Sample)
		return ok && s.Estimated()
	})
	var cloud *belief.Sample
	var collapse *smc.Collapse
	for i, b := range r.operands {
		s, ok := b.(*belief.Sample)
		if !ok || s.Estimated() != opaque {
			continue
		}
		resolution, err := r.onPoints(s, slices.Delete(slices.Clone(r.operands), i, i+1))
		if err != nil && !errors.As(err, &collapse) {
			return nil, err
		}
		if err == nil && (opaque || resolution.Stages[0].ESS >= s.Diagnostics().ESS/4) {
			return resolution, nil
		}
		cloud = s
	}
	if opaque {
		return nil, r.degenerate(collapse,
			"a sample that does not know its density cannot move: draw it nearer to the other operands, or use a belief with a density")
	}
	resolution, err := r.temper(ctx, cloud)
	if errors.As(err, &collapse) {
		return nil, r.degenerate(collapse, "use more particles, or operands that overlap more")
	}
	return resolution, err
}

func (r *resolver) degenerate(c *smc.Collapse, remedy string) error {
	return fmt.Errorf("%w: reweighting for %s: %s: %s", ErrDegenerate, describe(r.whole), c.Reason, remedy)
}

// onPoints reweights s by the other operands.
func (r *resolver) onPoints(s *belief.Sample, others []belief.Belief) (*Resolution, error) {
	logR := make([]float64, s.Len())
	by := weigher{operands: others}
	for i, logW := range s.LogWeights() {
		if math.IsInf(logW, -1) {
			logR[i] = logW // the others need not be defined there
		}
	}
	by.add(logR, s.Points())
	if err := by.close(s.Points(), logR); err != nil {
		return nil, err
	}
	by.terms.Settle(logR)
	logW := make([]float64, s.Len())
	vec.Add(logW, logR, s.LogWeights())
	stage := smc.Diagnose(logW)
	if len(others) > 0 {
		if _, err := smc.Weighted(nil, logW); err != nil {
			return nil, err
		}
	}
	product, logZ, err := s.Reweight(logR)
	if err != nil {
		return nil, err
	}
	resolution := &Resolution{LogZ: logZ + r.logScale, Stages: []divergence.Diagnostics{stage}}
	origin := product.Origin()
	for _, b := range others {
		if other, ok := b.(*belief.Sample); ok && other.Estimated() {
			origin.Approximate = true
			if other.LogProbs(logR, s.Points()); !covers(other, product.Weights(), logR) {
				return nil, &smc.Collapse{Reason: "the product lies beyond the points of " + describe(other)}
			}
		}
	}
	if !s.Estimated() {
		origin.Target, origin.LogZ = r.whole, resolution.LogZ
	}
	// The variance of a self-normalised mean of r, relative to its square.
	vec.Sub(logW, product.Weights(), s.Weights())
	repeats := max(1, 1/vec.Dot(s.Weights(), s.Weights())/s.Diagnostics().ESS)
	resolution.LogZSE = math.Sqrt(vec.Dot(logW, logW) * repeats)
	resolution.Sample, err = product.With(origin)
	return resolution, err
}
