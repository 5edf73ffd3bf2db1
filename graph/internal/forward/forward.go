// Package forward draws jointly from a solved graph: from each part's solution,
// and then forward through the nodes that were left to be predicted.
package forward

import (
	"fmt"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A Solved graph has a solution for each part.
type Solved struct {
	*problem.Graph
	*problem.Partition
	Inputs    *problem.Inputs
	Solutions []problem.Solution
}

// A Sampler draws chosen variables, and whatever else they need.
type Sampler struct {
	Solved
	column  map[int32]int // each needed variable's first row in a block
	columns int
	given   []int32   // the needed variables that are observed
	byPart  [][]int32 // those that are in each part
	nodes   []int32   // the predicted nodes of the others, parents first
}

// Sampler returns a sampler of vars.
func (s Solved) Sampler(vars []int32) (*Sampler, error) {
	d := &Sampler{Solved: s, column: map[int32]int{}, byPart: make([][]int32, len(s.Parts))}
	var steps []int32
	for todo := slices.Clone(vars); len(todo) > 0; {
		v := todo[0]
		todo = todo[1:]
		if _, ok := d.column[v]; ok {
			continue
		}
		d.column[v] = d.columns
		d.columns += s.Dim(v)
		switch owner := s.Owner[v]; owner {
		case problem.IsObserved:
			d.given = append(d.given, v)
		case problem.IsIgnored:
			return nil, s.VarError(v, fault.ErrUnsupported, "it is the missing data of a paired ratio, which cannot predict it")
		case problem.IsPredicted:
			steps = append(steps, s.Step[v])
			todo = append(todo, s.Scope(s.Predicted[s.Step[v]])[1:]...)
		default:
			d.byPart[owner] = append(d.byPart[owner], v)
		}
	}
	slices.Sort(steps)
	for _, step := range steps {
		d.nodes = append(d.nodes, s.Predicted[step])
	}
	return d, nil
}

// Pick returns the rows of a drawn block that hold vars.
func (d *Sampler) Pick(block [][]float64, vars ...int32) [][]float64 {
	var rows [][]float64
	for _, v := range vars {
		rows = append(rows, block[d.column[v]:][:d.Dim(v)]...)
	}
	return rows
}

// Draw returns a block of n joint draws.
func (d *Sampler) Draw(n int, rng *vec.Rand) ([][]float64, error) {
	const mostNumbers = 1 << 30
	if n > mostNumbers/max(d.columns, 1) {
		return nil, fmt.Errorf("%w: %d draws of %d coordinates are over %d numbers: ask for fewer at a time", fault.ErrTooLarge, n, d.columns, mostNumbers)
	}
	block := belief.NewBlock(d.columns, n)
	for _, v := range d.given {
		for i, row := range d.Pick(block, v) {
			vec.Fill(row, d.Inputs.Values[int(d.Offset[v])+i])
		}
	}
	for part, vars := range d.byPart {
		if len(vars) > 0 {
			if err := d.Solutions[part].Draw(d.Pick(block, vars...), vars, rng); err != nil {
				return nil, err
			}
		}
	}
	for _, node := range d.nodes {
		scope := d.Scope(node)
		child := d.Pick(block, scope[0])
		d.Inputs.Factors[d.Kind[node]].(factor.Conditional).Draw(child, d.Pick(block, scope[1:]...), rng)
		for _, row := range child {
			if i := slices.IndexFunc(row, func(x float64) bool { return !special.Finite(x) }); i >= 0 {
				return nil, d.NodeError(node, fault.ErrImproper, "it gives %v for some values of its inputs: keep them in its range", row[i])
			}
		}
	}
	return block, nil
}

// Inherit gives a sample of the sampler's draws the diagnostics of the worst
// particles behind it: drawing from them again adds no information.
func (d *Sampler) Inherit(s *belief.Sample) (*belief.Sample, error) {
	worst, inherited := s.Diagnostics(), false
	for part, vars := range d.byPart {
		if len(vars) == 0 {
			continue
		}
		if sum := d.Solutions[part].Summary(); sum.Particles > 0 {
			if !inherited || sum.ParetoK > worst.ParetoK {
				worst.ParetoK = sum.ParetoK
			}
			worst.ESS, inherited = min(worst.ESS, sum.ESS), true
		}
	}
	if !inherited {
		return s, nil
	}
	return s.With(belief.Origin{Diagnostics: worst})
}
