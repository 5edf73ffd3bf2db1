package expr

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/loupe/loupe/internal/tape"
)

// A Program is an expression made ready to run, at some values of its
// parameters. It is safe for concurrent use.
type Program struct {
	code      *code
	values    []float64 // of code.params
	evaluator lazy[*tape.Evaluator]
	cut       lazy[[]float64] // the numbers of code.cut
}

// code is what programs share whatever their parameters are. Each form is
// compiled when it is first needed.
type code struct {
	root   *node
	inputs []Input
	params []*Param

	run    lazy[*tape.Program]
	affine lazy[*affine]
	cut    lazy[*cut]
}

// A lazy value is made at its first use.
type lazy[T any] struct {
	once  sync.Once
	value T
}

func (l *lazy[T]) get(build func() T) T {
	l.once.Do(func() { l.value = build() })
	return l.value
}

// Compile prepares e, at the given values of its parameters, to run on the
// coordinates of inputs laid end to end. These must include e's own [Inputs].
func Compile(e Expr, inputs []Input, values Values) (*Program, error) {
	used, params, err := leavesOf(e)
	if err != nil {
		return nil, err
	}
	given := ascending(inputs)
	for _, in := range used {
		i, ok := slices.BinarySearchFunc(given, in, byID)
		if !ok || given[i] != in {
			return nil, fmt.Errorf("input %d is not among those given", in.ID)
		}
	}
	c := &code{root: e.tree(), inputs: slices.Clone(inputs), params: params}
	return c.at(values), nil
}

func byID(a, b Input) int { return cmp.Compare(a.ID, b.ID) }

func ascending(inputs []Input) []Input {
	if slices.IsSortedFunc(inputs, byID) {
		return inputs
	}
	return slices.SortedFunc(slices.Values(inputs), byID)
}

func (c *code) at(values Values) *Program {
	p := &Program{code: c, values: make([]float64, len(c.params))}
	for i, param := range c.params {
		p.values[i] = values.Of(param)
	}
	return p
}

// Bind returns the program at other values of its parameters. It compiles nothing.
func (p *Program) Bind(values Values) *Program {
	if len(p.values) == 0 {
		return p
	}
	return p.code.at(values)
}

// A recording is a program's expression on a borrowed tape.
type recording struct {
	*tape.Graph
	elements       []tape.Node
	inputs, params []tape.Node // leaves; those of the inputs are consecutive
}

func (c *code) record() recording {
	g := tape.Borrow()
	width := 0
	for _, in := range c.inputs {
		width += in.Dim
	}
	rec := recording{Graph: g, inputs: g.Leaves(width)}
	r := NewRecorder(g)
	for _, p := range c.params {
		r.param(p)
	}
	sorted := ascending(c.inputs)
	values, rest := make([][]tape.Node, len(sorted)), rec.inputs
	for _, in := range c.inputs {
		i, _ := slices.BinarySearchFunc(sorted, in, byID)
		values[i], rest = rest[:in.Dim], rest[in.Dim:]
	}
	rec.elements, rec.params = r.Record(c.root, sorted, values), r.Leaves
	return rec
}

func (c *code) compile() *tape.Program {
	r := c.record()
	defer r.Release()
	return r.Compile(r.elements, r.inputs, r.params)
}

// Eval runs the program on a block of points, by dimension: dst[k][i] becomes
// element k at point i. The blocks x, taken in turn, hold the inputs'
// coordinates. They must not overlap dst.
func (p *Program) Eval(dst [][]float64, x ...[][]float64) {
	p.evaluator.get(p.newEvaluator).Eval(dst, x...)
}

func (p *Program) newEvaluator() *tape.Evaluator {
	return p.code.run.get(p.code.compile).Evaluator(p.values)
}

// Value returns the value of e if it has neither inputs nor mistakes.
func Value(e Expr, values Values) (value []float64, ok bool) {
	n := treeOf(e)
	switch {
	case n.err != nil || n.varies:
		return nil, false
	case n.op == opConst:
		return slices.Clone(n.leaf.values), true
	case n.op == opParam:
		return []float64{values.Of(n.leaf.param)}, true
	}
	g := tape.Borrow()
	defer g.Release()
	r := NewRecorder(g)
	for _, p := range Params(n) {
		r.bind(p, g.Const(values.Of(p)))
	}
	value = make([]float64, n.dim)
	for i, element := range r.Record(n, nil, nil) {
		value[i], _ = g.Value(element)
	}
	return value, true
}

// Zeros reports which elements are 0 whatever the inputs and the parameters are.
func (p *Program) Zeros() []bool {
	r := p.code.record()
	defer r.Release()
	zeros := make([]bool, len(r.elements))
	for k, n := range r.elements {
		zeros[k] = n == tape.Zero
	}
	return zeros
}
