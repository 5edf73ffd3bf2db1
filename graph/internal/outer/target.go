package outer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/vec"
)

// A Target is an unnormalised density on Dim free coordinates. Here a list of
// points is by point: points[i][d] is coordinate d of point i.
type Target interface {
	Dim() int
	// Cost is about the number of multiply-adds in one density.
	Cost() int
	// Draw fills points from something like the prior. They may hold NaN.
	Draw(points [][]float64, rng *vec.Rand)
	// Scorer returns a scorer for one goroutine.
	Scorer() Scorer
	// Report returns the values whose precision matters, by value and then by point.
	Report(points [][]float64) [][]float64
	// Tune may choose coordinates that better suit cloud, a rough sample. It then
	// rewrites that and the other points in them, and returns true. Given no
	// cloud, it only says whether it would.
	Tune(cloud, others [][]float64) bool
}

// A Scorer sets logP to the log-density at the points, and grad, unless it is
// nil, to the gradients. NaN means that the density is not defined.
type Scorer func(logP []float64, grad, points [][]float64)

// A Method samples the target of a run.
type Method func(*Run) (*Draws, error)

// Costly is the [Target.Cost] past which every density counts.
const Costly = 200_000

// DefaultPrecision is the Monte Carlo error of a mean, in posterior deviations.
const DefaultPrecision = 0.03

// Settings steer a run. A zero number means the default.
type Settings struct {
	Seed      uint64
	Precision float64
	Particles int   // the number of weighted draws, in place of Precision
	Crowded   int   // caps the draws that are taken only because they are cheap
	Budget    int64 // bytes
	Progress  func(stage string, done, total int)
}

// A Run is a target, and what is known of its modes.
type Run struct {
	Target
	Settings
	ctx     context.Context
	scorers []Scorer // by worker
	stream  uint64   // the next unused random stream

	modes []*mode // those that matter, heaviest first
	// unseen says that so many modes were met only once that others are likely.
	unseen bool
}

// New finds the modes of a target.
func New(ctx context.Context, t Target, s Settings) (*Run, error) {
	s.Precision = cmp.Or(s.Precision, DefaultPrecision)
	r := &Run{Target: t, Settings: s, ctx: ctx, scorers: make([]Scorer, par.Workers())}
	return r, r.findModes()
}

// Mode returns the peak of the heaviest mode, which the caller must not change.
func (r *Run) Mode() []float64 { return r.modes[0].centre }

// Undefined is the error for a density that is NaN or +∞ at Point, beside its
// mass or wherever it was tried. It is a [fault.ErrDegenerate].
type Undefined struct{ Point []float64 }

func (*Undefined) Error() string { return "degenerate: the density is not defined where it has mass" }
func (*Undefined) Unwrap() error { return fault.ErrDegenerate }

func failed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", fault.ErrDegenerate, fmt.Sprintf(format, args...))
}

func (r *Run) rng() *vec.Rand {
	r.stream++
	return vec.NewRand(r.Seed, r.stream)
}

func (r *Run) report(stage string, done, total int) {
	if r.Progress != nil {
		r.Progress(stage, done, total)
	}
}

func (r *Run) scorer(worker int) Scorer {
	if r.scorers[worker] == nil {
		r.scorers[worker] = r.Scorer()
	}
	return r.scorers[worker]
}

func (r *Run) newPoints(n int) [][]float64 { return belief.NewBlock(n, r.Dim()) }

// affordable returns how many points can be scored in so many multiply-adds, within limits.
func (r *Run) affordable(work float64, fewest, most int) int {
	const overhead = 200 // of a point, however cheap its density
	return max(fewest, int(min(work/float64(r.Cost()+overhead), float64(most))))
}

// checkSize refuses to keep n points that, with their reported values, exceed the budget.
func (r *Run) checkSize(n int) error {
	if need := 16 * int64(n) * int64(r.Dim()+3); r.Budget > 0 && need > r.Budget {
		return fmt.Errorf("%w: %d particles of %d coordinates need %.3g MB, and the budget is %.3g MB: raise it, or ask for less precision",
			fault.ErrTooLarge, n, r.Dim(), float64(need)/1e6, float64(r.Budget)/1e6)
	}
	return nil
}

// inBlocks calls body on pieces of [0, n), on all cores, each with a random stream of its own.
func (r *Run) inBlocks(n int, body func(score Scorer, lo, hi int, rng *vec.Rand)) error {
	size := r.affordable(1<<19, lanes, 256) &^ (lanes - 1)
	if size > 32 {
		size &^= 31
	}
	blocks, first := (n+size-1)/size, r.stream+1
	r.stream += uint64(blocks)
	par.For(blocks, func(worker, b int) {
		if r.ctx.Err() == nil {
			body(r.scorer(worker), b*size, min(n, (b+1)*size), vec.NewRand(r.Seed, first+uint64(b)))
		}
	})
	return r.ctx.Err()
}

// score returns the log-density at the points, and fills grad unless it is nil.
func (r *Run) score(grad, points [][]float64) ([]float64, error) {
	logP := make([]float64, len(points))
	return logP, r.inBlocks(len(points), func(score Scorer, lo, hi int, _ *vec.Rand) {
		if grad == nil {
			score(logP[lo:hi], nil, points[lo:hi])
		} else {
			score(logP[lo:hi], grad[lo:hi], points[lo:hi])
		}
	})
}

func isUndefined(logP float64) bool { return !(logP < math.Inf(1)) }

// An edge lies between a point with a density and one where that is not defined.
type edge struct{ inside, outside []float64 }

const mostEdges = 16

// checkEdges bisects to where the density stops being defined. An overflow far
// from the mass does no harm, but it is an error if the density there is near that of the draws.
func (r *Run) checkEdges(edges []edge, logP []float64) error {
	const halvings, lowShare, margin = 24, 0.02, 2
	if len(edges) == 0 {
		return nil
	}
	level := quantileOf(slices.Clone(logP), lowShare) - margin
	at := slices.Repeat([]float64{math.Inf(-1)}, len(edges))
	err := r.inLanes(len(edges), func(i int, score oracle) {
		inside, outside, middle := slices.Clone(edges[i].inside), edges[i].outside, make([]float64, r.Dim())
		for range halvings {
			vec.Add(middle, inside, outside)
			vec.Affine(middle, 0.5, middle, 0)
			if height := score(nil, middle); isUndefined(height) {
				copy(outside, middle)
			} else {
				at[i] = height
				copy(inside, middle)
			}
		}
	})
	if i := slices.IndexFunc(at, func(height float64) bool { return height > level }); err == nil && i >= 0 {
		return &Undefined{edges[i].outside}
	}
	return err
}

// quantileOf sorts x.
func quantileOf(x []float64, p float64) float64 {
	slices.Sort(x)
	return x[int(p*float64(len(x)-1))]
}

// Unconfined reports whether the density fails to fall, on either side of the
// heaviest mode, between two far distances along coordinate d. It must fall by more than drop.
func (r *Run) Unconfined(d int, near, far, drop float64) (bool, error) {
	points := r.newPoints(4)
	for i, distance := range []float64{near, far, -near, -far} {
		copy(points[i], r.modes[0].centre)
		points[i][d] = distance
	}
	logP, err := r.score(nil, points)
	stays := func(near, far float64) bool { return !math.IsInf(near, 0) && far >= near-drop }
	return stays(logP[0], logP[1]) || stays(logP[2], logP[3]), err
}
