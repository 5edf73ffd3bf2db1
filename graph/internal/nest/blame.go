package nest

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/graph/internal/outer"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
	"github.com/loupe/loupe/vec"
)

// improper is the error for a coordinate over which the density has no finite integral.
func (m *model) improper(leaf node) error {
	i := slices.IndexFunc(m.coordinates, func(c coordinate) bool { return c.leaf == leaf })
	return m.unconfined(m.coordinates[i].variable)
}

func (j *joint) unconfined(v int32) error {
	return problem.Final{Reason: j.VarError(v, fault.ErrImproper, "its factors do not confine it: add a prior or an observation")}
}

// checkProper looks at the variables that have no distribution. With none, the model has a proper prior.
func (t *target) checkProper(run *outer.Run) error {
	const mostProbes = 64
	probes := 0
	for d, c := range t.coordinates {
		if t.owner[t.position(c.variable)] != none || probes == mostProbes {
			continue
		}
		probes++
		// To have a finite integral a density must fall faster than 1/x, or than 1 in log x.
		near, far, drop := 1e30, 1e60, 30*math.Ln10
		if c.start != c.leaf {
			near, far, drop = 150, 300, 0
		}
		loose, err := run.Unconfined(d, near, far, drop+1e-3)
		if err != nil {
			return err
		}
		if loose {
			return t.unconfined(c.variable)
		}
	}
	return t.checkPivots(run.Mode(), false)
}

// checkPivots looks for a direction among flat Gaussian variables that only
// rounding confines. If lost is set, a pivot that is NaN beside a finite diagonal counts too.
func (t *target) checkPivots(point []float64, lost bool) error {
	const rounding = 1e-26 // the square of a residual coefficient, against that of its terms
	for _, l := range t.gaussians {
		if l.diagonals == nil {
			continue
		}
		weights := slices.Clone(l.diagonals)
		for _, c := range l.conditionals {
			weights = append(weights, c.weight)
		}
		values := t.drawAt(weights, [][]float64{point}, vec.NewRand(0, 0))
		for j := range l.leaves {
			diagonal, pivot := values[j][0], values[len(l.leaves)+j][0]
			if pivot < rounding*diagonal || lost && math.IsNaN(pivot) && special.Finite(diagonal) {
				return t.unconfined(l.variables[j])
			}
		}
	}
	return nil
}

// checkArithmetic looks, at some of the draws, for what the outer method's own diagnostics cannot see:
// a quadrature rule that is too coarse, or a deviation that shrinks until rounding walls it off.
func (t *target) checkArithmetic(draws *outer.Draws) error {
	const n, mostUnresolved, cheap = 256, 0.01, 1 << 20 // draws; a share of them; nodes in the graph
	layers := t.gaussians
	if t.quadrature != nil {
		layers = t.quadrature.twin.gaussians
	}
	if len(layers) == 0 || t.size > cheap {
		return nil
	}
	checks := locked(t.joint, func() []node {
		count, ruleError := tape.Zero, tape.Zero
		for _, l := range layers {
			count = t.g.Add(count, l.unresolved())
		}
		if t.quadrature != nil {
			ruleError = t.quadrature.error
		}
		return []node{t.g.Unary(tape.Step, t.g.Sub(count, tape.One)), ruleError}
	})()
	rng := vec.NewRand(t.in.Seed, streamOrder)
	values := t.drawAt(checks, pick(draws.Points, resample(weightsOf(draws), n, rng)), rng)
	if !(vec.Sum(values[1])/n < mostRuleError) {
		return fmt.Errorf("%w: quadrature does not resolve its locals", fault.ErrDegenerate)
	}
	if vec.Sum(values[0])/n > mostUnresolved {
		return problem.Final{Reason: t.VarError(t.Vars[0], fault.ErrDegenerate,
			"its part has mass where a deviation is under 1e-13 of a mean, which float64 cannot resolve: give that deviation a prior that keeps it from zero")}
	}
	return nil
}

// blame names the factor whose log-density is NaN or +∞ at a point, or returns nil if it is rounding that is at fault.
func (t *target) blame(point []float64) error {
	const shown = 8
	values := make([]float64, len(t.leaves)+len(t.noise))
	for e, row := range t.drawAt(t.values, [][]float64{point}, vec.NewRand(0, 0)) {
		if values[e] = row[0]; math.IsNaN(row[0]) {
			values[e] = 1 // an inner variable that the fault has spoilt
		}
	}
	if t.sweeps != nil {
		if _, err := t.sweeps.solve(fixedIn(t.joint, values), true); err != nil {
			return err
		}
	}
	p := locked(t.joint, func() *tape.Program { return t.g.Compile(t.terms, slices.Concat(t.leaves, t.noise), t.params) })()
	for i, term := range t.evaluate(p, [][]float64{values}, nil) {
		if term[0] < math.Inf(1) {
			continue
		}
		var at []float64
		for _, v := range t.Scope(t.Nodes[i]) {
			if t.Observed[v] {
				at = append(at, t.readings[t.Offset[v]:t.Offset[v+1]]...)
			} else {
				at = append(at, elements(t.joint, values, t.position(v))...)
			}
		}
		return t.NodeError(t.Nodes[i], fault.ErrDegenerate, "it gives %v at %s: bound its inputs so that they stay valid, or make it -Inf where it is zero",
			term[0], fmt.Sprintf("%.6g", at[:min(len(at), shown)]))
	}
	return nil
}

// checkPossible names a factor that is zero, or not defined, whatever the variables are.
func (j *joint) checkPossible() error {
	for i, term := range j.terms {
		if x, ok := j.g.Value(term); ok && math.IsInf(x, -1) {
			return j.NodeError(j.Nodes[i], fault.ErrContradiction, "it is zero at the readings, whatever its other variables are")
		}
	}
	return nil
}
