package gauss

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// Joint returns the Gaussian over the variables' concatenated coordinates.
func (sol *Solution) Joint(vars []int32) (belief.Belief, error) {
	s := sol.plan
	vars = s.excerpt.variables(vars)
	m := s.size(vars)
	const copies = 4 // of the covariance, and of the loadings
	if need := 8 * copies * int64(m) * int64(m); need > s.budget {
		return nil, s.graph.VarError(vars[0], fault.ErrTooLarge,
			"a joint of %d coordinates needs %s, and the budget is %s: raise the budget, or take draws",
			m, megabytes(need), megabytes(s.budget))
	}
	cov := sol.covarianceOf(vars)
	if sol.refiltered {
		if err := sol.checkVariances(vars, cov, m); err != nil {
			return nil, err
		}
	}
	return belief.GaussianFromMoments(s.gather(nil, sol.mean, vars), cov), nil
}

// covarianceOf returns the covariance of the variables' concatenated coordinates.
func (sol *Solution) covarianceOf(vars []int32) []float64 {
	m := sol.plan.size(vars)
	q := query{Solution: sol, m: m, ld: dense.Pad(m), loadings: map[int32][]float64{}}
	column := 0
	for _, v := range vars {
		for i := range int(sol.plan.dims[v]) {
			q.loading(v)[i*q.ld+column] = 1
			column++
		}
	}
	return q.covariance()
}

// checkVariances holds an m×m covariance, found through conditionals that are
// in doubt, to the marginals, which were not.
func (sol *Solution) checkVariances(vars []int32, cov []float64, m int) error {
	largest := 0.0
	for _, chunk := range sol.store.chunks {
		largest = max(largest, vec.Max(chunk))
	}
	at := 0
	for _, v := range vars {
		d := int(sol.plan.dims[v])
		marginal := make([]float64, d+d*d)
		sol.marginal(marginal, v)
		for i := range d {
			if want := marginal[d+i*(d+1)]; !(math.Abs(cov[at*(m+1)]-want) <= 1e-8*want+1e-24*largest) {
				return sol.plan.unstable(v)
			}
			at++
		}
	}
	return nil
}

// A query writes m coordinates as Σ_c L_cᵀ·x_c plus noise, where x_c is clique
// c's frontal coordinates. It replaces each x_c by its conditional, lowest
// first, until only one clique is left, whose covariance is known.
type query struct {
	*Solution
	m, ld    int
	loadings map[int32][]float64 // by clique: L_c, of stride ld
	pending  []int32             // those cliques, descending
}

// loading returns the rows of L from variable v's on.
func (q *query) loading(v int32) []float64 {
	s := q.plan
	c := s.tree.Home[v]
	if q.loadings[c] == nil {
		q.loadings[c] = make([]float64, s.height(c)*q.ld)
		at, _ := slices.BinarySearchFunc(q.pending, c, func(a, b int32) int { return int(b - a) })
		q.pending = slices.Insert(q.pending, at, c)
	}
	return q.loadings[c][(int(s.place[v])-s.base(c))*q.ld:]
}

func (q *query) covariance() []float64 {
	m, ld := q.m, q.ld
	cov := make([]float64, m*ld)
	var left, right []float64
	for len(q.pending) > 0 {
		c := q.pending[len(q.pending)-1]
		l := q.loadings[c]
		q.pending = q.pending[:len(q.pending)-1]
		delete(q.loadings, c)
		k := len(l) / ld
		right = dense.Zeros(right, k*ld)
		if len(q.pending) == 0 && !q.delicate && !q.refiltered {
			dense.MulAdd(right, ld, q.store.from(q.frontal[c]), k, 1, l, ld, k, m, k)
			dense.MulAdd(cov, ld, l, 1, ld, right, ld, m, m, k)
			break
		}
		// Lᵀ·x_F = (Wᵀ·L)ᵀ·e + (Gᵀ·L)ᵀ·x_S
		cond, given := q.expansion(c, k)
		n := cond.N
		left = dense.Zeros(left, n*ld)
		dense.MulAdd(left, ld, cond.Data, 1, dense.Pad(n), l, ld, n, m, k)
		for i := range right {
			right[i] = cond.Var()[i/ld] * left[i]
		}
		dense.MulAdd(cov, ld, left, 1, ld, right, ld, m, m, k)
		q.load(given, left[k*ld:])
	}
	out := make([]float64, m*m)
	for i := range m {
		for j := range i + 1 {
			out[i*m+j], out[j*m+i] = cov[i*ld+j], cov[i*ld+j]
		}
	}
	return out
}

// expansion returns the k frontal coordinates of c as a conditional on the given
// variables. For the last clique left that is a root of its covariance, so the
// result is a sum of squares even where it is singular.
func (q *query) expansion(c int32, k int) (cond sqrtinfo.Conditional, given []int32) {
	s := q.plan
	if s.isKept(c) || len(q.pending) == 0 && !q.refiltered {
		if root, err := rootOf(q.store.from(q.frontal[c])[:k*k], k); err == nil {
			return root, nil
		}
	}
	return q.conditional(c, k, s.size(s.tree.Vars(c))), s.tree.Separator(c)
}

// rootOf writes an n×n covariance as W·D·Wᵀ. W is not triangular.
func rootOf(cov []float64, n int) (sqrtinfo.Conditional, error) {
	root := sqrtinfo.Conditional{K: n, N: n, Data: make([]float64, sqrtinfo.ConditionalLen(n, n))}
	return root, sqrtinfo.Root(root.Data, dense.Pad(n), root.Var(), cov)
}

// load adds rows to the loadings of the variables.
func (q *query) load(vars []int32, rows []float64) {
	for _, v := range vars {
		l, n := q.loading(v), int(q.plan.dims[v])*q.ld
		for i, x := range rows[:n] {
			l[i] += x
		}
		rows = rows[n:]
	}
}
