package gauss

import (
	"fmt"
	"slices"
	"sync"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/graph/schedule"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

// A Solver is the plan for one linear-Gaussian part. It is safe for concurrent use.
type Solver struct {
	excerpt *excerpt // from the numbers in exported methods to those used inside
	sums    *sums
	graph   *problem.Part
	tree    *schedule.Tree
	dims    []int32 // by variable; 0 if it is observed or in another part
	keep    []int32 // the variables of the last clique, if that is not eliminated

	// Coordinates are numbered in the order of elimination, so each clique's
	// frontal ones are contiguous.
	place  []int32 // by variable: its first coordinate
	origin []int32 // by clique: its first frontal coordinate; then their total
	coords int

	runs     []run
	shapes   []shape
	readings []int32 // indices in Inputs.Values, in the order the cliques read them
	forms    []form  // by factor
	necks    []bool  // by clique, and one more: see neck
	middle   int32   // the neck at which a relay cuts the sweeps, or 0

	widest         int // the most coordinates in a clique
	condLen, ffLen int // floats in all conditionals and covariances, if none is shared
	budget         int64
	learns         bool // it is small and has parameters, so its nodes' moments will be wanted

	workers sync.Pool
}

// Plan plans exact inference on a part whose nodes are all factor.Linear.
func Plan(part *problem.Part, settings *problem.Settings) (problem.Solver, error) {
	s, err := New(part, settings, nil)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// New is Plan with the solver's own type. A node whose factor is not
// factor.Linear is a site, for [Solver.SolveSites] to fill. If keep lists
// variables, they are not eliminated, and the plan serves only [Solver.Cavity].
func New(part *problem.Part, settings *problem.Settings, keep []int32) (*Solver, error) {
	e, part := excerptOf(part)
	sums, part := cutLongSums(part)
	keep = e.variables(keep)
	s := &Solver{excerpt: e, sums: sums, graph: part, keep: keep, budget: settings.Budget, dims: make([]int32, part.NumVars())}
	for _, v := range part.Vars {
		s.dims[v] = int32(part.Dim(v))
	}
	s.tree = schedule.ForGaussians(&schedule.Graph{
		Size: s.dims, Start: part.Start, Edges: part.Edges, Nodes: part.Nodes, Last: keep,
	})
	if err := s.whitenAll(); err != nil {
		return nil, err
	}
	s.layOut()
	if need, v := s.measure(); need > s.budget {
		return nil, s.tooLarge(v, need)
	}
	s.learns = s.coords < worthSharing && slices.ContainsFunc(part.Factors, func(f factor.Factor) bool {
		p, ok := f.(factor.Parametric)
		return ok && len(p.Params()) > 0
	})
	s.workers.New = func() any { return new(worker) }
	return s, nil
}

// measure totals the storage and finds the middle. It returns the bytes that a run needs if its
// repeated steps all settle at once, and a variable of the widest clique.
func (s *Solver) measure() (need int64, widest int32) {
	least, fresh := s.coords, 0
	for _, r := range s.runs {
		sh := &s.shapes[r.shape]
		cond, ff := sqrtinfo.ConditionalLen(sh.k, sh.n), sh.k*sh.k
		s.condLen += int(r.count) * cond
		s.ffLen += int(r.count) * ff
		for c := r.first; c < r.first+r.count && (c == r.first || !r.uniform); c++ {
			if c == r.first || !s.sameMatrices(s.forms, c-1, c) {
				least, fresh = least+cond+ff, fresh+1
			}
		}
		if sh.n > s.widest {
			s.widest, widest = sh.n, s.tree.Frontal(r.first)[0]
		}
	}
	s.middle = s.findMiddle(fresh)
	const scratch = 4 // square matrices as wide as the widest clique
	return 8 * int64(least+scratch*s.widest*s.widest), widest
}

func (s *Solver) tooLarge(v int32, need int64) error {
	return s.graph.VarError(v, fault.ErrTooLarge,
		"exact inference needs %s, with cliques of up to %d coordinates, and the budget is %s: "+
			"raise the budget, or ask for the loopy method, whose variances are approximate",
		megabytes(need), s.widest, megabytes(s.budget))
}

func megabytes(n int64) string { return fmt.Sprintf("%.6g MB", float64(n/1000)/1000) }

// Explain says what the plan does and what it costs.
func (s *Solver) Explain() string {
	tree := "a clique tree"
	if s.tree.Forest {
		tree = "a tree"
	}
	entries, _ := s.tree.Cholesky(s.dims)
	return fmt.Sprintf("linear-Gaussian: two sweeps on %s; cliques: %d, of up to %d coordinates; entries in the factor: %.0f",
		tree, s.tree.Len(), s.widest, entries)
}

// isKept reports whether c is the clique of the kept variables.
func (s *Solver) isKept(c int32) bool { return len(s.keep) > 0 && int(c) == s.tree.Len()-1 }

// size returns the number of coordinates of the variables.
func (s *Solver) size(vars []int32) int {
	n := int32(0)
	for _, v := range vars {
		n += s.dims[v]
	}
	return int(n)
}

// base returns the first frontal coordinate of clique c.
func (s *Solver) base(c int32) int { return int(s.origin[c]) }

// height returns the number of frontal coordinates of clique c.
func (s *Solver) height(c int32) int { return int(s.origin[c+1] - s.origin[c]) }

// gather appends the entries of x, which is by coordinate, that belong to the variables.
func (s *Solver) gather(dst, x []float64, vars []int32) []float64 {
	for _, v := range vars {
		if at, d := s.place[v], s.dims[v]; d == 1 {
			dst = append(dst, x[at])
		} else {
			dst = append(dst, x[at:at+d]...)
		}
	}
	return dst
}

// variableAt returns the variable that holds column i of clique c.
func (s *Solver) variableAt(c int32, i int) int32 {
	vars := s.tree.Vars(c)
	for ; i >= int(s.dims[vars[0]]); vars = vars[1:] {
		i -= int(s.dims[vars[0]])
	}
	return vars[0]
}
