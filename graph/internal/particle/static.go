package particle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

// A static solver tempers a whole net.
type static struct {
	// attempts are tried in turn, until one does not collapse.
	attempts []attempt
}

type attempt struct {
	*form
	samples []*atoms
}

// newStatic plans the net that build returns, which it may call twice.
func newStatic(build func() *net) (*static, error) {
	var s static
	for _, centred := range []bool{false, true} {
		n := build()
		samples := n.openPriors(!centred)
		if err := n.direct(); err != nil {
			return nil, err
		}
		a := attempt{newForm(n, centred), samples}
		if !centred || len(samples) != len(s.attempts[0].samples) || s.attempts[0].differs(a.form) {
			s.attempts = append(s.attempts, a)
		}
	}
	return &s, nil
}

func (s *static) Explain() string {
	first := s.attempts[0]
	text := fmt.Sprintf("importance sampling in %d dimensions, tempered as needed", first.coords)
	if len(first.inner) > 0 {
		text += fmt.Sprintf(", with %d discrete variables summed out", len(first.inner))
	}
	return text
}

func (s *static) Solve(ctx context.Context, in *problem.Inputs) (problem.Solution, error) {
	c, err := s.sample(ctx, in)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (s *static) sample(ctx context.Context, in *problem.Inputs) (*cloud, error) {
	first := s.attempts[0]
	c, err := first.run(ctx, in, len(s.attempts) > 1)
	if collapse, ok := errors.AsType[*smc.Collapse](err); ok {
		c, err = s.retry(ctx, in, collapse)
	}
	if err != nil {
		return nil, first.explain(err, in)
	}
	return c, c.allowForEstimates(ctx)
}

// retry runs the other attempts after the first has collapsed. If that was only
// slow, it is given all the time it needs, unless another ends in independent draws.
func (s *static) retry(ctx context.Context, in *problem.Inputs, collapse *smc.Collapse) (*cloud, error) {
	var lastResort *cloud
	for _, a := range s.attempts[1:] {
		c, err := a.run(ctx, in, false)
		if err == nil && (c.result.Independent || !collapse.Hasty) {
			return c, nil
		}
		lastResort = cmp.Or(lastResort, c)
	}
	if !collapse.Hasty {
		return nil, cmp.Or[error](ctx.Err(), collapse)
	}
	c, err := s.attempts[0].run(ctx, in, false)
	if errors.As(err, &collapse) && lastResort != nil {
		return lastResort, nil
	}
	return c, err
}

func (a attempt) run(ctx context.Context, in *problem.Inputs, impatient bool) (*cloud, error) {
	var r *smc.Result
	var err error
	exhaustive := len(a.samples) == 1 && a.coords == 1
	if exhaustive {
		r, err = a.samples[0].reweigh(a.form, in.Values)
	} else {
		n := in.NumParticles(a.defaultParticles())
		if err := smc.CheckSize(n, a.columns, in.Budget); err != nil {
			return nil, err
		}
		r, err = smc.Run(ctx, a.target(in.Values), smc.Options{Particles: n, Seed: in.Seed, Budget: in.Budget, Impatient: impatient, Progress: in.Progress})
	}
	if err != nil {
		return nil, err
	}
	c := newCloud(a.form, r, in)
	c.exhaustive = exhaustive
	for _, sample := range a.samples {
		if err := sample.account(c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// explain puts an error of the sampler in the graph's terms.
func (a attempt) explain(err error, in *problem.Inputs) error {
	var loose *smc.Unbounded
	var collapse *smc.Collapse
	switch {
	case errors.As(err, &loose):
		return a.varError(a.varAt(loose.Coord), fault.ErrImproper, "its factors do not confine it: add a prior or an observation")
	case !errors.As(err, &collapse):
		return err
	}
	remedy := "use more particles, or a prior nearer to where this factor puts the variables"
	switch {
	case a.samples != nil:
		remedy = sampleRemedy
	case a.target(in.Values).Fixed:
		remedy = "use more particles, or give every conditional a density or a noise, so that particles can move"
	}
	if len(a.weighers) == 0 {
		return a.varError(0, fault.ErrDegenerate, "%s: %s", collapse.Reason, remedy)
	}
	return a.nodeError(a.sharpest(in), fault.ErrDegenerate, "%s: %s", collapse.Reason, remedy)
}

// sharpest returns the node whose logarithm varies most over draws of the owners,
// counting first how often it is zero.
func (f *form) sharpest(in *problem.Inputs) *node {
	m, n := f.trial(in)
	shortfall := make([]float64, len(f.weighers))
	for j, i := range f.weighers {
		logs := make([]float64, n)
		m.weigh(logs, i, none)
		shortfall[j] = math.Max(vec.Max(logs), -1e100) - vec.Sum(logs)/float64(n)
	}
	return &f.nodes[f.weighers[slices.Index(shortfall, slices.Max(shortfall))]]
}
