package learn

import (
	"context"
	"math"
	"slices"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

// An axis maps the whole real line onto a parameter's interval.
type axis struct {
	*expr.Param
	low, high, start float64
	unit             float64 // of an unbounded parameter
}

func newAxis(p *expr.Param, start float64) axis {
	a := axis{Param: p, start: start, unit: math.Abs(start)}
	if a.low, a.high = p.Bounds(); start == 0 {
		a.unit = 1
	}
	return a
}

func (a axis) bounded() bool { return !math.IsInf(a.low, 0) || !math.IsInf(a.high, 0) }

// value returns the parameter at u, and its derivative in u.
func (a axis) value(u float64) (x, slope float64) {
	switch below, above := !math.IsInf(a.low, 0), !math.IsInf(a.high, 0); {
	case below && above:
		share := 1 / (1 + math.Exp(-u))
		return a.low + (a.high-a.low)*share, (a.high - a.low) * share / (1 + math.Exp(u))
	case below:
		return a.low + math.Exp(u), math.Exp(u)
	case above:
		return a.high - math.Exp(u), -math.Exp(u)
	}
	return a.unit * u, a.unit
}

// position is the inverse of value.
func (a axis) position(x float64) float64 {
	switch below, above := !math.IsInf(a.low, 0), !math.IsInf(a.high, 0); {
	case below && above:
		return math.Log((x - a.low) / (a.high - x))
	case below:
		return math.Log(x - a.low)
	case above:
		return math.Log(a.high - x)
	}
	return x / a.unit
}

// An objective is −log Z as a function of positions on the axes.
type objective struct {
	ctx   context.Context
	plan  *graph.Plan
	opts  []graph.Option
	axes  []axis
	exact bool // the evidence is right to rounding
	noisy bool // the evidence is a Monte Carlo estimate
	// hasLimits says that there are hidden variables, all inferred exactly. Their beliefs
	// are an answer even where a parameter diverges, as the logit of a zero does.
	hasLimits bool

	runs, starts int
	saddle       bool // a search has stopped at one

	last *point
	err  error // from the latest point that has one
}

// A point is the objective at u. Where the model makes no sense or has no
// answer, its height is +Inf and a search backs away.
type point struct {
	u, gradient []float64
	height      float64
	result      *graph.Result
}

func (o *objective) run(u []float64, more ...graph.Option) (*graph.Result, error) {
	opts := slices.Concat(o.opts, more)
	for i, a := range o.axes {
		x, _ := a.value(u[i])
		opts = append(opts, graph.Set(a.Param, x))
	}
	o.runs++
	return o.plan.Run(o.ctx, opts...)
}

// height returns the objective at u, without its gradient.
func (o *objective) height(u []float64) float64 {
	res, err := o.run(u, graph.EvidenceOnly())
	if err != nil {
		o.err = err
		return math.Inf(1)
	}
	return -res.LogEvidence()
}

func (o *objective) visit(u []float64, res *graph.Result, err error) *point {
	o.last = &point{u: u, gradient: make([]float64, len(u)), height: math.Inf(1)}
	var gradient expr.Values
	if err == nil {
		gradient, err = res.Gradient(o.ctx)
	}
	if err != nil {
		o.err = err
		return o.last
	}
	o.last.height, o.last.result = -res.LogEvidence(), res
	for i, a := range o.axes {
		_, slope := a.value(u[i])
		o.last.gradient[i] = -gradient[a.Param] * slope
	}
	return o.last
}

// along returns the point at p + t·direction.
func (o *objective) along(p *point, t float64, direction []float64) *point {
	return o.at(moved(p.u, t, direction))
}

func (o *objective) at(u []float64) *point {
	if slices.Equal(u, o.last.u) {
		return o.last
	}
	res, err := o.run(u)
	return o.visit(u, res, err)
}

func moved(u []float64, t float64, direction []float64) []float64 {
	to := make([]float64, len(u))
	vec.AddScaled(to, u, t, direction)
	return to
}

func (p *point) valid() bool { return p.result != nil }
