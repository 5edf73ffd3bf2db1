package nest

import (
	"fmt"
	"slices"
	"sync"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
)

// node is a scalar formula. A use of a factor, which package problem calls a node, is an int32.
type node = tape.Node

// A joint is a part's log-density as one formula. Readings are constants in it,
// and parameters are leaves.
type joint struct {
	*problem.Part
	g        *tape.Graph
	recorder *expr.Recorder
	readings []float64
	mu       sync.Mutex // guards g once runs may be under way

	first  []int32 // by position in Vars, and one more: its first element
	leaves []node  // by element of a variable: its value
	noise  []node  // the standard normal noise of singular factors
	terms  []node  // by position in Nodes: its log-density, or that of its noise

	owner     []int32 // by position in Vars: the node that is its distribution, or none
	simplexes []int32 // the variables that sum to 1
	equations []equation
	fitted    []int32 // the nodes that have an estimation error
	sweeps    *sweeps // nil if every node is written out
	opaque    bool    // some factor has no formula
}

const none = -1

// An equation is what a singular factor demands of one element of its output.
type equation struct {
	left, right node
	node        int32
}

// A kind is a factor, as a formula or else as a function to call.
type kind struct {
	factor.Formula
	call     *tape.Func
	noiseDim int // of a singular factor
	singular bool
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", fault.ErrUnsupported, fmt.Sprintf(format, args...))
}

func newJoint(p *problem.Part, s *problem.Settings) (*joint, error) {
	j := &joint{
		Part: p, g: tape.New(), readings: s.Readings, sweeps: findSweeps(p, s),
		first: make([]int32, len(p.Vars)+1), owner: slices.Repeat([]int32{none}, len(p.Vars)), terms: make([]node, len(p.Nodes)),
	}
	const nodesEach = 32 // what a use of a factor mostly comes to, once it is eliminated
	if j.sweeps == nil {
		j.g.Grow(nodesEach * len(p.Nodes))
	}
	j.recorder = expr.NewRecorder(j.g)
	for i, v := range p.Vars {
		j.first[i+1] = j.first[i] + int32(p.Dim(v))
	}
	j.leaves = j.g.Leaves(int(j.first[len(p.Vars)]))
	kinds := map[int32]*kind{}
	var ports [][]node
	for i, n := range p.Nodes {
		if slices.ContainsFunc(p.Scope(n), j.swept) {
			if n == j.sweeps.block.Nodes[0] {
				j.terms[i] = j.g.Call(j.sweeps.logZ(), fixedIn(j, j.leaves)...)[0]
			}
			continue
		}
		k := kinds[p.Kind[n]]
		if k == nil {
			if k = newKind(p.Factors[p.Kind[n]]); k == nil {
				return nil, unsupported("factor %s has no density", p.NodeName(n))
			}
			kinds[p.Kind[n]], j.opaque = k, j.opaque || k.call != nil
		}
		ports = ports[:0]
		for port, v := range p.Scope(n) {
			if !p.Observed[v] && p.Factors[p.Kind[n]].Ports()[port].Integer {
				return nil, unsupported("variable %q is a count", p.VarName(v))
			}
			ports = append(ports, j.value(v))
		}
		j.terms[i] = j.inline(n, k, ports)
		j.claim(n, k)
	}
	return j, nil
}

// newKind returns nil for a factor that can only draw.
func newKind(f factor.Factor) *kind {
	k := &kind{}
	generative, isGenerative := f.(factor.Generative)
	if k.singular = isGenerative && generative.NoiseDim() < f.Ports()[0].Dim; k.singular {
		k.noiseDim = generative.NoiseDim()
	}
	var ok bool
	if k.Formula, ok = factor.FormulaOf(f); ok {
		if k.singular = k.Output != nil; len(k.Inputs) > len(f.Ports()) {
			k.noiseDim = k.Inputs[len(f.Ports())].Dim
		}
		return k
	}
	_, isLinear := f.(factor.Linear)
	density, hasDensity := f.(factor.Density)
	switch {
	case isLinear:
		return nil // singular, and not a function of its inputs
	case k.singular || isGenerative && !hasDensity:
		k.singular, k.noiseDim = true, generative.NoiseDim()
		k.call = &tape.Func{Results: f.Ports()[0].Dim, Eval: func(dst, x [][]float64) {
			given := len(x) - k.noiseDim
			generative.Push(dst, x[:given], x[given:])
		}}
	case hasDensity:
		k.call = &tape.Func{Results: 1, Eval: func(dst, x [][]float64) { density.LogDensity(dst[0], x) }}
		if d, ok := f.(factor.Differentiable); ok {
			k.call.Gradient = d.Gradient
		}
	default:
		return nil
	}
	return k
}

// position returns the place of an unobserved variable in Vars.
func (j *joint) position(v int32) int {
	i, _ := slices.BinarySearch(j.Vars, v)
	return i
}

// elements returns the entries of a list by element that belong to the variable at position i.
func elements[T any](j *joint, list []T, i int) []T { return list[j.first[i]:j.first[i+1]] }

// value returns the leaves of v, or its reading.
func (j *joint) value(v int32) []node {
	if !j.Observed[v] {
		return elements(j, j.leaves, j.position(v))
	}
	reading := make([]node, j.Dim(v))
	for d := range reading {
		reading[d] = j.g.Const(j.readings[int(j.Offset[v])+d])
	}
	return reading
}

// inline returns the log-density of node n. A singular one adds noise and equations.
func (j *joint) inline(n int32, k *kind, ports [][]node) node {
	g := j.g
	switch {
	case !k.singular && k.call != nil:
		if _, ok := j.Factors[j.Kind[n]].(factor.Estimated); ok {
			j.fitted = append(j.fitted, n)
		}
		return g.Call(k.call, slices.Concat(ports...)...)[0]
	case !k.singular:
		return g.Sum(j.recorder.Record(k.LogDensity, k.Inputs, ports)...)
	}
	noise, logDensity := g.Leaves(k.noiseDim), tape.Zero
	for _, z := range noise {
		logDensity = g.Add(logDensity, standardNormal(g, z))
	}
	j.noise, ports = append(j.noise, noise...), append(ports, noise)
	var output []node
	if k.call != nil {
		output = g.Call(k.call, slices.Concat(ports[1:]...)...)
	} else {
		output = j.recorder.Record(k.Output, k.Inputs, ports)
	}
	for d, y := range ports[0] {
		j.equations = append(j.equations, equation{y, output[min(d, len(output)-1)], n})
	}
	return logDensity
}

func standardNormal(g *tape.Graph, z node) node {
	return g.AddScaled(g.Const(-special.LogSqrt2Pi), -0.5, g.Mul(z, z))
}

// claim notes what node n says of its output: that it is its distribution, or a simplex.
func (j *joint) claim(n int32, k *kind) {
	child, ok := j.Child(n)
	if !ok || j.Observed[child] {
		return
	}
	if i := j.position(child); j.owner[i] == none || k.singular {
		j.owner[i] = n
	}
	if k.Simplex && !slices.Contains(j.simplexes, child) {
		j.simplexes = append(j.simplexes, child)
	}
}

// variableOf returns the variable that a leaf is an element of, or the part's first if it is noise.
func (j *joint) variableOf(leaf node) int32 {
	element := int32(leaf - j.leaves[0])
	if int(element) >= len(j.leaves) {
		return j.Vars[0]
	}
	i, found := slices.BinarySearch(j.first, element)
	if !found {
		i--
	}
	return j.Vars[i]
}
