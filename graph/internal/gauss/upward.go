package gauss

import (
	"errors"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

// upward eliminates the cliques in order, and finds log Z. With record set it
// keeps each clique's conditional, and leaves their offsets in w.mean.
func (w *worker) upward(record bool) error {
	s := w.plan
	w.sharpest = 0
	for _, f := range w.forms {
		if f.matrix != nil && f.precision > w.sharpest {
			w.sharpest = f.precision
		}
	}
	w.restart(record)
	if err := upwards.run(w, w.sites == nil); err != nil {
		return err
	}
	w.logZ, w.redundant = w.g.Scale.Log(), w.g.Redundant
	if math.IsNaN(w.logZ) || math.IsInf(w.logZ, 0) {
		return s.overflow(int32(s.tree.Len() - 1))
	}
	switch {
	case len(w.suspects) == 0 || w.sites != nil:
		return nil
	case !record:
		return w.upward(true)
	}
	return w.trySuspects()
}

// restart begins a sweep, with room for the conditionals if they are to be recorded.
func (w *worker) restart(record bool) {
	if s := w.plan; record {
		w.mean, w.cond, w.conds = make([]float64, s.coords), make([]ref, s.tree.Len()), arena{most: s.condLen}
	}
	w.g.Reset(0)
	w.stack, w.suspects = w.stack[:0], w.suspects[:0]
}

// climbAll eliminates the cliques in [from, to).
func (w *worker) climbAll(from, to int32) error {
	for _, r := range w.plan.runsIn(from, to) {
		w.plan.clip(&r, from, to)
		if err := w.climb(&r); err != nil {
			return err
		}
	}
	return nil
}

// climb eliminates the cliques of a run.
func (w *worker) climb(r *run) error {
	sh := &w.plan.shapes[r.shape]
	watching, since := w.sites == nil, r.first
	for c, end := r.first, r.first+r.count; c < end; c++ {
		w.read(r, c)
		if err := w.step(sh, c, nil); err != nil {
			return err
		}
		if err := w.record(sh, c); err != nil {
			return err
		}
		w.noteSuspects(sh, c)
		if !watching || int(end-c) <= worthRepeating(sh) {
			continue
		}
		if !r.uniform && !w.plan.sameMatrices(w.forms, c, c+1) {
			since = c + 1
		} else if w.messageSettled(sh, int(c-since)) {
			last, err := w.repeat(r, c)
			if err != nil {
				return err
			}
			watching, since, c = last > c, last+1, last
		}
	}
	return nil
}

// read sets w.y to the readings of clique c.
func (w *worker) read(r *run, c int32) {
	w.y = w.y[:0]
	for _, i := range w.plan.readingsOf(r, c) {
		w.y = append(w.y, w.in.Values[i])
	}
}

// step replaces the messages of c's children, on top of the stack, by c's own.
// It leaves the clique's triangle in w.g. For b, see addNodes.
func (w *worker) step(sh *shape, c int32, b [][]float64) error {
	g, top := &w.g, len(w.stack)
	g.Next(sh.n)
	for _, cols := range slices.Backward(sh.children) {

		top -= sqrtinfo.PackedLen(len(cols))
		g.AddPacked(w.stack[top:], cols)
		if err := w.tick(stageUp, c, len(cols)*sh.n*sh.n); err != nil {
			return err
		}
	}
	if err := w.addNodes(g, &g.Scale, sh, c, b); err != nil {
		return err
	}
	if at, err := g.Eliminate(sh.k); err != nil {
		return w.explain(c, at, err)
	}
	w.stack = g.AppendPacked(w.stack[:top], sh.k)
	return nil
}

func (sol *Solution) formOf(node int32) *form { return &sol.forms[sol.plan.graph.Kind[node]] }

// addNodes multiplies g and its scale by the nodes of clique c, at the
// readings w.y. Unless b is nil, b[i] replaces the i-th node's right-hand sides.
func (w *worker) addNodes(g product, scale *sqrtinfo.Scale, sh *shape, c int32, b [][]float64) error {
	nodes, sites := w.plan.tree.Nodes(c), 0
	for i := range sh.entries {
		e := &sh.entries[i]
		switch f := w.formOf(nodes[e.node]); {
		case f.matrix == nil:
			sites++
		case b != nil:
			scale.AddLog(f.addTo(g, e, b[e.node], w.y))
		default:
			scale.AddLog(f.addTo(g, e, f.b, w.y))
		}
		if err := w.tick(stageUp, c, len(e.cols)*sh.n*sh.n); err != nil {
			return err
		}
	}
	// Sites go last, so that a negative precision has something to be taken from.
	for i := 0; sites > 0; i++ {
		if w.formOf(nodes[i]).matrix != nil {
			continue
		}
		if err := w.addSite(g, nodes[i], sh.nodes[i]); err != nil {
			return err
		}
		sites--
	}
	return nil
}

// explain names the variable at column i of clique c in an error from elimination.
func (w *worker) explain(c int32, i int, err error) error {
	g, v := w.plan.graph, w.plan.variableAt(c, i)
	switch {
	case errors.Is(err, fault.ErrContradiction):
		return g.VarError(v, err, "factors with no noise disagree about it: check the readings, or give one of the factors some noise")
	case w.g.Flat(i):
		return w.plan.flat(v)
	case w.g.Var[i] < 0:
		return g.VarError(v, err, "its total precision is negative")
	}
	return w.plan.overflow(c)
}

func (s *Solver) flat(v int32) error {
	return s.graph.VarError(v, fault.ErrImproper, "no factor gives it a scale: add a prior or an observation")
}

// bytesPerStored is what a float of a conditional costs, with the covariances to come.
const bytesPerStored = 12

// record keeps the conditional of the clique just eliminated.
func (w *worker) record(sh *shape, c int32) error {
	if w.cond == nil {
		return nil
	}
	s := w.plan
	var cond sqrtinfo.Conditional
	w.cond[c], cond.Data = w.conds.alloc(sqrtinfo.ConditionalLen(sh.k, sh.n))
	if bytesPerStored*int64(w.conds.size) > w.budget {
		return s.tooLarge(s.tree.Vars(c)[0], bytesPerStored*int64(s.condLen))
	}
	w.g.Conditional(&cond, sh.k)
	w.g.Offset(w.mean[s.base(c):][:sh.k])
	return nil
}
