package gauss

import (
	"context"
	"math"

	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

// A worker is the scratch space of one sweep.
type worker struct {
	*Solution
	ctx      context.Context
	progress func(stage string, done, total int)
	work     int   // multiplications since the context was last checked
	budget   int64 // its share of the plan's

	g        sqrtinfo.Gaussian
	info     sqrtinfo.Information
	whitener whitener
	spread   sqrtinfo.Spread
	site     sqrtinfo.Quadratic
	suspects []suspect
	sharpest float64 // the largest precision among the nodes
	watch    watch
	stack    []float64 // packed messages on the way up, covariances on the way down
	x, y     []float64
	given    []float64 // for means alone, which may run beside covariances
	cols     []int32
}

func (s *Solver) worker(ctx context.Context, sol *Solution) *worker {
	w := s.workers.Get().(*worker)
	w.Solution, w.ctx, w.work, w.budget = sol, ctx, 0, s.budget
	return w
}

func (w *worker) release() {
	s := w.plan
	w.Solution, w.ctx, w.progress = nil, nil, nil
	s.workers.Put(w)
}

// tick counts work done at clique c, and now and then looks up from it.
func (w *worker) tick(stage string, c int32, work int) error {
	if w.work += work + 100; w.work < 1<<23 {
		return nil
	}
	return w.lookUp(stage, c)
}

const (
	stageUp   = "eliminating"
	stageDown = "smoothing"
)

func (w *worker) lookUp(stage string, c int32) error {
	w.work = 0
	if done, total := int(c), w.plan.tree.Len(); w.progress != nil {
		if stage == stageDown {
			done = total - done
		}
		w.progress(stage, done, total)
	}
	return w.ctx.Err()
}

// start returns a worker on an empty solution.
func (s *Solver) start(ctx context.Context, in *problem.Inputs, sites Sites) (w *worker, err error) {
	in, sites = s.excerpt.inputs(in, sites)
	in, err = s.sums.inputs(in)
	if err != nil {
		return nil, err
	}
	w = s.worker(ctx, &Solution{plan: s, in: in, sites: sites})
	w.progress = in.Progress
	if w.forms, err = s.formsFor(&w.whitener, in); err == nil {
		err = ctx.Err()
	}
	if err != nil {
		w.release()
		return nil, err
	}
	return w, nil
}

// Solve runs the plan.
func (s *Solver) Solve(ctx context.Context, in *problem.Inputs) (problem.Solution, error) {
	sol, err := s.SolveSites(ctx, in, nil)
	if err != nil {
		return nil, err
	}
	return sol, nil
}

// SolveSites runs the plan with Gaussian stand-ins for the nodes that are not
// linear. With sites, Settings.EvidenceOnly is ignored, and the cost includes
// [Solution.Local]. If their negative precisions leave the total indefinite, the
// error is fault.ErrImproper.
func (s *Solver) SolveSites(ctx context.Context, in *problem.Inputs, sites Sites) (*Solution, error) {
	w, err := s.start(ctx, in, sites)
	if err != nil {
		return nil, err
	}
	defer w.release()
	if w.solveDusted() {
		return w.Solution, nil
	}
	if err := w.solve(sites != nil || !in.EvidenceOnly); err != nil {
		return nil, err
	}
	return w.Solution, nil
}

// solve finds log Z and, with smooth set, the marginals.
func (w *worker) solve(smooth bool) error {
	if smooth && w.suitsCholesky() {
		if ok, err := w.cholesky(); ok || err != nil {
			return err
		}
	}
	if err := w.upward(smooth); err != nil || !smooth {
		return err
	}
	return w.smooth()
}

// smooth finds the marginals once the upward sweep is done.
func (w *worker) smooth() error {
	if err := w.downward(); err != nil {
		return err
	}
	if w.delicate {
		var loss float64
		if loss, w.unstable = w.probe(); !(loss < tolerated) {
			w.refiltered, w.moments = true, w.plan.newMoments(true, w.sites != nil)
			if err := w.twoFilter(w.mean, &w.moments); err != nil {
				return err
			}
		}
	}
	return w.checkFinite()
}

// checkFinite reports moments that overflowed.
func (w *worker) checkFinite() error {
	s := w.plan
	finite := sqrtinfo.Finite(w.mean)
	for _, chunk := range w.store.chunks {
		// A variance that is not finite makes the sweep delicate.
		finite = finite && (!w.delicate && !w.refiltered || sqrtinfo.Finite(chunk))
	}
	for c := int32(s.tree.Len()) - 1; !finite && c >= 0; c-- {
		k := s.height(c)
		if !sqrtinfo.Finite(w.mean[s.base(c):][:k]) || !sqrtinfo.Finite(w.store.from(w.frontal[c])[:k*k]) {
			return s.overflow(c)
		}
	}
	return nil
}

func (s *Solver) overflow(c int32) error {
	return s.graph.VarError(s.tree.Vars(c)[0], fault.ErrDegenerate,
		"its moments or the evidence exceed %.0e: rescale the model, or look for a transition that explodes", math.MaxFloat64/2)
}
