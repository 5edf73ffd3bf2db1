package nest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/outer"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
)

// The most outer coordinates for which each method is tried unasked.
const (
	fewest       = 3
	mostExpanded = 6
	mostWeighed  = 16
	mostTempered = 32
)

// A Solver is the plan for one connected part.
type Solver struct {
	*joint
	asked problem.Method
	dim   int // the number of outer coordinates

	order []func() outcome // the nestings, best first
}

// An outcome is a nesting, which is nil if there is none of its kind, or an error.
type outcome struct {
	*nesting
	err error
}

func outcomeOf(m *model, err error) outcome {
	if m == nil {
		return outcome{err: err}
	}
	return outcome{nesting: newNesting(m)}
}

// Plan plans a connected part for the method that was asked for, or for any. It
// declines with fault.ErrUnsupported a part that has an unobserved count, a factor with
// no density or with an estimation error, or discrete variables too entangled to sum out.
func Plan(p *problem.Part, settings *problem.Settings, asked problem.Method) (*Solver, error) {
	j, err := newJoint(p, settings)
	if err != nil {
		return nil, err
	}
	if len(j.fitted) > 0 {
		return nil, unsupported("factor %s was fitted, and its error would be lost", p.NodeName(j.fitted[0]))
	}
	m, err := j.reduce()
	if err != nil {
		return nil, err
	}
	terms := split(j.g, m.density)
	layers := m.findLayers(terms)
	if len(layers) > 0 && m.centreRecursions(terms, layers[0].leaves) {
		terms = split(j.g, m.density)
		layers = m.findLayers(terms)
	}
	s := &Solver{joint: j, asked: asked, dim: len(m.coordinates)}
	for _, l := range layers {
		s.dim -= len(l.leaves) - len(l.inexact)
	}
	if asked == problem.Particles && s.dim > mostTempered {
		return nil, unsupported("%d coordinates are left after elimination, and at most %d can be tempered", s.dim, mostTempered)
	}
	// Eliminating is worth a hundred times the work of the plain density, which a sampler would need far more often.
	size := 0
	for _, uses := range j.g.Uses(m.density) {
		size += int(min(uses, 1))
	}
	budget := min(max(3e5, 100*float64(size)), 4e6+10*float64(size))
	nest := func(applies, whiten bool) func() outcome {
		return locked(j, func() outcome {
			if !applies {
				return outcome{}
			}
			return outcomeOf(m.withGaussians(terms, layers, whiten, budget))
		})
	}
	whitens := slices.ContainsFunc(layers, func(l layer) bool { return l.whitens })
	whitened, collapsed := nest(whitens && asked != problem.Laplace, true), nest(s.dim < len(m.coordinates), false)
	plain := locked(j, func() outcome { return outcome{nesting: newNesting(m.clone())} })
	integrated := locked(j, func() outcome {
		if asked != problem.Auto || len(layers) == 0 || !layers[0].whitens || s.dim <= fewest || ruleNodes*size > outer.Costly {
			return outcome{}
		}
		return outcomeOf(m.withQuadrature(terms, layers[0], budget))
	})
	s.order = []func() outcome{integrated, whitened, collapsed, plain}
	// If chains are needed anyway, and a preconditioner is all that they need, eliminating only makes each step dearer.
	funnels := slices.ContainsFunc(layers, func(l layer) bool { return l.funnels })
	if s.method() == problem.HMC && !funnels && len(m.coordinates) <= preconditioned {
		s.order = []func() outcome{plain, collapsed}
	}
	return s, nil
}

// reduce charts the joint, and takes out of it all that is not Gaussian and yet exact.
func (j *joint) reduce() (*model, error) {
	if err := j.checkPossible(); err != nil {
		return nil, err
	}
	m, err := j.chart()
	if err == nil && j.sweeps != nil {
		m.sweep()
	}
	if err == nil {
		err = m.sumDiscrete()
	}
	if err == nil {
		err = m.integrateConjugates()
	}
	if err != nil {
		return nil, err
	}
	if x, ok := j.g.Value(m.density); ok && math.IsInf(x, -1) {
		return nil, j.VarError(j.Vars[0], fault.ErrContradiction, "the factors and readings of its part leave nothing possible")
	}
	m.poolSquares()
	return m, nil
}

// Dim returns the number of coordinates that are left to sample.
func (s *Solver) Dim() int { return s.dim }

// Weighs reports whether so few are left that importance sampling suits them.
func (s *Solver) Weighs() bool { return s.dim <= mostWeighed }

// Opaque reports whether some factor is known only by its values.
func (s *Solver) Opaque() bool { return s.opaque }

// nestings yields those that there are, best first, or an error.
func (s *Solver) nestings(yield func(*nesting, error) bool) {
	for _, next := range s.order {
		if o := next(); o != (outcome{}) && !yield(o.nesting, o.err) {
			return
		}
	}
}

// An attempt is an outer method, by the name that users know it by.
type attempt struct {
	name   problem.Method
	method outer.Method
	text   string
}

var (
	expansion   = attempt{problem.Particles, outer.Expansion, "a tested expansion at the mode"}
	importance  = attempt{problem.Particles, outer.Importance, "importance sampling"}
	hamiltonian = attempt{problem.HMC, outer.Hamiltonian, "No-U-Turn chains"}
	tempering   = attempt{problem.Particles, outer.Tempering, "tempering"}
	laplace     = attempt{problem.Laplace, outer.Laplace, "the Gaussian at the mode"}
)

// attempts lists the methods to try on a nesting, in order.
func (s *Solver) attempts(n *nesting) []attempt {
	switch dim := len(n.inputs); {
	case s.asked == problem.HMC:
		return []attempt{hamiltonian}
	case s.asked == problem.Laplace:
		return []attempt{laplace}
	case s.asked == problem.Particles:
		return []attempt{importance, tempering}
	case n.quadrature != nil:
		return []attempt{importance}
	case dim <= mostExpanded && n.logDensity().Size() > outer.Costly:
		return []attempt{expansion, importance, hamiltonian, tempering}
	case dim <= fewest: // what defeats weights in so few dimensions is a thin tail, which chains would miss too
		return []attempt{importance, tempering, hamiltonian}
	case dim <= mostWeighed:
		return []attempt{importance, hamiltonian, tempering}
	case dim <= mostTempered:
		return []attempt{hamiltonian, tempering}
	}
	return []attempt{hamiltonian}
}

// First returns the method that is tried first.
func (s *Solver) First() problem.Method {
	for n, err := range s.nestings {
		if err == nil {
			return s.attempts(n)[0].name
		}
	}
	return s.method()
}

// method returns the one that suits the number of coordinates to sample.
func (s *Solver) method() problem.Method {
	if s.asked == problem.Auto && s.Weighs() {
		return problem.Particles
	}
	return cmp.Or(s.asked, problem.HMC)
}

// Explain says what is nested in what, and what a density costs.
func (s *Solver) Explain() string {
	for n, err := range s.nestings {
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%s over %s; multiply-adds in one density: %d", s.attempts(n)[0].text, n.describe(), n.logDensity().Size())
	}
	return ""
}

// Solve tries each method on each nesting, until one passes its diagnostics.
func (s *Solver) Solve(ctx context.Context, in *problem.Inputs) (problem.Solution, error) {
	for _, kind := range in.Changed {
		was, ok := s.Factors[kind].(factor.Generative)
		if now, still := in.Factors[kind].(factor.Generative); ok && still && was.NoiseDim() != now.NoiseDim() && len(s.recorder.Params) > 0 {
			return nil, unsupported("these parameters change which factors have noise")
		}
	}
	if !s.serves(in) {
		graph, part := *s.Graph, *s.Part
		graph.Factors, part.Graph = in.Factors, &graph
		settings := *in.Settings
		settings.Readings = in.Values
		fresh, err := Plan(&part, &settings, s.asked)
		if err != nil {
			return nil, err
		}
		s = fresh
	}
	var first error
	collapsed := false
	for n, err := range s.nestings {
		if err != nil {
			return nil, err
		}
		var undefined *outer.Undefined
		if len(n.gaussians) == 0 && collapsed && !errors.As(first, &undefined) {
			break // unless rounding spoilt the elimination, it would only be harder without
		}
		t := newTarget(n, in)
		collapsed = len(n.gaussians) > 0 && len(n.sites) == 0
		solution, err := s.solve(ctx, t)
		if n.quadrature != nil && isFailure(err) {
			continue // its far nodes may overflow where the model does not
		}
		if errors.As(err, &undefined) {
			if fault := cmp.Or(t.blame(undefined.Point), t.checkPivots(undefined.Point, true)); fault != nil {
				return nil, problem.Final{Reason: fault}
			}
		}
		if !isFailure(err) {
			return solution, err
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("variable %q: %w", s.VarName(s.Vars[0]), first)
}

func (s *Solver) solve(ctx context.Context, t *target) (problem.Solution, error) {
	in := t.in
	settings := outer.Settings{Seed: in.Seed, Precision: in.Precision, Particles: in.Particles, Crowded: in.Crowded, Budget: in.Budget, Progress: in.Progress}
	if s.asked == problem.Laplace && t.Dim() > outer.MostLaplaceDim {
		return nil, s.VarError(s.Vars[0], fault.ErrTooLarge, "Laplace's method takes %d outer coordinates, and its part has %d: ask for ep, or for no method",
			outer.MostLaplaceDim, t.Dim())
	}
	if err := t.placeRule(ctx, settings); err != nil {
		return nil, err
	}
	var run *outer.Run
	var last error
	for _, a := range s.attempts(t.nesting) {
		if run == nil || t.version > 0 && a.text == tempering.text { // chains may have tuned the coordinates since
			var err error
			if run, err = outer.New(ctx, t, settings); err == nil {
				err = t.checkProper(run)
			}
			if err != nil {
				return nil, err
			}
		}
		draws, err := a.method(run)
		if err == nil {
			err = t.checkArithmetic(draws)
		}
		if err == nil {
			return asSolution(newSolution(ctx, t, draws, a.name, run.Precision))
		}
		var undefined *outer.Undefined
		if errors.As(err, &undefined) || !isFailure(err) {
			return nil, err
		}
		if last == nil || a.name == problem.HMC {
			last = err
		}
	}
	return nil, last
}

// isFailure reports whether err is of a method, so that another may do better.
func isFailure(err error) bool {
	_, final := errors.AsType[problem.Final](err)
	return errors.Is(err, fault.ErrDegenerate) && !final
}

func asSolution(s *solution, err error) (problem.Solution, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// serves reports whether the plan's formulas hold for a run. Parameters are their
// inputs, but readings, priors and opaque factors are written into them.
func (s *Solver) serves(in *problem.Inputs) bool {
	same := &in.Values[0] == &s.readings[0]
	for _, n := range s.Nodes {
		kind := s.Kind[n]
		if slices.Contains(in.Changed, kind) {
			if p, ok := s.Factors[kind].(factor.Parametric); !ok || len(p.Params()) == 0 || s.opaque || s.sweeps != nil {
				return false
			}
		}
		for _, v := range s.Scope(n) {
			if lo, hi := s.Offset[v], s.Offset[v+1]; !same && s.Observed[v] && !slices.Equal(in.Values[lo:hi], s.readings[lo:hi]) {
				return false
			}
		}
	}
	return true
}
