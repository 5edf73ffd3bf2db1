package gauss

import (
	"context"
	"sync"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/graph/internal/problem"
)

// A Solution is the exact posterior of a part. It is safe for concurrent use.
type Solution struct {
	plan  *Solver
	in    *problem.Inputs
	forms []form
	sites Sites

	logZ      float64
	redundant bool

	conds arena
	cond  []ref     // by clique
	mean  []float64 // by coordinate
	moments
	kept []float64 // the covariance given to the kept variables

	refiltered bool // the moments come from twoFilter
	unstable   bool // the conditionals are no use for draws

	lateOnce sync.Once
	late     moments // the nodes' covariances, if the first sweep left them out
}

// Summary gives log Z.
func (sol *Solution) Summary() problem.Summary {
	s := problem.Summary{LogZ: sol.logZ, Exact: true, Converged: true}
	if sol.redundant {
		s.Warnings = []string{"a factor with no noise is implied by others: the evidence leaves it out"}
	}
	return s
}

// Mode fills dst with v's mean: a Gaussian's joint mode is its mean.
func (sol *Solution) Mode(dst []float64, v int32) {
	v = sol.plan.excerpt.variable(v)
	copy(dst, sol.mean[sol.plan.place[v]:][:sol.plan.dims[v]])
}

// Marginal fills dst with v's mean and then its covariance.
func (sol *Solution) Marginal(dst []float64, v int32) {
	sol.marginal(dst, sol.plan.excerpt.variable(v))
}

// momentsOf returns v's mean and covariance where they lie, and the covariance's stride.
func (sol *Solution) momentsOf(v int32) (mean, cov []float64, stride int) {
	s := sol.plan
	c, at := s.tree.Home[v], int(s.place[v])
	k := s.height(c)
	return sol.mean[at:][:s.dims[v]], sol.store.from(sol.frontal[c])[(at-s.base(c))*(k+1):], k
}

func (sol *Solution) marginal(dst []float64, v int32) {
	mean, cov, k := sol.momentsOf(v)
	d := len(mean)
	if d == 1 {
		dst[0], dst[1] = mean[0], cov[0]
		return
	}
	copy(dst[:d], mean)
	if d == k {
		copy(dst[d:][:d*d], cov)
		return
	}
	for i := range d {
		copy(dst[d+i*d:][:d], cov[i*k:])
	}
}

// Belief returns v's marginal.
func (sol *Solution) Belief(v int32) belief.Belief {
	d := sol.plan.dims[sol.plan.excerpt.variable(v)]
	if sol.kept != nil && sol.delicate && d > 1 {
		// Rounding may have left the swept covariance slightly indefinite.
		if joint, err := sol.Joint([]int32{v}); err == nil {
			return joint
		}
	}
	m := make([]float64, d+d*d)
	sol.Marginal(m, v)
	return belief.GaussianFromMoments(m[:d], m[d:])
}

// Local fills dst with the mean and then the covariance of node n's unobserved
// ports. The first call may repeat the downward sweep.
func (sol *Solution) Local(dst []float64, n int32) {
	n, m := sol.plan.excerpt.node(n), &sol.moments
	ports := sol.plan.sums.cutScope(n)
	if ports != nil {
		d := len(sol.plan.gather(dst[:0], sol.mean, ports))
		copy(dst[d:], sol.covarianceOf(ports))
		return
	}
	if m.local == nil {
		sol.lateOnce.Do(sol.findLocals)
		m = &sol.late
	}
	d := len(sol.plan.gather(dst[:0], sol.mean, sol.plan.graph.Scope(n)))
	copy(dst[d:][:d*d], m.store.from(m.local[n]))
}

func (sol *Solution) findLocals() {
	w := sol.plan.worker(context.Background(), sol)
	defer w.release()
	sol.late = sol.plan.newMoments(false, true)
	// Both sweeps have succeeded once on these inputs, and nothing cancels them now.
	if sol.refiltered {
		_ = w.twoFilter(nil, &sol.late)
	} else {
		w.stack = w.stack[:0]
		_ = w.descendAll(&sol.late, 0, int32(sol.plan.tree.Len()))
	}
}
