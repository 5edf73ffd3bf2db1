package ep

import (
	"cmp"
	"errors"
	"slices"

	"github.com/loupe/loupe/graph/internal/iterate"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/graph/schedule"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// Without sites the means converge to the exact ones, so they repay a tight tolerance.
var (
	gaussianMethod   = iterate.Method{Name: "loopy propagation", Tolerance: 1e-6, MaxIterations: 2000, SlowRate: 0.8}
	factorisedMethod = iterate.Method{Name: "loopy propagation", Tolerance: 0.01, MaxIterations: 2000, SlowRate: 0.8}
)

// A loopy engine passes messages on a network. It is the schedule's Network, the
// driver's System, and in the end the posterior.
type loopy struct {
	*network
	*run
	*model

	messages []float64
	totals   []float64 // by variable: the sum of its messages
	coef     []float64 // by edge of a row
	rows     []row     // by unit

	marginals, previous []float64 // laid out as totals: means and covariances after the last two sweeps
	sweep               func()
	iteration           int
	err                 error // the first from a sweep
}

func (net *network) newLoopy(r *run) *loopy {
	return &loopy{
		network: net, run: r, model: net.model,
		messages: make([]float64, net.messagesLen), totals: make([]float64, net.beliefsLen),
		coef: make([]float64, len(net.target)), rows: make([]row, len(net.links)),
		marginals: make([]float64, net.beliefsLen), previous: make([]float64, net.beliefsLen),
	}
}

func (e *loopy) converge(fresh bool) (posterior, problem.Summary, error) {
	if fresh && (e.needsFirstPass() || len(e.sites) > 0 && !e.hasGaussianPriors()) {
		if err := e.firstPass(nil); err != nil {
			return nil, problem.Summary{}, err
		}
	}
	if err := e.begin(); err != nil {
		return nil, problem.Summary{}, err
	}
	method, order := gaussianMethod, e.in.Schedule
	if len(e.state) > 0 {
		method = factorisedMethod
	}
	if order == nil {
		order = schedule.Sequential
	}
	e.sweep = order(senders{e})
	summary, unconverged := iterate.Run(e.ctx, e, method, e.in.Settings)
	if unconverged != nil && !errors.Is(unconverged, fault.ErrNotConverged) {
		return nil, summary, unconverged
	}
	if err := e.checkProper(unconverged); err != nil {
		return nil, summary, err
	}
	var err error
	if summary.LogZ, err = e.bethe(); err != nil && unconverged == nil {
		return nil, summary, err
	}
	summary.NoEvidence = err != nil
	summary.Warnings = []string{"loopy propagation ignores the correlations around loops: its variances are approximate, and usually too small"}
	return e, summary, unconverged
}

// hasGaussianPriors reports whether every variable is the child of a linear conditional.
func (m *model) hasGaussianPriors() bool {
	has := make([]bool, m.NumVars())
	for _, u := range m.Nodes {
		if child, ok := m.Child(u); ok {
			has[child] = true
		}
	}
	return !slices.ContainsFunc(m.Vars, func(v int32) bool { return !has[v] })
}

// begin readies the units, and has those on one variable send their first messages.
func (e *loopy) begin() error {
	_, err := e.each(len(e.units), func(w *worker, u int32) (float64, error) {
		if err := e.ready(w, u); err != nil || len(e.scope(u)) > 1 {
			return 0, err
		}
		return e.emit(w, u, false)
	})
	e.sum()
	// A site can say nothing until a prior has reached it, which flooding may take long to do.
	for i := 0; i < len(e.senders) && len(e.sites) > 0 && err == nil; i++ {
		_, err = e.emit(e.workers[0], e.senders[i], true)
	}
	return err
}

// sum recomputes the totals.
func (e *loopy) sum() {
	clear(e.totals)
	for edge, v := range e.target {
		total, message := e.totals[e.at[edge]:], e.messages[e.message[edge]:]
		if e.beliefsLen == 2*len(e.Vars) { // all scalars
			total[0], total[1] = total[0]+message[0], total[1]+message[1]
		} else {
			n := e.MarginalLen(v)
			vec.Add(total[:n], total[:n], message[:n])
		}
	}
}

// senders is the network as a schedule sees it.
type senders struct{ e *loopy }

func (s senders) Len() int            { return len(s.e.senders) }
func (s senders) Scope(i int) []int32 { return s.e.scope(s.e.senders[i]) }

func (s senders) Send(i int) float64 {
	e := s.e
	change, err := e.send(e.workers[0], e.senders[i], true)
	if err != nil {
		e.err = cmp.Or(e.err, err)
	}
	e.watch(e.senders[i])
	return change
}

// Flood needs no second copy of the messages: a unit reads only the totals, which
// wait until the end, and its own.
func (s senders) Flood() {
	e := s.e
	_, err := e.each(len(e.senders), func(w *worker, i int32) (float64, error) { return e.send(w, e.senders[i], false) })
	e.err = cmp.Or(e.err, err)
	e.sum()
	for i := 0; e.in.Watch != nil && i < len(e.senders); i++ {
		e.watch(e.senders[i])
	}
}

func (e *loopy) watch(u int32) {
	if e.in.Watch == nil {
		return
	}
	w, l := e.workers[0], &e.links[u]
	for edge := l.first; edge < l.end; edge++ {
		v := e.target[edge]
		w.point = append(w.point[:0], e.messages[e.message[edge]:][:e.MarginalLen(v)]...)
		e.in.Watch(e.iteration, e.units[u].node, e.vars[v], w.point)
	}
	if l.leaf >= 0 {
		e.watch(l.leaf)
	}
}

// Step makes a sweep, and returns the largest change in a belief.
func (e *loopy) Step(iteration int) (float64, error) {
	e.iteration = iteration
	if e.sweep(); e.err != nil {
		return 0, e.err
	}
	e.marginals, e.previous = e.previous, e.marginals
	return e.each(len(e.Vars), func(w *worker, i int32) (float64, error) {
		v := e.Vars[i]
		now, before, d := e.marginals[e.beliefAt[v]:], e.previous[e.beliefAt[v]:], e.Dim(v)
		if !e.marginal(w, now, v) {
			if clear(now[:d+d*d]); before[d] > 0 {
				return 1, nil
			}
		}
		return distance(before, now, d), nil
	})
}

// marginal sets v's moments from its total, and reports whether it has any.
func (e *loopy) marginal(w *worker, dst moments, v int32) bool {
	d, total := e.Dim(v), e.totals[e.beliefAt[v]:]
	if d == 1 {
		dst[0], dst[1] = total[0]/total[1], 1/total[1]
		return total[1] > 0 && sqrtinfo.Finite(dst[:2])
	}
	w.gaussian.Reset(d)
	w.quadratic.Centre, w.quadratic.Shift, w.quadratic.Precision = nil, total[:d], total[d:][:d*d]
	w.order = span(w.order, d)
	w.gaussian.AddQuadratic(&w.quadratic, w.order)
	_, err := w.integral.Of(dst[:d], dst[d:][:d*d], &w.gaussian)
	return err == nil && sqrtinfo.Finite(dst[:d+d*d])
}

func (e *loopy) checkProper(unconverged error) error {
	for _, v := range e.Vars {
		switch {
		case e.marginals[int(e.beliefAt[v])+e.Dim(v)] > 0:
		case unconverged != nil:
			return e.VarError(v, fault.ErrDegenerate, "loopy propagation diverges, and leaves it no variance: damp it, or use another method")
		default:
			return e.VarError(v, fault.ErrImproper,
				"no message gives it a scale: add a prior or an observation, or use another method if only a loop of factors pins it down")
		}
	}
	return nil
}

func (e *loopy) Len() int { return e.stateMessages + len(e.hidden()) }

func (e *loopy) hidden() []float64 {
	if e.hiddenState {
		return e.state
	}
	return nil
}

func (e *loopy) Get(x []float64) { copy(x[copy(x, e.messages[:e.stateMessages]):], e.hidden()) }

// Set refuses a state that takes a variable's precision away.
func (e *loopy) Set(x []float64) bool {
	copy(e.hidden(), x[copy(e.messages[:e.stateMessages], x):])
	if e.hiddenState {
		if _, err := e.each(len(e.units), func(w *worker, u int32) (float64, error) { return 0, e.ready(w, u) }); err != nil {
			return false
		}
	}
	e.sum()
	valid := true
	for _, v := range e.Vars {
		// The next step's change is measured from here.
		x, d := e.marginals[e.beliefAt[v]:], e.Dim(v)
		if e.previous[int(e.beliefAt[v])+d] > 0 && !e.marginal(e.workers[0], x, v) {
			valid = false
		}
	}
	return valid
}

func (e *loopy) Scale(weights []float64) {
	for edge, v := range e.target {
		if at := int(e.message[edge]); at < e.stateMessages {
			scaleBy(weights[at:], e.marginals[e.at[edge]:], e.Dim(v), true)
		}
	}
	if e.hiddenState {
		e.scale(weights[e.stateMessages:])
	}
}
