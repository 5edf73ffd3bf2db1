package nest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/gauss"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/internal/tape"
	"github.com/loupe/loupe/vec"
)

// sweeps eliminate a large Gaussian block with the exact solver, where writing
// it out on the tape would be slow. The block's nodes share a few factors, which are
// linear-Gaussian once a few variables are fixed. To the tape, its log Z is a function to call.
type sweeps struct {
	block    problem.Part
	solver   problem.Solver
	settings problem.Settings
	readings []float64
	fixed    []int32   // the variables that the factors are given
	given    []*fixing // the block's factors, after those of the whole graph
}

const (
	largeBlock  = 4000 // coordinates, summed over the ports of its nodes
	hubDegree   = 100  // the nodes of a variable that is fixed, as a guess
	mostFixings = 32
)

// findSweeps returns nil unless most of the part is such a block.
func findSweeps(p *problem.Part, s *problem.Settings) *sweeps {
	degree, size := map[int32]int{}, 0
	for _, n := range p.Nodes {
		_, linear := p.Factors[p.Kind[n]].(factor.Linear)
		for _, v := range p.Scope(n) {
			if size += p.Dim(v); !linear && !p.Observed[v] {
				degree[v]++
			}
		}
	}
	w := &sweeps{settings: *s, readings: s.Readings}
	dims := 0
	for _, v := range p.Vars {
		if degree[v] >= hubDegree {
			w.fixed, dims = append(w.fixed, v), dims+p.Dim(v)
		}
	}
	if size < largeBlock || dims == 0 || dims > mostExpanded || slices.ContainsFunc(p.Vars, func(v int32) bool { return p.States[v] > 0 }) {
		return nil
	}
	graph := *p.Graph
	graph.Observed, graph.Kind, graph.Factors = slices.Clone(p.Observed), slices.Clone(p.Kind), slices.Clip(p.Factors)
	for _, v := range w.fixed {
		graph.Observed[v] = true
	}
	w.block = problem.Part{Graph: &graph, Class: problem.Gaussian}
	w.block.Vars = slices.DeleteFunc(slices.Clone(p.Vars), func(v int32) bool { return graph.Observed[v] })
	for _, n := range p.Nodes {
		if slices.ContainsFunc(p.Scope(n), func(v int32) bool { return !graph.Observed[v] }) && !w.adopt(p, n) {
			return nil
		}
	}
	var err error
	if w.solver, err = gauss.Plan(&w.block, s); err != nil || len(w.block.Vars) == 0 {
		return nil
	}
	return w
}

// adopt adds node n to the block, unless it is not linear-Gaussian given the fixed variables.
func (w *sweeps) adopt(p *problem.Part, n int32) bool {
	w.block.Nodes = append(w.block.Nodes, n)
	var few [8]int
	ports, kind := few[:0], p.Kind[n]
	for _, v := range p.Scope(n) {
		ports = append(ports, slices.Index(w.fixed, v))
	}
	if slices.Max(ports) == none {
		_, linear := p.Factors[kind].(factor.Linear)
		return linear
	}
	i := slices.IndexFunc(w.given, func(f *fixing) bool { return f.kind == kind && slices.Equal(f.ports, ports) })
	if i < 0 {
		f := w.newFixing(kind, slices.Clone(ports))
		if f == nil || len(w.given) == mostFixings {
			return false
		}
		i, w.given, w.block.Factors = len(w.given), append(w.given, f), append(w.block.Factors, f.at(nil))
	}
	w.block.Kind[n] = int32(len(p.Factors) + i)
	return true
}

// solve runs the block at some values of the fixed variables.
func (w *sweeps) solve(at []float64, evidenceOnly bool) (problem.Solution, error) {
	settings := w.settings
	settings.EvidenceOnly, settings.MAP, settings.Progress = evidenceOnly, false, nil
	in := &problem.Inputs{Values: w.readings, Factors: slices.Clone(w.block.Factors), Settings: &settings}
	for i, f := range w.given {
		kind := len(in.Factors) - len(w.given) + i
		in.Factors[kind], in.Changed = f.at(at), append(in.Changed, int32(kind))
		if err := factor.Check(in.Factors[kind]); err != nil {
			return nil, w.block.NodeError(w.block.Nodes[slices.IndexFunc(w.block.Nodes, func(n int32) bool { return int(w.block.Kind[n]) == kind })],
				fault.ErrDegenerate, "it is not defined when variable %q and any fixed with it are %.6g: bound its inputs so that they stay valid", w.block.VarName(w.fixed[0]), at)
		}
	}
	return w.solver.Solve(context.Background(), in)
}

// function returns what read takes from the block's solution, as a function of the fixed variables. It is NaN where there is none.
func (w *sweeps) function(results int, evidenceOnly bool, read func(dst []float64, s problem.Solution)) *tape.Func {
	const costEach = 40 // of a node, in multiply-adds
	return &tape.Func{Results: results, Cost: costEach * len(w.block.Nodes), Eval: func(dst, x [][]float64) {
		at, out := make([]float64, len(x)), make([]float64, results)
		for i := range x[0] {
			repeats := i > 0 // as spare lanes do
			for d, row := range x {
				repeats, at[d] = repeats && at[d] == row[i], row[i]
			}
			if !repeats {
				w.read(out, at, evidenceOnly, read)
			}
			for k, y := range out {
				dst[k][i] = y
			}
		}
	}}
}

func (w *sweeps) read(dst, at []float64, evidenceOnly bool, read func(dst []float64, s problem.Solution)) {
	solution, err := w.solve(at, evidenceOnly)
	if err != nil {
		vec.Fill(dst, math.NaN())
		return
	}
	read(dst, solution)
}

func (w *sweeps) logZ() *tape.Func {
	return w.function(1, true, func(dst []float64, s problem.Solution) { dst[0] = s.Summary().LogZ })
}

// marginals has the mean and covariance of each of the block's variables in turn.
func (w *sweeps) marginals() *tape.Func {
	size := 0
	for _, v := range w.block.Vars {
		size += w.block.MarginalLen(v)
	}
	return w.function(size, false, func(dst []float64, s problem.Solution) {
		for _, v := range w.block.Vars {
			s.Marginal(dst[:w.block.MarginalLen(v)], v)
			dst = dst[w.block.MarginalLen(v):]
		}
	})
}

// swept reports whether v is in the block of the joint's sweeps.
func (j *joint) swept(v int32) bool { return j.sweeps != nil && !j.sweeps.block.Observed[v] }

// fixedIn returns the entries of a list by element that belong to the sweeps' fixed variables.
func fixedIn[T any](j *joint, list []T) (picked []T) {
	for _, v := range j.sweeps.fixed {
		picked = append(picked, elements(j, list, j.position(v))...)
	}
	return picked
}

// sweep records that the block's variables follow from the fixed ones. A variable is defined as its mean.
func (m *model) sweep() {
	m.marginals = m.g.Call(m.sweeps.marginals(), fixedIn(m.joint, m.values)...)
	rest := m.marginals
	for _, v := range m.sweeps.block.Vars {
		for d, leaf := range m.value(v) {
			m.draws = append(m.draws, definition{leaf, rest[d]})
		}
		rest = rest[m.MarginalLen(v):]
	}
	m.nesting = append(m.nesting, fmt.Sprintf("%d Gaussian variables eliminated by the exact solver", len(m.sweeps.block.Vars)))
}

// drawSwept draws variables of which some are in the block. Each solution of the block serves several draws.
func (s *solution) drawSwept(dst [][]float64, vars []int32, rng *vec.Rand) error {
	const mostSolutions = 2048
	n := len(dst[0])
	picks := resample(s.weights, min(n, mostSolutions), rng)
	outerValues := make([][]float64, len(s.values))
	for i := range s.Vars {
		if !s.isInner[i] {
			copy(elements(s.joint, outerValues, i), s.sampled(i))
		}
	}
	fixed, errs, seed := fixedIn(s.joint, outerValues), make([]error, len(picks)), rng.Uint64()
	par.For(len(picks), func(_, k int) {
		var inner []int32
		var rows [][]float64
		lo, hi, left := k*n/len(picks), (k+1)*n/len(picks), dst
		for _, v := range vars {
			for d, row := range left[:s.joint.Dim(v)] {
				if s.swept(v) {
					rows = append(rows, row[lo:hi])
				} else {
					vec.Fill(row[lo:hi], s.sampled(s.position(v))[d][picks[k]])
				}
			}
			if left = left[s.joint.Dim(v):]; s.swept(v) {
				inner = append(inner, v)
			}
		}
		at := make([]float64, len(fixed))
		for d, row := range fixed {
			at[d] = row[picks[k]]
		}
		block, err := s.sweeps.solve(at, false)
		if errs[k] = err; err == nil {
			errs[k] = block.Draw(rows, inner, vec.NewRand(seed, uint64(k)))
		}
	})
	return cmp.Or(errs...)
}
