package learn

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

// descend returns the lowest point that a quasi-Newton search from start sees.
// It works in the coordinates where c, the last curvature measured, is round.
// It stops when a step gains less than enough. However it ends, confirm is the judge of that point.
func (o *objective) descend(start *point, c curvature, enough float64) *point {
	n := len(start.u)
	budget := 2000
	if o.noisy {
		budget, enough = 20+5*n, 0.1
	}
	search := optimize.LinesearchMethod{NextDirectioner: &optimize.LBFGS{Store: 20}, Linesearcher: &optimize.Bisection{}}
	at := &optimize.Location{X: make([]float64, n), F: start.height, Gradient: c.slopes(start.gradient)}
	best, before := start, start.height
	op, err := search.Init(at)
	for budget += o.runs; err == nil && o.runs < budget && o.ctx.Err() == nil; op, err = search.Iterate(at) {
		if op == optimize.MajorIteration {
			if before-at.F < enough {
				break
			}
			before = at.F
			continue
		}
		p := o.along(start, 1, c.step(at.X))
		if at.F, at.Gradient = p.height, c.slopes(p.gradient); p.height < best.height {
			best = p
		}
		if floats.HasNaN(at.X) {
			break
		}
	}
	return best
}

// confirm tries to leave p: by Newton's step, or where that is blind, off a saddle
// or a plateau. It is done when the step is a negligible share of the standard errors.
func (o *objective) confirm(p *point, c curvature) (next *point, done bool) {
	enough, slack := 1e-6, 0.0 // a thousandth of a standard error
	if o.noisy {
		enough, slack = 0.05*float64(len(p.u)), 2*math.Sqrt2*p.result.Diagnostics().LogEvidenceSE
	}
	slopes := c.slopes(p.gradient)
	step, decrement := c.step(slopes), vec.Dot(slopes, slopes)
	next = p
	arrived := decrement < enough/100 && !c.hides(decrement)
	for t := 1.0; t > 1e-4 && next == p && !arrived; t /= 4 {
		if q := o.along(p, -t, step); q.height < p.height+slack {
			next = q
		}
		if decrement < enough {
			break
		}
	}
	if next == p {
		enough = max(enough, 1e-3) // rounding, or an iterative method's tolerance, hides so small a fall
	} else if decrement >= enough || !o.noisy && c.hides(decrement) {
		return next, false
	}
	for _, direction := range c.blind() {
		for _, sign := range []float64{1, -1} {
			if q := o.scout(next, sign/floats.Norm(direction, math.Inf(1)), direction, slack+1e-4); q.height < next.height {
				return q, false
			}
		}
	}
	return next, decrement < enough
}

// scout looks along p + t·unit·direction, for t > 0, by heights alone. It takes ever
// longer strides while they stay within tol of p's. If they rise, it looks between
// for a dip; if they fall, it follows them down. Where they never fall, it returns p.
func (o *objective) scout(p *point, unit float64, direction []float64, tol float64) *point {
	tries := 24
	if o.noisy {
		tries = 6
	}
	height := func(t float64) float64 { return o.height(moved(p.u, t*unit, direction)) }
	level, risen := 0.0, math.Inf(1)
	for t, stride := 1.0, 4.0; tries > 0 && risen > 1.01*level; tries, stride = tries-1, 2*stride {
		switch h := height(t); {
		case h < p.height-tol:
			for further := height(2 * t); further < h; further = height(2 * t) {
				t, h = 2*t, further
			}
			return o.along(p, t*unit, direction)
		case h <= p.height+tol:
			level = t
		default:
			risen = t
		}
		switch {
		case level == 0:
			t /= stride
		case math.IsInf(risen, 1):
			t *= stride
		default:
			t = math.Sqrt(level * risen)
		}
	}
	return p
}

// hug looks for a maximum against a wall, past which some reading is impossible,
// as it is for a uniform's bound. No gradient vanishes there, so it uses the
// simplex method. It returns nil if the evidence does not settle at such a wall.
func (o *objective) hug(p *point) *point {
	const restarts, tol = 10, 1e-9
	u, height := p.u, p.height
	problem := optimize.Problem{Func: o.height, Status: func() (optimize.Status, error) { return optimize.NotTerminated, o.ctx.Err() }}
	for range restarts {
		o.err = nil
		settings := &optimize.Settings{FuncEvaluations: 2000, Converger: &optimize.FunctionConverge{Absolute: tol, Iterations: 20 * len(u)}}
		found, err := optimize.Minimize(problem, u, settings, &optimize.NelderMead{})
		if err != nil || !errors.Is(o.err, graph.ErrContradiction) {
			return nil
		}
		if found.F < height-10*tol {
			u, height = found.X, found.F
			continue
		}
		// Evidence that has no bound still changes a hair's breadth back towards the start.
		back := make([]float64, len(u))
		for i, a := range o.axes {
			x, _ := a.value(u[i])
			back[i] = a.position(x + 1e-9*(a.start-x))
		}
		res, err := o.run(u)
		if err != nil || o.height(back) > height+0.1 {
			return nil
		}
		return &point{u: u, height: height, result: res}
	}
	return nil
}
