package ep

import (
	"context"
	"errors"
	"fmt"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/graph/internal/gauss"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/vec"
)

// A posterior is the Gaussian that an engine arrives at, in the model's numbering.
type posterior interface {
	problem.Localiser
	Marginal(dst []float64, v int32)
	Belief(v int32) belief.Belief
	Joint(vars []int32) (belief.Belief, error)
	Draw(dst [][]float64, vars []int32, rng *vec.Rand) error
}

// An engine takes a run to its fixed point, from where it stands unless it is
// fresh. With fault.ErrNotConverged it returns its last state too.
type engine func(r *run, fresh bool) (posterior, problem.Summary, error)

type solver struct {
	*model
	engine
	explanation string
	strict      bool // answers are tested against the joint density
	// replan plans afresh when factors have changed, since so may have their sites.
	replan func(*problem.Part) (problem.Solver, error)
}

// Plan plans expectation propagation around exact Gaussian sweeps. It declines
// with fault.ErrUnsupported a part that has a discrete variable or a count to
// infer, or a factor to which no Gaussian can be fitted.
//
// Unless s.Asked is set, the solver tests its answer against the joint density,
// and returns fault.ErrDegenerate if it cannot vouch for it.
func Plan(p *problem.Part, s *problem.Settings) (problem.Solver, error) {
	if p.Class == problem.Gaussian {
		return gauss.Plan(p, s)
	}
	m, err := newModelWithin(p, s.Budget)
	if err != nil {
		return nil, err
	}
	sweeps, err := gauss.New(m.Part, s, nil)
	if err != nil {
		return nil, err
	}
	run := func(r *run, fresh bool) (posterior, problem.Summary, error) {
		return (&joint{run: r, sweeps: sweeps}).converge(fresh)
	}
	explanation := m.census() + ", refitted around " + sweeps.Explain()
	if !s.Asked {
		explanation += "; then tested against the joint density"
	}
	return &solver{model: m, engine: run, explanation: explanation, strict: !s.Asked, replan: again(Plan, *s)}, nil
}

func again(plan func(*problem.Part, *problem.Settings) (problem.Solver, error), s problem.Settings) func(*problem.Part) (problem.Solver, error) {
	return func(p *problem.Part) (problem.Solver, error) { return plan(p, &s) }
}

func newModelWithin(p *problem.Part, budget int64) (*model, error) {
	m, err := newModel(p)
	if err == nil && m.bytes() > budget {
		return nil, p.VarError(p.Vars[0], fault.ErrTooLarge,
			"the Gaussians that stand in for its part's factors need %d MB, and the budget is %d MB: raise the budget", m.bytes()/1e6, budget/1e6)
	}
	return m, err
}

func (m *model) census() string {
	return fmt.Sprintf("sites: %d; transitions by sigma points: %d", len(m.sites), len(m.transitions))
}

func (s *solver) Explain() string { return s.explanation }

func (s *solver) Solve(ctx context.Context, in *problem.Inputs) (problem.Solution, error) {
	if len(in.Changed) > 0 {
		graph, part, bound := *s.whole.Graph, *s.whole, *in
		graph.Factors, part.Graph, bound.Changed = in.Factors, &graph, nil
		fresh, err := s.replan(&part)
		if err != nil {
			return nil, err
		}
		return fresh.Solve(ctx, &bound)
	}
	r := s.newRun(ctx, in)
	defer func() { r.ctx, r.workers = nil, nil }()
	if s.strict {
		return s.solveTested(r)
	}
	sol, err := s.fixedPoint(r)
	if sol == nil {
		return nil, err
	}
	if err != nil {
		return sol, err
	}
	if err := sol.allowForEstimates(s.engine); err != nil {
		return nil, err
	}
	return sol, nil
}

// fixedPoint runs the engine and the audit. With fault.ErrNotConverged it returns the last state too.
func (s *solver) fixedPoint(r *run) (*solution, error) {
	q, summary, unconverged := s.engine(r, true)
	if unconverged != nil && !errors.Is(unconverged, fault.ErrNotConverged) {
		return nil, unconverged
	}
	sol := &solution{run: r, q: q, summary: summary, strict: s.strict}
	if err := sol.audit(); err != nil {
		return nil, err
	}
	return sol, unconverged
}
