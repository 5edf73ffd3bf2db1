package ep

import (
	"fmt"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/fault"
)

const (
	// fewDoubtful is the share of stand-ins that may be doubtful, though not bad,
	// with only a warning. Among many heavy-tailed readings, a few are sure to lie
	// just where it is unclear whether they are outliers.
	fewDoubtful = 0.02
	// muchUndefined is the share of a belief on which a factor may be NaN without a warning.
	muchUndefined = 0.01
)

func (r *run) setAudit(on bool) {
	for _, w := range r.workers {
		w.Audit = on
	}
}

// audit compares each stand-in with what it stands for. It keeps log E[site / stand-in].
func (sol *solution) audit() error {
	r := sol.clone()
	r.setAudit(true)
	_, err := r.each(len(r.sites), func(w *worker, i int32) (float64, error) { return r.refit(w, i), nil })
	if r.setAudit(false); err != nil {
		return err
	}
	var misfits, repairs, undefined tally
	sol.logMeans = make([]float64, len(r.fits))
	for i, fit := range r.fits {
		n := r.sites[i].node
		sol.logMeans[i] = fit.LogZ
		switch fit.Status {
		case site.Vanished:
			return r.whole.NodeError(n, fault.ErrContradiction, "it is zero, or not a number, wherever the rest of the graph lets its variables be")
		case site.Diverged:
			return r.whole.NodeError(n, fault.ErrImproper, "it and the rest of the graph leave its variables no finite variance: add a prior or an observation")
		case site.Repaired:
			repairs.add(n, 1)
		case site.Fitted:
		}
		if fit.Misfit >= site.Doubtful {
			misfits.add(n, fit.Misfit)
		}
		if fit.Undefined > muchUndefined {
			undefined.add(n, fit.Undefined)
		}
	}
	for i, t := range r.transitions {
		if misfit := sol.transitionMisfit(r.workers[0], i); misfit >= site.Doubtful {
			misfits.add(r.units[t.unit].node, misfit)
		}
	}
	if err := sol.auditShared(&misfits); err != nil {
		return err
	}
	sol.warn(repairs, "the rest of the graph, as approximated, has negative precision there, so its fit is rough")
	if undefined.count > 0 && !sol.bounded(undefined.node) {
		sol.warn(undefined, fmt.Sprintf("it is not a number on %.0f%% of the belief, which was taken for zero: look for a scale that can be negative", 100*undefined.worst))
	}
	return sol.judge(misfits)
}

// A tally counts findings, and keeps the node with the worst.
type tally struct {
	count int
	node  int32
	worst float64
}

func (t *tally) add(node int32, size float64) {
	if t.count++; size > t.worst {
		t.node, t.worst = node, size
	}
}

func (t tally) others() string {
	if t.count == 1 {
		return ""
	}
	return fmt.Sprintf(" (and %d more like it)", t.count-1)
}

func (sol *solution) warn(t tally, text string) {
	if t.count == 0 {
		return
	}
	sol.summary.Warnings = append(sol.summary.Warnings, fmt.Sprintf("factor %s%s: %s", sol.whole.NodeName(t.node), t.others(), text))
	if sol.doubt == nil {
		sol.doubt = sol.doubtAt(t.node, text)
	}
}

// bounded reports whether some factor bounds a variable of the whole's node n.
func (m *model) bounded(n int32) bool {
	p := m.whole
	return slices.ContainsFunc(p.Nodes, func(other int32) bool {
		_, ok := p.Factors[p.Kind[other]].(factor.Bounded)
		v := p.Scope(other)[0]
		return ok && !p.Observed[v] && slices.Contains(p.Scope(n), v)
	})
}

func (sol *solution) transitionMisfit(w *worker, i int) float64 {
	t := &sol.transitions[i]
	all := sol.allPorts(w, t.unit, sol.local(t.unit), 0)
	mean, cov := all.split(t.Ports()[0].Dim + t.inputs)
	return w.Misfit(&sol.lines[i], mean, cov)
}

// judge makes misfits an error or a warning. A run that has not converged has its own
// error, and so has one that is to be tested.
func (sol *solution) judge(misfits tally) error {
	const text = "a Gaussian fits it badly: the posterior there has several modes, a heavy tail, a strong skew or a sharp bend"
	few := float64(misfits.count) <= fewDoubtful*float64(len(sol.sites)+len(sol.transitions))
	if few && misfits.worst < site.Bad || sol.in.AcceptMisfit || !sol.summary.Converged || sol.strict {
		sol.warn(misfits, text)
		return nil
	}
	return fmt.Errorf("%w: factor %s%s: %s: ask for the particles method, add what tells the modes apart, or accept the misfit (graph.AcceptMisfit, --accept-misfit)",
		fault.ErrDegenerate, sol.whole.NodeName(misfits.node), misfits.others(), text)
}
