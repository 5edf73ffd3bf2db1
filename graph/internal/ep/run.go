package ep

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// A run is the stand-ins of one solve.
type run struct {
	*model
	ctx context.Context
	in  problem.Inputs // of the model's own graph

	// state holds each site's shift and precision, and the moments about which each
	// transition is linearised. beliefs, laid out alike, holds the moments that
	// each site or transition last saw.
	state, beliefs   []float64
	centres, anchors []float64
	lifted           []float64 // by group: a centre, a shift and a precision on its variables
	logLifted        []float64 // by unit: the constant that lifting left over
	lines            []site.Linearisation

	functions []*site.Site // by site: its own, or a variant's
	bases     [][]float64
	fits      []site.Fit

	workers []*worker
	effort  *effort
}

// An effort counts the points at which a run has found its sites' log-densities.
// The total does not depend on how the work was shared out.
type effort struct {
	spent atomic.Int64
	limit int64
}

var errTooMuchEffort = errors.New("the run has used up its evaluations")

// charge adds what w has done since it was last charged.
func (e *effort) charge(w *worker) error {
	spent := e.spent.Add(w.Evaluations)
	w.Evaluations = 0
	if spent > e.limit {
		return errTooMuchEffort
	}
	return nil
}

// A worker is the scratch space of one goroutine.
type worker struct {
	site.Worker
	gaussian sqrtinfo.Gaussian
	integral sqrtinfo.Moments
	rows     boundRows

	local, picked moments
	point         []float64
	columns       []int
	free          []int32

	// For the test against the joint density.
	projected, moved, slopes, values, ports site.Block
	fresh, velocity, proposal, force, sweep []float64

	// For loopy messages.
	quadratic      sqrtinfo.Quadratic
	rest           sqrtinfo.Rows
	order          []int32
	cavity, outbox []float64
	summands       []summand
}

func newWorkers() []*worker {
	workers := make([]*worker, par.Workers())
	for i := range workers {
		workers[i] = new(worker)
	}
	return workers
}

func (m *model) newRun(ctx context.Context, in *problem.Inputs) *run {
	r := &run{
		model: m, ctx: ctx, in: problem.Inputs{Settings: in.Settings, Factors: m.Factors}, workers: newWorkers(),
		effort: &effort{limit: math.MaxInt64},
		state:  make([]float64, m.stateLen), beliefs: make([]float64, m.stateLen),
		centres: make([]float64, m.centreLen), anchors: make([]float64, m.anchorLen),
		lifted: make([]float64, m.liftedLen), logLifted: make([]float64, len(m.units)),
		functions: make([]*site.Site, len(m.sites)), bases: make([][]float64, len(m.sites)), fits: make([]site.Fit, len(m.sites)),
	}
	for _, v := range m.vars {
		r.in.Values = append(r.in.Values, in.Values[m.whole.Offset[v]:m.whole.Offset[v+1]]...)
	}
	var point, store []float64
	for i, s := range m.sites {
		if i == 0 || s.node != m.sites[i-1].node {
			point = m.whole.Point(point[:0], s.node, in.Values)
		}
		if store = store[len(store):]; cap(store) < 64 {
			store = make([]float64, 0, min(4096, 64+4*len(m.sites)))
		}
		store = s.Bind(store, point)
		r.functions[i], r.bases[i] = s.Site, store
	}
	r.ownTransitions()
	return r
}

// ownTransitions gives the run its own linear factors for the transitions.
func (r *run) ownTransitions() {
	if len(r.transitions) == 0 {
		return
	}
	r.lines, r.in.Factors, r.in.Changed = make([]site.Linearisation, len(r.transitions)), slices.Clone(r.Factors), nil
	for _, t := range r.transitions {
		kind := r.Kind[t.unit]
		r.in.Factors[kind], r.in.Changed = &linearised{standIn: r.Factors[kind].(*linearised).standIn}, append(r.in.Changed, kind)
	}
}

func (r *run) clone() *run {
	c := *r
	for _, x := range []*[]float64{&c.state, &c.beliefs, &c.centres, &c.anchors, &c.lifted, &c.logLifted} {
		*x = slices.Clone(*x)
	}
	c.functions, c.fits = slices.Clone(r.functions), slices.Clone(r.fits)
	c.ownTransitions()
	return &c
}

// standIn returns site i's stand-in, within state.
func (r *run) standIn(i int32, state []float64) site.StandIn {
	s := &r.sites[i]
	shift, precision := moments(state[s.state:]).split(s.Dim())
	return site.StandIn{Centre: r.centres[s.centre:][:s.Dim()], Shift: shift, Precision: precision}
}

func (r *run) belief(i int32) (mean, cov []float64) {
	s := &r.sites[i]
	return moments(r.beliefs[s.state:]).split(s.Dim())
}

func (r *run) anchor(i int32) []float64 {
	return r.anchors[r.sites[i].anchor:][:r.sites[i].AnchorLen()]
}

// quadratic returns the product of a group's stand-ins, as of its last lift.
func (r *run) quadratic(u int32) (centre, shift, precision []float64) {
	n, x := int(r.units[u].dim), r.lifted[r.units[u].lifted:]
	return x[:n], x[n : 2*n], x[2*n:][:n*n]
}

func (r *run) lift(u int32) {
	centre, shift, precision := r.quadratic(u)
	clear(shift)
	clear(precision)
	r.logLifted[u] = 0
	for i := r.units[u].first; i < r.units[u].end; i++ {
		r.logLifted[u] += r.sites[i].Lift(shift, precision, centre, r.standIn(i, r.state))
	}
}

// linearise sets a transition's factor from its state.
func (r *run) linearise(w *worker, i int32) error {
	t := &r.transitions[i]
	mean, cov := moments(r.state[t.state:]).split(t.inputs)
	if !w.Linearise(&r.lines[i], t.Generative, t.additive, mean, cov) {
		return r.whole.NodeError(r.units[t.unit].node, fault.ErrDegenerate,
			"it is not finite where its inputs are believed to be: bound them, or try particles")
	}
	r.lines[i].Form(r.in.Factors[r.Kind[t.unit]].(factor.Linear).Form())
	return nil
}

// prepare brings unit u's Gaussian up to date with the state.
func (r *run) prepare(w *worker, u int32) error {
	switch unit := &r.units[u]; {
	case unit.isGroup():
		r.lift(u)
	case unit.transition >= 0:
		return r.linearise(w, unit.transition)
	}
	return nil
}

// each calls body for every i below n, on all cores. It returns the largest
// result, or else the first error.
func (r *run) each(n int, body func(w *worker, i int32) (float64, error)) (largest float64, err error) {
	size := min(max(n/16, 16), 512)
	type outcome struct {
		largest float64
		err     error
	}
	outcomes := make([]outcome, (n+size-1)/size)
	par.For(len(outcomes), func(worker, k int) {
		o, w := outcome{err: cmp.Or(r.ctx.Err(), r.effort.charge(r.workers[worker]))}, r.workers[worker]
		for i := k * size; i < min(n, (k+1)*size) && o.err == nil; i++ {
			var x float64
			x, o.err = body(w, int32(i))
			o.largest = max(o.largest, x)
		}
		o.err = cmp.Or(o.err, r.effort.charge(w))
		outcomes[k] = o
	})
	for _, o := range outcomes {
		if o.err != nil {
			return 0, o.err
		}
		largest = max(largest, o.largest)
	}
	return largest, nil
}

// observe records what unit u's sites or transition see, given the moments of its
// free ports.
func (r *run) observe(w *worker, u int32, local moments) {
	unit := &r.units[u]
	if unit.transition >= 0 {
		t := &r.transitions[unit.transition]
		w.picked = r.allPorts(w, u, local, t.Ports()[0].Dim)
		copy(r.beliefs[t.state:], w.picked)
		return
	}
	mean, cov := local.split(int(unit.dim))
	copy(r.lifted[unit.lifted:], mean) // the centre of the next lift
	for i := unit.first; i < unit.end; i++ {
		uMean, uCov := r.belief(i)
		r.sites[i].Project(uMean, uCov, mean, cov)
	}
}

// allPorts returns the moments of unit u's port coordinates from the given one
// on, the observed included, from those of the free ones.
func (r *run) allPorts(w *worker, u int32, local moments, from int) moments {
	w.columns, w.point = w.columns[:0], r.Point(w.point[:0], u, r.in.Values)
	free := 0
	for _, v := range r.Scope(u) {
		for range r.Dim(v) {
			if r.Observed[v] {
				w.columns = append(w.columns, -1)
			} else {
				w.columns, free = append(w.columns, free), free+1
			}
		}
	}
	return local.pick(w.picked[:0], free, w.columns[from:], w.point[from:])
}

// rounding is the share of a mean below which a change in it is noise.
const rounding = 4e-15

// distance returns the largest change in a mean or a standard deviation, in the
// new standard deviations. What rounding can do to a large mean does not count.
func distance(before, after moments, n int) (largest float64) {
	for i := range n {
		if v := after[n+i*n+i]; v > 0 {
			sd := math.Sqrt(v)
			largest = max(largest, max(math.Abs(after[i]-before[i])/sd, math.Abs(before[n+i*n+i]/v-1)/2)-rounding*math.Abs(after[i])/sd)
		}
	}
	return largest
}

// refit moves site i's stand-in to match its last belief, and returns the step.
func (r *run) refit(w *worker, i int32) float64 {
	mean, cov := r.belief(i)
	r.fits[i] = w.Refit(r.standIn(i, r.state), r.functions[i], r.bases[i], r.anchor(i), mean, cov)
	change := r.fits[i].Change
	for d, m := range mean {
		// The test spares a root where means are of ordinary size.
		if v := cov[d*len(mean)+d]; m*m > 1e12*v && v > 0 {
			change -= rounding * math.Abs(m) / math.Sqrt(v)
		}
	}
	return change
}

// follow moves a transition's point of linearisation to its last belief, and returns the step.
func (r *run) follow(i int32) float64 {
	t := &r.transitions[i]
	step := distance(r.state[t.state:], r.beliefs[t.state:], t.inputs)
	copy(r.state[t.state:][:t.inputs*(t.inputs+1)], r.beliefs[t.state:])
	return step
}

// logCorrection returns the log of the evidence over that of the lifted Gaussians.
func (r *run) logCorrection() float64 {
	sum := vec.Sum(r.logLifted)
	for _, fit := range r.fits {
		if fit.Status <= site.Repaired {
			sum += fit.LogZ
		}
	}
	return sum
}

// scale sets the weights that put the state in standard deviations.
func (r *run) scale(weights []float64) {
	for _, s := range r.sites {
		scaleBy(weights[s.state:], r.beliefs[s.state:], s.Dim(), true)
	}
	for _, t := range r.transitions {
		scaleBy(weights[t.state:], r.beliefs[t.state:], t.inputs, false)
	}
}

// scaleBy sets the weights of a Gaussian's natural parameters, or of its moments.
func scaleBy(weights, x moments, n int, natural bool) {
	first, second := weights.split(n)
	for i := range n {
		if first[i] = math.Sqrt(max(0, x[n+i*n+i])); !natural && first[i] > 0 {
			first[i] = 1 / first[i]
		}
	}
	for i, a := range first {
		for j, b := range first {
			second[i*n+j] = a * b / 2
		}
	}
}
