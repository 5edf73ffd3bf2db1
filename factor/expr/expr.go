package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// An Expr is an immutable vector-valued formula.
type Expr interface {
	// Dim returns the number of elements.
	Dim() int
	// Err returns the first mistake made in building the expression.
	Err() error
	tree() *node
}

// maxDepth bounds the nesting of an expression, and so every recursion on it.
const maxDepth = 200_000

type node struct {
	op     op
	small  bool // cheap to walk as a tree, however its parts are shared
	size   int8 // of that tree, while small
	varies bool // it depends on an input
	depth  int32
	dim    int
	index  int // opArg: the input's number; opIndex: the element
	args   []*node
	leaf   *leaf
	err    error
}

// A leaf holds what few nodes need.
type leaf struct {
	values []float64              // opConst
	states int                    // opArg
	param  *Param                 // opParam
	apply  func(dst, x []float64) // opApply
	serial uint64                 // opParam, opApply: an identity for Key
}

func (n *node) Dim() int    { return n.dim }
func (n *node) Err() error  { return n.err }
func (n *node) tree() *node { return n }

func treeOf(e Expr) *node {
	if e == nil {
		return &node{dim: 1, err: errors.New("an expression is nil")}
	}
	return e.tree()
}

func mistake(format string, args ...any) *node {
	return &node{dim: 1, err: fmt.Errorf(format, args...)}
}

// branch returns a node over args, or the first of them that is a mistake.
func branch(op op, args ...Expr) *node {
	const smallSize = 32
	both := &struct {
		node
		few [2]*node
	}{node: node{op: op, dim: 1, small: true}}
	n := &both.node
	n.args = slices.Grow(both.few[:0], len(args))[:len(args)]
	size := 1
	for i, e := range args {
		a := treeOf(e)
		if a.err != nil {
			return a
		}
		n.args[i] = a
		n.depth = max(n.depth, a.depth+1)
		n.small = n.small && a.small
		n.varies = n.varies || a.varies
		size += int(a.size)
	}
	if n.depth > maxDepth {
		return mistake("an expression is nested more than %d deep", maxDepth)
	}
	n.small, n.size = n.small && size <= smallSize, int8(min(size, smallSize))
	return n
}

func newLeaf(op op, dim int, l leaf) *node {
	both := &struct {
		node
		leaf
	}{node{op: op, dim: dim, small: dim <= 1 || op == opArg, size: 1, varies: op == opArg}, l}
	both.node.leaf = &both.leaf
	return &both.node
}

// A Const is a number.
type Const float64

// Dim returns 1.
func (Const) Dim() int { return 1 }

// Err reports a NaN.
func (c Const) Err() error  { return c.tree().err }
func (c Const) tree() *node { return treeOf(Vector(float64(c))) }

// Vector returns a constant vector. A matrix is the vector of its rows, end to end.
func Vector(x ...float64) Expr {
	if len(x) == 0 {
		return mistake("a vector is empty")
	}
	if i := slices.IndexFunc(x, math.IsNaN); i >= 0 {
		return mistake("element %d of a constant is NaN", i)
	}
	n := newLeaf(opConst, len(x), leaf{values: slices.Clone(x)})
	n.small = len(x) <= 64
	return n
}

// Arg returns input number id, a real variable of dim elements.
func Arg(id, dim int) Expr {
	if dim < 1 {
		return mistake("input %d has dimension %d", id, dim)
	}
	n := newLeaf(opArg, dim, leaf{})
	n.index = id
	return n
}

// Choice returns input number id, a discrete variable. Its value is the index of its state.
func Choice(id, states int) Expr {
	if states < 1 {
		return mistake("input %d has %d states", id, states)
	}
	n := newLeaf(opArg, 1, leaf{states: states})
	n.index = id
	return n
}

// Index returns element i of x, counted from 0.
func Index(x Expr, i int) Expr {
	n := branch(opIndex, x)
	if n.err != nil {
		return n
	}
	if i < 0 || i >= x.Dim() {
		return mistake("index %d is outside a vector of %d", i, x.Dim())
	}
	n.index = i
	return n
}

// Stack joins its arguments end to end.
func Stack(parts ...Expr) Expr {
	if len(parts) == 0 {
		return mistake("a vector is empty")
	}
	n := branch(opStack, parts...)
	if n.err != nil {
		return n
	}
	n.dim = 0
	for _, a := range n.args {
		n.dim += a.dim
	}
	return n
}

// Dot returns Σ aᵢ·xᵢ.
func Dot(a, x Expr) Expr { return MatVec(a, 1, x) }

// MatVec returns A·x, where a holds the rows of A end to end.
func MatVec(a Expr, rows int, x Expr) Expr {
	n := branch(opMatVec, a, x)
	switch {
	case n.err != nil:
		return n
	case rows < 1 || a.Dim()%rows != 0:
		return mistake("dot: %d numbers do not make %d equal rows", a.Dim(), rows)
	case a.Dim() != rows*x.Dim():
		return mistake("dot: a row of %d cannot multiply a vector of %d", a.Dim()/rows, x.Dim())
	}
	n.dim = rows
	return n
}

// Sum returns the sum of the elements of x.
func Sum(x Expr) Expr { return branch(opSum, x) }

// Select returns options[z], for a [Choice] z with one option a state.
func Select(z Expr, options ...Expr) Expr {
	c := treeOf(z)
	switch {
	case c.err != nil:
		return c
	case c.op != opArg || c.leaf.states == 0:
		return mistake("select: the first argument is not a discrete variable")
	case c.leaf.states != len(options):
		return mistake("select: %d options for a variable with %d states", len(options), c.leaf.states)
	}
	return elementwise(opSelect, append([]Expr{z}, options...)...)
}

// Apply returns the dim numbers that f writes to dst, given the elements of
// args end to end. f is called for one point at a time, from many goroutines.
func Apply(f func(dst, x []float64), dim int, args ...Expr) Expr {
	if f == nil || dim < 1 {
		return mistake("apply: needs a function and a positive dimension")
	}
	n := branch(opApply, Stack(args...))
	if n.err == nil {
		n.dim, n.leaf = dim, &leaf{apply: f, serial: serials.Add(1)}
	}
	return n
}

// elementwise returns op on args, of which each is a scalar or of one common length.
func elementwise(op op, args ...Expr) Expr {
	n := branch(op, args...)
	if n.err != nil {
		return n
	}
	for _, a := range n.args {
		if a.dim != 1 && n.dim != 1 && a.dim != n.dim {
			return mistake("vectors of %d and %d elements cannot be combined", n.dim, a.dim)
		}
		n.dim = max(n.dim, a.dim)
	}
	return n
}
