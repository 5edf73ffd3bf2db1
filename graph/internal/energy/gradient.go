package energy

import (
	"context"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/forward"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
	"github.com/loupe/loupe/vec"
)

// Gradient returns ∂ log Z/∂θ = Σ E[∂ log f/∂θ], with the beliefs held fixed:
// Fisher's identity. Each factor pools its nodes' sufficient statistics, and one
// reverse sweep of its expressions serves all its parameters.
//
// The identity fails for a parameter that moves a factor's support. It cannot be
// used where a method has no belief on a node, or a factor has no formula. Those
// entries are NaN.
func (ds *Derivatives) Gradient(ctx context.Context, s forward.Solved, values expr.Values) (expr.Values, error) {
	b, gradient := newBeliefs(s), expr.Values{}
	scores := make([]*score, len(s.Factors))
	for kind, f := range s.Factors {
		if f, ok := f.(factor.Parametric); ok && len(f.Params()) > 0 {
			scores[kind] = newScore(f, s.Inputs.Factors[kind], ds.of(kind, f), values)
		}
	}
	for n, kind := range s.Kind {
		if n%1024 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if scores[kind] == nil {
			continue
		}
		if owner := b.owner(int32(n)); owner != absent {
			if err := scores[kind].add(b, int32(n), owner); err != nil {
				return nil, err
			}
		}
	}
	for _, sc := range scores {
		if sc != nil {
			sc.addTo(gradient)
		}
	}
	return gradient, nil
}

// A score gathers the beliefs on the nodes of one factor.
type score struct {
	factor.Parametric
	*derivative
	linear factor.Linear  // the factor at values, if it is linear
	table  factor.Tabular // or a table
	values expr.Values

	slopes []float64 // Σ E[∂ log f] so far, by derivative.params
	used   bool      // some node counts
	failed bool      // some node's expectation cannot be taken

	residuals *residuals // of a linear factor
	cells     []float64  // of a table: the expected count of each entry
	pending   cloud      // of any other: points that are yet to be scored
	evaluator *tape.Evaluator
}

// batch is the most points that are scored at once.
const batch = 2048

func newScore(f factor.Parametric, bound factor.Factor, d *derivative, values expr.Values) *score {
	sc := &score{Parametric: f, derivative: d, values: values, slopes: make([]float64, len(d.params))}
	sc.linear, _ = bound.(factor.Linear)
	sc.table, _ = bound.(factor.Tabular)
	if sc.table != nil {
		sc.cells = make([]float64, len(sc.table.Table()))
	}
	return sc
}

func (sc *score) add(b *beliefs, n, owner int32) error {
	src := b.source(owner)
	from := src.local
	sc.used = true
	switch {
	case sc.program == nil || owner != constant && src == source{}:
		sc.failed = true
	case sc.linear != nil:
		mean, cov, err := b.moments(n, owner, from)
		if err == nil && sc.residuals == nil {
			sc.residuals, err = newResiduals(sc.linear.Form(), mean)
		}
		if err != nil {
			return err
		}
		sc.residuals.add(mean, cov)
	case src.particles:
		x, w, err := b.particles(n, owner)
		if err != nil {
			return err
		}
		sc.addPoints(x, w)
	case owner != constant && b.Parts[owner].Class != problem.Discrete:
		sc.failed = true
	case sc.table != nil:
		sc.addCells(b, n, from)
	default:
		b.cells(n, from, sc.addPoint)
	}
	return nil
}

func (sc *score) addCells(b *beliefs, n int32, from problem.Localiser) {
	if slices.ContainsFunc(b.Scope(n), func(v int32) bool { return b.Observed[v] }) {
		b.cells(n, from, sc.addCell)
	} else {
		vec.Add(sc.cells, sc.cells, b.table(n, from))
	}
}

func (sc *score) addCell(point []float64, weight float64) {
	cell := 0
	for i, port := range sc.Ports() {
		cell = cell*port.States + int(point[i])
	}
	sc.cells[cell] += weight
}

func (sc *score) addPoint(point []float64, weight float64) {
	sc.pending.add(point, weight)
	if len(sc.pending.w) == batch {
		sc.addPoints(sc.pending.x, sc.pending.w)
		sc.pending = cloud{}
	}
}

func (sc *score) addPoints(x [][]float64, w []float64) {
	if sc.table != nil {
		point := make([]float64, len(x))
		for i, weight := range w {
			for d := range x {
				point[d] = x[d][i]
			}
			sc.addCell(point, weight)
		}
		return
	}
	if sc.evaluator == nil {
		sc.evaluator = sc.program.Evaluator(sc.paramsAt(sc.values))
	}
	part, slopes := make([][]float64, len(x)), belief.NewBlock(len(sc.params), min(batch, len(w)))
	for lo := 0; lo < len(w); lo += batch {
		hi := min(lo+batch, len(w))
		for d := range x {
			part[d] = x[d][lo:hi]
		}
		for i := range slopes {
			slopes[i] = slopes[i][:hi-lo]
		}
		sc.evaluator.Eval(slopes, part)
		for i := range slopes {
			sc.slopes[i] += vec.Dot(slopes[i], w[lo:hi])
		}
	}
}

// finish scores what has been gathered.
func (sc *score) finish() {
	switch {
	case len(sc.pending.w) > 0:
		sc.addPoints(sc.pending.x, sc.pending.w)
	case sc.table != nil:
		sc.slopes = sc.pullBack(sc.values, sc.cells)
	case sc.residuals != nil:
		sc.slopes = sc.pullBack(sc.values, sc.residuals.slopes())
		if slices.Contains(sc.residuals.Var, 0) {
			sc.markMovedConstraints()
		}
	}
}

// markMovedConstraints gives up on the parameters that move a row with no noise.
func (sc *score) markMovedConstraints() {
	const rounding = 1e-12
	combination, sizes := sc.residuals.constraintWeights()
	moves, size := sc.pullBack(sc.values, combination), sc.pullBack(sc.values, sizes)
	for i, move := range moves {
		if !(math.Abs(move) <= rounding*math.Abs(size[i])) {
			sc.slopes[i] = math.NaN()
		}
	}
}

// addTo adds the factor's part of the gradient.
func (sc *score) addTo(gradient expr.Values) {
	if !sc.used {
		return
	}
	unknown := sc.Params()
	if !sc.failed {
		unknown = sc.Jumps()
		sc.finish()
	}
	for i, slope := range sc.slopes {
		if !special.Finite(slope) {
			slope = math.NaN()
		}
		gradient[sc.params[i]] += slope
	}
	for _, p := range unknown {
		gradient[p] = math.NaN()
	}
}
