package learn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
)

// Fitted is the outcome of [Fit].
type Fitted struct {
	Result *graph.Result // the run at the fitted values
	Values expr.Values
	// StdErr comes from the curvature of the log evidence. It is +Inf, with a
	// warning, for a parameter that the data do not determine or that is at a
	// bound, or where the evidence has a corner.
	StdErr   expr.Values
	Cov      *mat.SymDense // of the estimates, in the order of the plan's Params
	Runs     int           // of the plan
	Starts   int           // of the search
	Warnings []string
}

// Fit maximises the evidence over all the plan's parameters. The options apply
// to every run, and [graph.Set] among them gives a starting value.
//
// Where hidden variables are discrete, or the search meets a saddle, it also
// searches from scattered starts. If it cannot confirm a maximum, or there is none,
// it returns the best that it found with an error that wraps [graph.ErrNotConverged].
func Fit(ctx context.Context, plan *graph.Plan, opts ...graph.Option) (*Fitted, error) {
	if plan == nil || len(plan.Params()) == 0 {
		return nil, errors.New("the graph has no parameters to fit")
	}
	res, err := plan.Run(ctx, opts...)
	if err != nil {
		return nil, fmt.Errorf("at the starting values: %w", err)
	}
	d := res.Diagnostics()
	o := &objective{ctx: ctx, plan: plan, opts: opts, exact: d.Exact, runs: 1, starts: 1}
	o.noisy = slices.ContainsFunc(d.Parts, func(p graph.PartDiagnostics) bool { return p.Particles > 0 })
	o.hasLimits = len(d.Parts) > 0 && !slices.ContainsFunc(d.Parts, func(p graph.PartDiagnostics) bool { return p.Method != graph.Exact })
	var u []float64
	starts := res.Params()
	for i, p := range plan.Params() {
		o.axes = append(o.axes, newAxis(p, starts[p]))
		u = append(u, o.axes[i].position(starts[p]))
	}
	start := o.visit(u, res, nil)
	if !start.valid() {
		return nil, fmt.Errorf("at the starting values: %w", o.err)
	}
	best := o.climb(start)
	if !o.noisy && (o.saddle || hasLabels(d)) {
		best = o.restart(best, d)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if best.err != nil {
		return o.fitted(best), fmt.Errorf("%w: fitting, after %d runs: %s", graph.ErrNotConverged, o.runs, best.err.Error())
	}
	return o.fitted(best), nil
}

// A summit is where a search ends.
type summit struct {
	*point
	curvature
	wall      bool      // it is at the edge of what the readings allow
	recession []float64 // nil unless some parameters diverge
	warnings  []string
	err       error // why it is not a maximum
}

// climb finds a local maximum, or says why there is none.
func (o *objective) climb(start *point) summit {
	s := o.ascend(start)
	if o.noisy {
		return s
	}
	if s.err != nil && errors.Is(o.err, graph.ErrContradiction) {
		wall := o.hug(s.point)
		if wall != nil {
			warning := "the maximum is at the edge of what the readings allow, where curvature gives no standard errors"
			return summit{point: wall, wall: true, warnings: []string{warning}}
		}
	}
	s.recession = o.recession(s)
	switch {
	case s.recession == nil:
	case s.err == nil && o.hasLimits && !s.certain():
		s.warnings = []string{o.noMaximum(s) + "; the beliefs are those of the limit"}
	default:
		s.err = errors.New(o.noMaximum(s) + ": make each a variable with a prior")
	}
	return s
}

// ascend searches, measures the curvature, and goes on until that confirms a maximum.
func (o *objective) ascend(best *point) summit {
	const maxRounds, negative = 40, -1e-3
	var c curvature
	why := errors.New("the evidence was still rising")
	for round, smooth := 0, false; round < maxRounds && o.ctx.Err() == nil; round++ {
		if !smooth {
			best = o.descend(best, c, 1e-6)
		}
		c = o.curvature(best)
		next, done := best, false
		if c.measured() {
			o.saddle = o.saddle || c.values[0] < negative
			next, done = o.confirm(best, c)
		}
		if done {
			return summit{point: next, curvature: c}
		}
		if next == best {
			why = fmt.Errorf("no step improves on a point that is not a smooth maximum: %w",
				cmp.Or(o.err, errors.New("the evidence may have a corner there, or no bound")))
			break
		}
		smooth = c.values[0] > flat && best.height-next.height < 1 // Newton's steps can finish alone
		best = next
	}
	return summit{point: best, curvature: c, err: fmt.Errorf("%w: try other starting values", why)}
}

func (o *objective) fitted(s summit) *Fitted {
	n := len(o.axes)
	f := &Fitted{
		Result: s.result, Values: s.result.Params(), StdErr: expr.Values{}, Cov: mat.NewSymDense(n, nil),
		Runs: o.runs, Starts: o.starts, Warnings: s.warnings,
	}
	loose := slices.Repeat([]bool{true}, n)
	if s.measured() {
		f.Cov, loose = s.covariance()
	}
	for i, a := range o.axes {
		if v := f.Cov.At(i, i); a.bounded() && v > plateau*plateau {
			for j := range loose { // itself, and any that it trades off against
				loose[j] = loose[j] || math.Abs(f.Cov.At(i, j)) > 0.99*math.Sqrt(v*f.Cov.At(j, j))
			}
		}
	}
	slopes := make([]float64, n)
	for i, a := range o.axes {
		_, slopes[i] = a.value(s.u[i])
		for j := range i + 1 {
			f.Cov.SetSym(i, j, f.Cov.At(i, j)*slopes[i]*slopes[j])
		}
		if loose[i] || s.diverges(i) {
			f.Cov.SetSym(i, i, math.Inf(1))
		}
		if loose[i] && !s.diverges(i) && !s.wall {
			f.Warnings = append(f.Warnings, fmt.Sprintf("parameter %q is at a bound or a corner, or the data do not determine it", a.Name()))
		}
		f.StdErr[a.Param] = math.Sqrt(f.Cov.At(i, i))
	}
	return f
}
