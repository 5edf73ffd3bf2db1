package expr

import (
	"encoding/binary"
	"math"

	"github.com/loupe/loupe/internal/tape"
)

// Element takes element k apart: it is rest, run on the projections args of the
// inputs. So log(1 + exp(a·x)) has one argument, however long x is.
func (p *Program) Element(k int) (args []Projection, rest func(dst []float64, args [][]float64)) {
	c := p.code.cut.get(p.code.cutElements)
	numbers := p.cut.get(func() []float64 { return c.numbers.Values(p.values) })
	e := &c.elements[k]
	params := make([]float64, len(e.params))
	for i, n := range e.params {
		params[i] = n.At(numbers)
	}
	evaluator := e.rest.Evaluator(params)
	return projections(e.args, numbers), func(dst []float64, x [][]float64) { evaluator.Eval([][]float64{dst}, x) }
}

// A cut is a program's elements, each taken apart.
type cut struct {
	elements []element
	numbers  *tape.Program
}

// An element is a small program, whose inputs are projections.
type element struct {
	args   []row
	params []tape.Number
	rest   *tape.Program
}

func (c *code) cutElements() *cut {
	r := c.record()
	defer r.Release()
	expander := r.Expander(r.inputs)
	var numbers tape.Numbers
	elements := make([]element, len(r.elements))
	for k, n := range r.elements {
		c := cutter{
			from: r, expander: expander, numbers: &numbers,
			to: tape.Borrow(), copies: map[tape.Node]tape.Node{}, argOf: map[string]tape.Node{},
		}
		root := c.copy(n)
		c.rest = c.to.Compile([]tape.Node{root}, c.argLeaves, c.paramLeaves)
		c.to.Release()
		elements[k] = c.element
	}
	return &cut{elements, numbers.Compile(r.Graph, r.params)}
}

// A cutter copies one element to a graph of its own. There a leaf stands for the
// inputs in each sum, and for each number that depends on parameters.
type cutter struct {
	element
	from     recording
	expander *tape.Expander
	numbers  *tape.Numbers

	to                     *tape.Graph
	argLeaves, paramLeaves []tape.Node
	copies                 map[tape.Node]tape.Node
	argOf                  map[string]tape.Node
	key                    []byte
}

func (c *cutter) copy(n tape.Node) tape.Node {
	out, ok := c.copies[n]
	if !ok {
		out = c.build(n)
		c.copies[n] = out
	}
	return out
}

func (c *cutter) build(n tape.Node) tape.Node {
	if !c.expander.Varies(n) {
		return c.fixed(n)
	}
	offset, terms := c.expander.Expand(n)
	inputs := c.from.countInputs(terms)
	switch {
	case len(terms) == 0:
		return c.multiple(offset)
	case inputs == len(terms):
		return c.argument(offset, terms)
	case terms[inputs].Atom == n:
		return c.function(n)
	}
	sum := c.multiple(offset)
	if inputs > 0 {
		sum = c.to.Add(sum, c.argument(tape.Multiple{}, terms[:inputs]))
	}
	for _, t := range terms[inputs:] {
		sum = c.to.AddProduct(sum, c.multiple(t.Coef), c.copy(t.Atom))
	}
	return sum
}

// function copies a node that is not linear in its operands.
func (c *cutter) function(n tape.Node) tape.Node {
	var buf [2]tape.Node
	var operands []tape.Node
	for _, a := range c.from.Operands(&buf, n) {
		operands = append(operands, c.copy(a))
	}
	return c.to.Import(c.from.Graph, n, operands)
}

func (c *cutter) multiple(m tape.Multiple) tape.Node {
	if m.Of == tape.One || m.K == 0 {
		return c.to.Const(m.K)
	}
	return c.to.Scale(m.K, c.copy(m.Of))
}

// fixed copies a node that depends on no input.
func (c *cutter) fixed(n tape.Node) tape.Node {
	x, ok := c.from.Value(n)
	if ok {
		return c.to.Const(x)
	}
	leaf := c.to.Leaf()
	c.params = append(c.params, c.numbers.Add(tape.Multiple{K: 1, Of: n}))
	c.paramLeaves = append(c.paramLeaves, leaf)
	return leaf
}

// argument returns the leaf of offset + Σ terms, whose atoms are inputs.
func (c *cutter) argument(offset tape.Multiple, terms []tape.Term) tape.Node {
	c.key = appendTerm(c.key[:0], tape.Term{Coef: offset})
	for _, t := range terms {
		c.key = appendTerm(c.key, t)
	}
	leaf, ok := c.argOf[string(c.key)]
	if !ok {
		leaf = c.to.Leaf()
		c.argOf[string(c.key)] = leaf
		c.args = append(c.args, c.from.row(c.numbers, offset, terms))
		c.argLeaves = append(c.argLeaves, leaf)
	}
	return leaf
}

func appendTerm(key []byte, t tape.Term) []byte {
	if t.Coef.K == 0 {
		return key
	}
	key = binary.LittleEndian.AppendUint64(key, math.Float64bits(t.Coef.K))
	key = binary.LittleEndian.AppendUint32(key, uint32(t.Coef.Of))
	return binary.LittleEndian.AppendUint32(key, uint32(t.Atom))
}
