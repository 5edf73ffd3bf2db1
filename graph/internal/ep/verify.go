package ep

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
)

// solveTested finds the fixed point, and returns it only if it passes every test.
func (s *solver) solveTested(r *run) (problem.Solution, error) {
	sol, err := s.fixedPoint(r)
	if err != nil {
		return nil, r.breakdown(err)
	}
	if sol.doubt != nil {
		return nil, sol.doubt
	}
	evaluations := r.effort.spent.Load()
	var q gaussian
	q.means, q.variances = sol.marginals(sol.q)
	leaves, err := sol.findLeaves(q, sol.logMeans)
	if err != nil {
		return nil, err
	}
	res, err := sol.newResidual(q, leaves, sol.logMeans)
	if err != nil {
		return nil, err
	}
	found, err := sol.newTrial(res, q, leaves).hold()
	if err != nil {
		return nil, err
	}
	if err := sol.searchModes(s.engine, q, evaluations); err != nil {
		return nil, err
	}
	if err := sol.allowForEstimates(s.engine); err != nil {
		return nil, err
	}
	sol.summary.Tested = found.how
	sol.vouchForEvidence(found.logRatio)
	return sol.withSupport(res, q, leaves, found.corrections), nil
}

// A finding is the outcome of a test that was passed.
type finding struct {
	how         string
	logRatio    divergence.Estimate // log(Z / Z_EP); its error is infinite if it is not known
	corrections map[aspect]float64
}

// vouchForEvidence keeps EP's evidence, which is smooth in the parameters, and
// reports as its error how far the test puts it from the truth.
func (sol *solution) vouchForEvidence(logRatio divergence.Estimate) {
	off := math.Hypot(logRatio.Value, logRatio.SE)
	if math.IsInf(off, 1) {
		sol.summary.NoEvidence = true
		return
	}
	sol.summary.LogZSE = math.Hypot(sol.summary.LogZSE, off)
}

// breakdown turns a failure to reach a fixed point into doubt. What is improper
// or contradictory under the stand-ins need not be so under the factors.
func (m *model) breakdown(err error) error {
	for _, kind := range []error{fault.ErrImproper, fault.ErrContradiction, fault.ErrNotConverged, fault.ErrDegenerate} {
		if errors.Is(err, kind) {
			return m.doubtOn(m.Vars[0], "it found no Gaussian for this part; in its approximation, "+strings.TrimPrefix(err.Error(), kind.Error()+": "))
		}
	}
	return err
}

// doubtOn returns the error for a test that failed at the model's variable v.
func (m *model) doubtOn(v int32, reason string) error {
	return m.VarError(v, fault.ErrDegenerate, "expectation propagation cannot vouch for it: %s", reason)
}

// doubtAt returns the error for a test that failed at the whole's node n.
func (m *model) doubtAt(n int32, reason string) error {
	scope := m.whole.Scope(n)
	v := scope[slices.IndexFunc(scope, func(v int32) bool { return !m.whole.Observed[v] })]
	return m.doubtOn(rank(m.vars, v), fmt.Sprintf("factor %s: %s", m.whole.NodeName(n), reason))
}

// variableOf returns the variable that holds a coordinate.
func (m *model) variableOf(coordinate int) int32 { return rank(m.Offset, int32(coordinate)+1) - 1 }
