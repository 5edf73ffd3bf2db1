package graph

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/energy"
	"github.com/loupe/loupe/vec"
)

// A FreeEnergy is Bethe's, term by term:
//
//	F = Σ_f (U_f − H_f) + Σ_v (d_v − 1)·H_v,
//
// where U_f = E[−log f] and H_f are the energy and entropy of the belief on
// factor f, and variable v has entropy H_v and d_v factors. Under singular noise
// a factor's terms are taken on its subspace, where they are finite.
//
// Particles hold one belief about a whole part, so there the part counts as a
// single variable, whose term stands at its first. A fitted ratio's energy has
// the error that [Diagnostics] give for the evidence. Factors that only predict
// have no terms.
type FreeEnergy struct {
	Total float64 // −log Z: the sum of all the terms, Rest included

	Energies, Entropies []float64 // U_f and H_f, in the order of [Graph.Factors]
	Variables           []float64 // (d_v − 1)·H_v, by [Var.Index]

	// Rest is what local terms cannot see. It is zero unless a loop was solved
	// exactly (loopy propagation does that for factors on the same variables), a
	// fit's error was added, or some variable's own belief is singular.
	Rest float64
}

func (r *Result) needBeliefs(what string) error {
	if !r.hasEvidence || r.inputs.EvidenceOnly {
		return fmt.Errorf("%w: %s needs a run with both beliefs and evidence", ErrUnsupported, what)
	}
	return nil
}

// FreeEnergy returns the free energy of the result's beliefs.
func (r *Result) FreeEnergy() (FreeEnergy, error) {
	if err := r.needBeliefs("the free energy"); err != nil {
		return FreeEnergy{}, err
	}
	u, h, variables, err := energy.Bethe(r.solved())
	if err != nil {
		return FreeEnergy{}, err
	}
	return FreeEnergy{-r.logZ, u, h, variables, -r.logZ - (vec.Sum(u) - vec.Sum(h) + vec.Sum(variables))}, nil
}

// Params returns the value that each of the plan's parameters had in this run.
func (r *Result) Params() expr.Values {
	values := make(expr.Values, len(r.request.plan.params))
	for _, p := range r.request.plan.params {
		values[p] = r.request.params.Of(p)
	}
	return values
}

// Gradient returns the derivative of the log evidence in each parameter.
//
// It is Σ_f E[∂ log f] under the result's beliefs (Fisher's identity), with exact
// derivatives, so more parameters need no more inference. That identity fails where
// a parameter moves a factor's support, as a coefficient on a row with no noise or
// a uniform's bound does. For each of those, Gradient runs the plan twice more and
// differences the evidence itself. So it does where the method has no belief on
// the factor, or the factor is not one of package factor's.
func (r *Result) Gradient(ctx context.Context) (expr.Values, error) {
	if err := r.needBeliefs("the gradient"); err != nil {
		return nil, err
	}
	gradient, err := r.request.plan.derivatives.Gradient(ctx, r.solved(), r.request.params)
	if err != nil {
		return nil, err
	}
	for _, p := range r.request.plan.params {
		slope := gradient[p] // 0 if no factor that counts uses it
		if math.IsNaN(slope) {
			slope, err = r.differenceQuotient(ctx, p)
		}
		if err != nil {
			return nil, fmt.Errorf("parameter %q: %w", p.Name(), err)
		}
		gradient[p] = slope
	}
	return gradient, nil
}

func (r *Result) differenceQuotient(ctx context.Context, p *expr.Param) (float64, error) {
	share := 1e-5
	switch d := r.Diagnostics(); {
	case slices.ContainsFunc(d.Parts, func(p PartDiagnostics) bool { return p.Particles > 0 }):
		share = 0.03 // a step must stand clear of the noise
	case slices.ContainsFunc(d.Parts, func(p PartDiagnostics) bool { return p.Method != Exact }):
		share = 1e-3
	}
	x := r.request.params.Of(p)
	step := share * scaleOf(p, x)
	var logZ [2]float64
	for i, value := range []float64{x - step, x + step} {
		moved := &Result{request: r.request, layout: r.layout}
		moved.request.settings.EvidenceOnly, moved.request.settings.MAP = true, false
		moved.request.params = expr.Values{}
		maps.Copy(moved.request.params, r.request.params)
		moved.request.params[p] = value
		if err := moved.solve(ctx); err != nil {
			return 0, err
		}
		logZ[i] = moved.logZ
	}
	return (logZ[1] - logZ[0]) / (2 * step), nil
}

// scaleOf returns the size of p at the value x, or its distance from a bound if that is less.
func scaleOf(p *expr.Param, x float64) float64 {
	low, high := p.Bounds()
	size := max(math.Abs(x), math.Abs(p.Start()))
	if p.Start() == 0 {
		size = max(size, 1)
	}
	return min(size, x-low, high-x)
}
