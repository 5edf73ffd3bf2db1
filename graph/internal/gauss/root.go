package gauss

import (
	"math"
	"slices"

	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// A Root is a square matrix L for which L·Lᵀ is the posterior covariance of some
// variables, and of those that lie between them and the roots of the clique tree.
// It is never formed: a product with it is one sweep of the conditionals.
//
// Products work in place on a matrix with Dim rows, each of lanes numbers, where
// lanes is a multiple of four. A Root is safe for concurrent use.
type Root struct {
	plan   *Solver
	first  []int32    // by clique: the row of its first frontal coordinate, or −1
	steps  []rootStep // parents first
	sd     []float64  // by row: of its noise
	height int        // the most frontal coordinates in a step
}

// A rootStep is one clique's conditional, x_F = [W | G]·[e; x_S].
type rootStep struct {
	cond      []float64
	stride    int
	frontal   rowRange
	separator []rowRange
}

type rowRange struct{ first, count int }

// Root returns the square root of a covariance that covers the variables.
func (sol *Solution) Root(vars []int32) (*Root, error) {
	s := sol.plan
	vars = s.excerpt.variables(vars)
	if sol.unstable {
		return nil, s.unstable(s.graph.Vars[0])
	}
	needed := make([]bool, s.tree.Len())
	for _, v := range vars {
		for c := s.tree.Home[v]; c >= 0 && !needed[c]; c = s.tree.Parent[c] {
			needed[c] = true
		}
	}
	r := &Root{plan: s, first: slices.Repeat([]int32{-1}, len(needed))}
	for c := int32(len(needed)) - 1; c >= 0; c-- {
		if needed[c] {
			r.addStep(c, sol.conditional(c, s.height(c), s.size(s.tree.Vars(c))))
		}
	}
	return r, nil
}

func (r *Root) addStep(c int32, cond sqrtinfo.Conditional) {
	step := rootStep{cond: cond.Data, stride: dense.Pad(cond.N), frontal: rowRange{r.Dim(), cond.K}}
	for _, v := range r.plan.tree.Separator(c) {
		next, last := rowRange{r.row(v), int(r.plan.dims[v])}, len(step.separator)-1
		if last >= 0 && step.separator[last].first+step.separator[last].count == next.first {
			step.separator[last].count += next.count
		} else {
			step.separator = append(step.separator, next)
		}
	}
	r.first[c], r.steps, r.height = int32(r.Dim()), append(r.steps, step), max(r.height, cond.K)
	for _, variance := range cond.Var() {
		r.sd = append(r.sd, math.Sqrt(variance))
	}
}

// Dim returns the number of rows of L.
func (r *Root) Dim() int { return len(r.sd) }

// Row returns the row of the first coordinate of v, which the root must cover.
func (r *Root) Row(v int32) int { return r.row(r.plan.excerpt.variable(v)) }

func (r *Root) row(v int32) int {
	s := r.plan
	c := s.tree.Home[v]
	return int(r.first[c]+s.place[v]) - s.base(c)
}

// ScratchLen returns the length of the scratch space that a product needs.
func (r *Root) ScratchLen(lanes int) int { return r.height * lanes }

// rootBand is how many rows of the triangle W go into one product. Each band skips
// the zeros to the left of its diagonal.
const rootBand = 16

// Mul replaces x by L·x. It turns standard normal draws into deviations from the mean.
func (r *Root) Mul(x, scratch []float64, lanes int) {
	for _, s := range r.steps {
		k := s.frontal.count
		frontal, noise := x[s.frontal.first*lanes:][:k*lanes], scratch[:k*lanes]
		r.scale(noise, frontal, s.frontal)
		clear(frontal)
		for i := 0; i < k; i += rootBand {
			dense.MulAdd(frontal[i*lanes:], lanes, s.cond[i*s.stride+i:], s.stride, 1, noise[i*lanes:], lanes, min(rootBand, k-i), lanes, k-i)
		}
		column := k
		for _, given := range s.separator {
			dense.MulAdd(frontal, lanes, s.cond[column:], s.stride, 1, x[given.first*lanes:], lanes, k, lanes, given.count)
			column += given.count
		}
	}
}

// MulTransposed replaces x by Lᵀ·x.
func (r *Root) MulTransposed(x, scratch []float64, lanes int) {
	for _, s := range slices.Backward(r.steps) {
		k := s.frontal.count
		frontal, noise := x[s.frontal.first*lanes:][:k*lanes], dense.Zeros(scratch, k*lanes)
		column := k
		for _, given := range s.separator {
			dense.MulAdd(x[given.first*lanes:], lanes, s.cond[column:], 1, s.stride, frontal, lanes, given.count, lanes, k)
			column += given.count
		}
		for i := 0; i < k; i += rootBand {
			dense.MulAdd(noise[i*lanes:], lanes, s.cond[i*s.stride+i:], 1, s.stride, frontal[i*lanes:], lanes, k-i, lanes, min(rootBand, k-i))
		}
		r.scale(frontal, noise, s.frontal)
	}
}

// scale sets dst to x, which holds the given rows, times their standard deviations.
func (r *Root) scale(dst, x []float64, rows rowRange) {
	lanes := len(x) / rows.count
	for i, sd := range r.sd[rows.first:][:rows.count] {
		vec.Affine(dst[i*lanes:][:lanes], sd, x[i*lanes:][:lanes], 0)
	}
}
