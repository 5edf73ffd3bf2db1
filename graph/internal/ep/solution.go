package ep

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A solution is an engine's posterior, in the whole graph's numbering. With fitted
// factors it is the even mixture of that Gaussian moved by each variant's shift.
type solution struct {
	*run
	q       posterior
	summary problem.Summary
	shifts  [][]float64 // by variant and coordinate; they sum to zero

	strict   bool      // it stands only if it passes the test against the joint density
	doubt    error     // the first warning, as the error that it then is
	logMeans []float64 // by site: log E[site / stand-in]
}

func (sol *solution) Summary() problem.Summary { return sol.summary }

func (sol *solution) own(vars []int32) []int32 {
	own := make([]int32, len(vars))
	for i, v := range vars {
		own[i] = rank(sol.vars, v)
	}
	return own
}

func (sol *solution) Marginal(dst []float64, v int32) {
	v = rank(sol.vars, v)
	sol.q.Marginal(dst, v)
	for _, shift := range sol.shifts {
		sol.addSpread(dst[sol.Dim(v):], shift[sol.Offset[v]:sol.Offset[v+1]])
	}
}

func (sol *solution) addSpread(cov, shift []float64) {
	for i, a := range shift {
		for j, b := range shift {
			cov[i*len(shift)+j] += a * b / float64(len(sol.shifts))
		}
	}
}

// gather returns the variables' coordinates of x.
func (sol *solution) gather(x []float64, vars []int32) (picked []float64) {
	for _, v := range vars {
		picked = append(picked, x[sol.Offset[v]:sol.Offset[v+1]]...)
	}
	return picked
}

func (sol *solution) Belief(v int32) belief.Belief {
	if sol.shifts == nil {
		return sol.q.Belief(rank(sol.vars, v))
	}
	x := make(moments, sol.whole.MarginalLen(v))
	sol.Marginal(x, v)
	return belief.GaussianFromMoments(x.split(sol.whole.Dim(v)))
}

func (sol *solution) Joint(vars []int32) (belief.Belief, error) {
	own := sol.own(vars)
	joint, err := sol.q.Joint(own)
	if err != nil || sol.shifts == nil {
		return joint, err
	}
	mean, symmetric, err := belief.Moments(joint)
	if err != nil {
		return nil, err
	}
	cov := mat.DenseCopyOf(symmetric).RawMatrix().Data
	for _, shift := range sol.shifts {
		sol.addSpread(cov, sol.gather(shift, own))
	}
	return belief.GaussianFromMoments(mean, cov), nil
}

func (sol *solution) Draw(dst [][]float64, vars []int32, rng *vec.Rand) error {
	own := sol.own(vars)
	if err := sol.q.Draw(dst, own, rng); err != nil || sol.shifts == nil || len(dst) == 0 {
		return err
	}
	shifts := make([][]float64, len(sol.shifts))
	for k, shift := range sol.shifts {
		shifts[k] = sol.gather(shift, own)
	}
	for i := range dst[0] {
		for d, shift := range shifts[rng.Uint64()%uint64(len(shifts))] {
			dst[d][i] += shift
		}
	}
	return nil
}

// local returns the moments of unit u's free ports.
func (sol *solution) local(u int32) moments {
	n := int(sol.units[u].dim)
	x := make(moments, n+n*n)
	sol.q.Local(x, u)
	return x
}

func (sol *solution) unitFor(n int32) int32 { return sol.unitOf[rank(sol.whole.Nodes, n)] }

// Local leaves out the variants' spread: it serves the evidence and its gradient,
// which are those of the fit itself.
func (sol *solution) Local(dst []float64, n int32) {
	u := sol.unitFor(n)
	if !sol.units[u].isGroup() {
		sol.q.Local(dst, u)
		return
	}
	columns, _ := distinctColumns(nil, nil, sol.whole.Graph, sol.whole.Scope(n))
	sol.local(u).pick(dst[:0], int(sol.units[u].dim), columns, nil)
}

var idleWorkers = sync.Pool{New: func() any { return new(worker) }}

// Energy takes a site's terms under its tilted distribution, and a transition's
// under its linearisation.
func (sol *solution) Energy(n int32) (energy, entropy float64) {
	w, u := idleWorkers.Get().(*worker), sol.unitFor(n)
	defer idleWorkers.Put(w)
	unit := &sol.units[u]
	if !unit.isGroup() {
		return sol.transitionEnergy(w, u)
	}
	entropy = entropyOf(sol.local(u).split(int(unit.dim)))
	first, _ := slices.BinarySearchFunc(sol.sites[unit.first:unit.end], n, func(s placed, n int32) int { return cmp.Compare(s.node, n) })
	for i := unit.first + int32(first); i < unit.end && sol.sites[i].node == n; i++ {
		mean, cov := sol.belief(i)
		e, divergence := w.Energy(sol.standIn(i, sol.state), sol.functions[i], sol.bases[i], sol.anchor(i), mean, cov)
		energy, entropy = energy+e, entropy-divergence
	}
	return energy, entropy
}

func entropyOf(mean, cov []float64) float64 {
	entropy, err := belief.GaussianFromMoments(mean, cov).Entropy()
	if err != nil {
		return math.NaN()
	}
	return entropy
}

// transitionEnergy works on the subspace that rows C with no noise leave, where
// their δ is 1/√det(C·Cᵀ).
func (sol *solution) transitionEnergy(w *worker, u int32) (energy, entropy float64) {
	if sol.bind(w, u) != nil {
		return math.NaN(), 0
	}
	rows, n := &w.rows, w.rows.N
	free := slices.DeleteFunc(w.columns, func(column int) bool { return column < 0 })
	firsts := make([]int, n)
	for j := range firsts {
		firsts[j] = slices.Index(free, j)
	}
	mean, cov := sol.local(u).pick(nil, len(free), firsts, nil).split(n)
	var hard []float64
	for i, v := range rows.Var {
		a := rows.A[i*n:][:n]
		if v == 0 {
			hard = append(hard, a...)
			continue
		}
		row := mat.NewVecDense(n, a)
		square := math.Pow(vec.Dot(a, mean)-rows.B[i], 2) + mat.Inner(row, mat.NewDense(n, n, cov), row)
		energy += special.LogSqrt2Pi + (math.Log(v)+square/v)/2
	}
	if len(hard) > 0 {
		var gram mat.SymDense
		gram.SymOuterK(1, mat.NewDense(len(hard)/n, n, hard))
		logDet, _ := mat.LogDet(&gram)
		energy += logDet / 2
	}
	return energy, entropyOf(mean, cov)
}
