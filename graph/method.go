package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/conjugate"
	"github.com/loupe/loupe/graph/internal/ep"
	"github.com/loupe/loupe/graph/internal/gauss"
	"github.com/loupe/loupe/graph/internal/nest"
	"github.com/loupe/loupe/graph/internal/particle"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/graph/internal/table"
	"github.com/loupe/loupe/ratio"
)

// A Method is a way to solve a part of a graph.
type Method string

// The methods. Auto answers each connected part exactly if it can. Otherwise it
// tries one method after another, until one passes its test. Laplace and Loopy
// are not tested, so they are never chosen for you.
const (
	Auto      = Method(problem.Auto)
	Exact     = Method(problem.Exact)
	Particles = Method(problem.Particles) // weighted draws: importance sampling, tempering or a filter
	HMC       = Method(problem.HMC)       // Hamiltonian chains
	Laplace   = Method(problem.Laplace)   // the Gaussian at the mode
	EP        = Method(problem.EP)        // expectation propagation
	Loopy     = Method(problem.Loopy)     // loopy belief propagation
)

var methods = []Method{Auto, Exact, Particles, HMC, Laplace, EP, Loopy}

func (m Method) splitting() problem.Splitting {
	return problem.Splitting{Connected: m.samples(), Predict: m != Exact, KeepExact: m == EP || m == Loopy}
}

// samples reports whether the method's beliefs are draws.
func (m Method) samples() bool { return m == Particles || m == HMC || m == Laplace }

// A candidate is a method that may solve a part. It is planned when first
// needed, and declines with ErrUnsupported.
type candidate struct {
	method Method
	why    string
	plan   func() (problem.Solver, error)
}

// The sizes at which the default changes its first choice.
const (
	// Up to so many dimensions, tempering does not need the gradient that a black box lacks.
	blackBoxDims = 32
	// Past so many coordinates to sample, a Gaussian that passes its test saves minutes.
	manyCoordinates = 5000
)

// candidates lists the ways to solve a part, in the order to try them.
func candidates(part *problem.Part, settings *problem.Settings, asked Method) []candidate {
	row := func(m Method, why string, plan func(*problem.Part, *problem.Settings) (problem.Solver, error)) candidate {
		if asked != Auto && m != Exact {
			why = "it was asked for"
		}
		return candidate{m, why, sync.OnceValues(func() (problem.Solver, error) { return plan(part, settings) })}
	}
	discrete := part.Class == problem.Discrete
	switch {
	case asked == Loopy && discrete:
		return []candidate{row(Loopy, "", table.PlanLoopy)}
	case asked == Loopy:
		return []candidate{row(Loopy, "", ep.PlanLoopy)}
	case asked == EP && discrete:
		return nil
	case asked == EP:
		return []candidate{row(EP, "", ep.Plan)}
	case !asked.samples() && discrete:
		return []candidate{row(Exact, "its variables are discrete", table.Plan)}
	case !asked.samples() && part.Class == problem.Gaussian:
		return []candidate{row(Exact, "its factors are linear-Gaussian", gauss.Plan)}
	}

	closedForm := row(Exact, "its factors are conjugate", conjugate.Plan)
	nested := row(cmp.Or(asked, HMC), "what is exact is eliminated, and the rest is sampled", func(p *problem.Part, s *problem.Settings) (problem.Solver, error) {
		solver, err := nest.Plan(p, s, problem.Method(asked))
		if err != nil {
			return nil, err
		}
		return solver, nil
	})
	particles := row(Particles, "it is small, or a chain", particle.Plan)
	tested := row(EP, "its variables are real, and the answer is tested against the joint density", ep.Plan)
	switch asked {
	case Exact:
		return []candidate{closedForm}
	case HMC, Laplace:
		return []candidate{nested}
	case Auto:
		if _, err := closedForm.plan(); !errors.Is(err, ErrUnsupported) {
			return []candidate{closedForm}
		}
		if part.Dims() > manyCoordinates && isTruncatedGaussian(part) {
			return []candidate{tested, nested, particles}
		}
	}

	solver, _ := nested.plan()
	nesting, ok := solver.(*nest.Solver)
	wantsWeights := asked == Particles || settings.Particles > 0
	order := []candidate{nested, particles, tested}
	switch {
	case !ok, wantsWeights && !nesting.Weighs():
		order = []candidate{particles, nested, tested}
	case nesting.Opaque() && (asked == Particles || part.Dims() <= blackBoxDims && part.HasPrior()):
		order = []candidate{particles, nested, tested}
	case nesting.Dim() > manyCoordinates:
		order = []candidate{tested, nested, particles}
	}
	if asked == Particles {
		return order[:2]
	}
	return order
}

// isTruncatedGaussian reports whether the part's factors are linear-Gaussian or bounds on one variable,
// so that it has no scale or coefficient to nest under.
func isTruncatedGaussian(part *problem.Part) bool {
	return !slices.ContainsFunc(part.Nodes, func(n int32) bool {
		switch part.Factors[part.Kind[n]].(type) {
		case factor.Linear:
			return false
		case factor.Bounded:
			return len(part.Scope(n)) > 1
		}
		return true
	})
}

// A plannedPart has a solver for its first candidate, and others to fall back on.
type plannedPart struct {
	problem.Solver
	candidates []candidate
	share      float64 // of the run's memory, for draws
}

// method returns the one that is tried first.
func (p *plannedPart) method() Method {
	if s, ok := p.Solver.(*nest.Solver); ok {
		return Method(s.First())
	}
	return p.candidates[0].method
}

// choose plans the part with the first candidate that takes it.
func choose(part *problem.Part, settings *problem.Settings, asked Method) (plannedPart, error) {
	var declined []string
	all := candidates(part, settings, asked)
	for i, c := range all {
		solver, err := c.plan()
		if !errors.Is(err, ErrUnsupported) {
			return plannedPart{Solver: solver, candidates: all[i:]}, err
		}
		declined = append(declined, fmt.Sprintf("%s: %s", c.method, strings.TrimPrefix(err.Error(), ErrUnsupported.Error()+": ")))
	}
	if asked != Auto {
		declined = append(declined, fmt.Sprintf("do not ask for method %s, and one will be chosen", asked))
	}
	return plannedPart{}, part.VarError(part.Vars[0], ErrUnsupported, "no method fits its part of the graph: %s", strings.Join(declined, "; "))
}

// solve runs the candidates in turn until one passes its test. If none does, the
// error is the first one's, unless a later one finds the model itself at fault.
func (p *plannedPart) solve(ctx context.Context, in *problem.Inputs) (problem.Solution, Method, error) {
	if len(p.candidates) == 1 && (in.Asked || p.candidates[0].method == Exact) {
		solution, err := p.Solve(ctx, in)
		return solution, p.candidates[0].method, err
	}
	var first error
	for _, c := range p.candidates {
		solver, err := c.plan()
		var solution problem.Solution
		if err == nil {
			solution, err = solver.Solve(ctx, in)
		}
		if err == nil && !in.Asked && len(solution.Summary().Warnings) > 0 {
			err = fmt.Errorf("%w: %s", ErrDegenerate, solution.Summary().Warnings[0])
		}
		if err == nil {
			return solution, cmp.Or(Method(solution.Summary().Method), c.method), nil
		}
		if _, final := errors.AsType[problem.Final](err); final || ctx.Err() != nil || isFinal(err, in) {
			return nil, "", cmp.Or(ctx.Err(), err)
		}
		first = cmp.Or(first, err)
	}
	return nil, "", first
}

// isFinal reports whether another method would only hide what err says: that a
// fitted ratio knows nothing there, or that the particles asked for do not fit.
func isFinal(err error, in *problem.Inputs) bool {
	return errors.Is(err, ratio.ErrOutOfRange) || in.Particles > 0 && errors.Is(err, ErrTooLarge)
}

// chooseAll plans every part, and divides the memory among those that keep
// draws: half equally, and half by their size.
func chooseAll(parts []problem.Part, settings *problem.Settings, asked Method) ([]plannedPart, error) {
	planned := make([]plannedPart, len(parts))
	var count, vars float64
	for i := range parts {
		var err error
		if planned[i], err = choose(&parts[i], settings, asked); err != nil {
			return nil, err
		}
		if planned[i].method().samples() {
			count, vars = count+1, vars+float64(len(parts[i].Vars))
		}
	}
	for i := range planned {
		if planned[i].method().samples() {
			planned[i].share = (1/count + float64(len(parts[i].Vars))/vars) / 2
		}
	}
	return planned, nil
}
