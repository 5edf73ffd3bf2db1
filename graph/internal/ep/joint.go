package ep

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/loupe/loupe/graph/internal/gauss"
	"github.com/loupe/loupe/graph/internal/iterate"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

var jointMethod = iterate.Method{Name: "expectation propagation", Tolerance: 1e-4, MaxIterations: 300, SlowRate: 0.6}

const (
	maxRetreats = 30
	minRadius   = 2
	minStride   = 1.0 / 64
	// manyModes is the share of sites with several modes under the prior from which
	// only a filter's order can tell the modes apart.
	manyModes = 0.05
)

// A joint engine refits all the stand-ins at once, around exact Gaussian sweeps.
type joint struct {
	*run
	sweeps   *gauss.Solver
	solution *gauss.Solution
	solved   []float64 // the state that gave it

	// stride is the share of each refit that is taken. Sites that say the same thing
	// overshoot together, so it shrinks while steps swing back and forth.
	stride             float64
	step, last, weight []float64
	// radius is how far a step may move a belief, in its standard deviations. It
	// grows while it holds back steps that keep their direction.
	radius     float64
	limited    bool
	from, seen []float64 // the solved state and its beliefs, before this step
	// held reports that the driver has a copy of the state, whose meaning must then stay fixed.
	held bool
}

func (e *joint) converge(fresh bool) (posterior, problem.Summary, error) {
	n := len(e.state)
	e.stride, e.step, e.last, e.weight = 1-e.in.Damping, make([]float64, n), make([]float64, n), make([]float64, n)
	begin := e.resume
	if fresh {
		begin = e.start
	}
	if err := begin(); err != nil {
		return nil, problem.Summary{}, err
	}
	e.radius = math.Inf(1) // the first step, from the prior, may go anywhere
	settings := *e.in.Settings
	limit := cmp.Or(settings.MaxIterations, jointMethod.MaxIterations)
	trace, err := e.approach(limit / 3)
	if err != nil {
		return nil, problem.Summary{}, err
	}
	settings.Damping, settings.MaxIterations = 0, limit-len(trace)
	summary, err := iterate.Run(e.ctx, e, jointMethod, &settings)
	summary.Iterations, summary.Trace = len(trace)+summary.Iterations, append(trace, summary.Trace...)
	if err != nil && !errors.Is(err, fault.ErrNotConverged) {
		return nil, summary, err
	}
	copy(e.state, e.solved)
	exact := e.solution.Summary()
	summary.LogZ, summary.Warnings = exact.LogZ+e.logCorrection(), exact.Warnings
	return e.solution, summary, err
}

// start leaves the stand-ins where the iteration can begin.
func (e *joint) start() error {
	if !e.needsFirstPass() {
		err := e.solve()
		if err != nil && !errors.Is(err, fault.ErrImproper) {
			return err
		}
		if err == nil {
			if ok, err := e.startCold(); ok || err != nil {
				return err
			}
		}
	}
	if err := e.firstPass(nil); err != nil {
		return err
	}
	return e.resume()
}

// resume refits once from the stand-ins as they are, or from proper ones if they are not.
func (e *joint) resume() error {
	clear(e.step)
	err := e.solve()
	if errors.Is(err, fault.ErrImproper) {
		e.assumeBeliefs()
		err = e.solve()
	}
	if err == nil {
		_, err = e.update()
	}
	return err
}

// startCold fits the sites to the prior, and reports whether that went well.
func (e *joint) startCold() (bool, error) {
	e.setAudit(true)
	_, err := e.update()
	e.setAudit(false)
	unsure := 0.0
	for _, fit := range e.fits {
		if fit.Modes || fit.Status != site.Fitted {
			unsure++
		}
	}
	return unsure <= manyModes*float64(len(e.fits)), err
}

// solve runs the sweeps under the current stand-ins, and records the beliefs.
func (e *joint) solve() error {
	_, err := e.each(len(e.units), func(w *worker, u int32) (float64, error) { return 0, e.prepare(w, u) })
	if err != nil {
		return err
	}
	in, quiet := e.in, *e.in.Settings
	in.Settings, quiet.Progress = &quiet, nil
	solution, err := e.sweeps.SolveSites(e.ctx, &in, e.quadratic)
	if err != nil {
		return err
	}
	e.solution, e.solved = solution, append(e.solved[:0], e.state...)
	_, err = e.each(len(e.units), func(w *worker, u int32) (float64, error) {
		if n := int(e.units[u].dim); !e.units[u].isLinear() {
			w.local = slices.Grow(w.local[:0], n+n*n)[:n+n*n]
			solution.Local(w.local, u)
			e.observe(w, u, w.local)
		}
		return 0, nil
	})
	return err
}

// approach iterates plainly until the beliefs are within a standard deviation of
// rest. Before that the map is too far from linear to be accelerated.
func (e *joint) approach(limit int) (trace []float64, err error) {
	for change := math.Inf(1); change > 1 && len(trace) < limit; trace = append(trace, change) {
		if change, err = e.Step(0); err != nil {
			return nil, err
		}
		if e.in.Progress != nil {
			e.in.Progress(jointMethod.Name, len(trace)+1, limit)
		}
	}
	return trace, nil
}

// Step solves and refits. It first retreats toward the last state if negative
// precisions leave no Gaussian, or if the beliefs leap beyond the radius: in a
// likelihood's straight tail a refit has a slope and no curvature.
func (e *joint) Step(int) (float64, error) {
	from := append(e.from[:0], e.solved...)
	e.from, e.seen, e.limited = from, append(e.seen[:0], e.beliefs...), false
	for retreats := 0; ; retreats++ {
		share, err := 0.5, e.solve()
		if err == nil {
			moved, reach := e.movement()
			if reach <= e.radius || retreats == maxRetreats {
				change, err := e.update()
				// Many weak sites can move a belief far while each changes little.
				return max(change, moved), err
			}
			share, e.limited = max(0.1, min(0.5, e.radius/reach)), true
		} else if !errors.Is(err, fault.ErrImproper) || retreats == maxRetreats {
			return 0, err
		}
		vec.Sub(e.state, e.state, from)
		vec.AddScaled(e.state, from, share, e.state)
	}
}

// movement returns how far the beliefs have moved in this step, in their new
// standard deviations and in their old ones.
func (e *joint) movement() (moved, reach float64) {
	compare := func(at int32, n int) {
		moved, reach = max(moved, distance(e.seen[at:], e.beliefs[at:], n)), max(reach, distance(e.beliefs[at:], e.seen[at:], n))
	}
	for _, s := range e.sites {
		compare(s.state, s.Dim())
	}
	for _, t := range e.transitions {
		compare(t.state, t.inputs)
	}
	return moved, reach
}

// update refits everything to its belief, and returns the largest change.
func (e *joint) update() (float64, error) {
	change, err := e.each(len(e.sites), func(w *worker, i int32) (float64, error) { return e.refit(w, i), nil })
	for i := range int32(len(e.transitions)) {
		change = max(change, e.follow(i))
	}
	e.relax()
	return change, err
}

// relax takes a stride from the solved state toward the refitted one.
func (e *joint) relax() {
	e.scale(e.weight)
	e.step, e.last = e.last, e.step
	vec.Sub(e.step, e.state, e.solved)
	var now, before, along float64
	for i, w := range e.weight {
		a, b := w*e.step[i], w*e.last[i]
		now, before, along = now+a*a, before+b*b, along+a*b
	}
	switch {
	case math.IsInf(e.radius, 1):
		e.radius = 4 * minRadius
	case along < 0:
		e.radius = max(e.radius/4, minRadius)
	case e.limited:
		e.radius *= 4
	}
	switch {
	case e.held:
	case along < -0.5*math.Sqrt(now*before) && now > before/4:
		e.stride = max(e.stride/2, minStride)
	case along > 0:
		e.stride = min(1.25*e.stride, 1-e.in.Damping)
	}
	vec.AddScaled(e.state, e.solved, e.stride, e.step)
	if !e.held {
		e.recentre()
	}
}

// recentre moves the stand-ins' centres to the beliefs' means, so that a large
// mean does not swamp a shift.
func (e *joint) recentre() {
	var old [site.MaxDim]float64
	for i := range int32(len(e.sites)) {
		mean, _ := e.belief(i)
		g := e.standIn(i, e.state)
		copy(old[:], g.Centre)
		g.Recentre(mean)
		g = e.standIn(i, e.solved)
		copy(g.Centre, old[:])
		g.Recentre(mean)
	}
}

func (e *joint) Len() int { return len(e.state) }

func (e *joint) Get(x []float64) {
	e.held = true
	copy(x, e.state)
}

func (e *joint) Set(x []float64) bool {
	copy(e.state, x)
	return sqrtinfo.Finite(x)
}

func (e *joint) Scale(w []float64) { e.scale(w) }
