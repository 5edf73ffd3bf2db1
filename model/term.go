package model

import (
	"errors"
	"fmt"
	"math"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
)

// opaque supplies the dull methods of a Starlark value.
type opaque struct{}

func (opaque) Freeze()               {}
func (opaque) Truth() starlark.Bool  { return true }
func (opaque) Hash() (uint32, error) { return 0, errors.New("only numbers and strings make good keys") }

// A term is an expression as a script sees it: a variable, a parameter, or
// arithmetic on them. Its inputs are numbered as the graph's variables are.
type term struct {
	opaque
	v    graph.Var // set if the term is just that variable
	e    expr.Expr // for a variable, made when first needed
	rows int       // of a matrix; else 0
}

func (t *term) isVariable() bool { return t.v != graph.Var{} }

func (t *term) Hash() (uint32, error) { return 0, errCompared }

func (t *term) expr() expr.Expr {
	if t.e == nil {
		if n := t.v.NumStates(); n > 0 {
			t.e = expr.Choice(t.v.Index(), n)
		} else {
			t.e = expr.Arg(t.v.Index(), t.v.Dim())
		}
	}
	return t.e
}

// newTerm wraps an expression, so that a mistake in it shows on the line that made it.
func newTerm(e expr.Expr, rows int) (starlark.Value, error) {
	if err := e.Err(); err != nil {
		return nil, err
	}
	return &term{e: e, rows: rows}, nil
}

func (t *term) Type() string {
	if t.isVariable() {
		return "variable"
	}
	return "expression"
}

func (t *term) String() string {
	if t.isVariable() {
		return t.v.Name()
	}
	return "<expression>"
}

func (t *term) Len() int {
	if t.rows > 0 {
		return t.rows
	}
	return t.expr().Dim()
}

func (t *term) Index(i int) starlark.Value {
	if t.rows > 0 {
		n := t.e.Dim() / t.rows
		return (&term{e: t.e}).Slice(i*n, (i+1)*n, 1)
	}
	return &term{e: expr.Index(t.expr(), i)}
}

func (t *term) Slice(start, end, step int) starlark.Value {
	var parts []expr.Expr
	for i := start; (end-i)*step > 0; i += step {
		parts = append(parts, t.Index(i).(*term).e)
	}
	return &term{e: expr.Stack(parts...), rows: min(t.rows, len(parts))}
}

func (t *term) Iterate() starlark.Iterator { return &elements{of: t} }

// elements iterates over anything that has an index.
type elements struct {
	of   starlark.Indexable
	next int
}

func (it *elements) Done() {}

func (it *elements) Next(p *starlark.Value) bool {
	if it.next == it.of.Len() {
		return false
	}
	*p = it.of.Index(it.next)
	it.next++
	return true
}

func (t *term) Unary(op syntax.Token) (starlark.Value, error) {
	switch op {
	case syntax.PLUS:
		return t, nil
	case syntax.MINUS:
		return newTerm(expr.Neg(t.expr()), t.rows)
	}
	return nil, nil
}

func (t *term) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	var f func(x, y expr.Expr) expr.Expr
	switch op {
	case syntax.PLUS:
		f = expr.Add
	case syntax.MINUS:
		f = expr.Sub
	case syntax.STAR:
		f = expr.Mul
	case syntax.SLASH:
		f = expr.Div
		if x, ok := asNumber(other); ok && x == 0 && side == starlark.Left {
			return nil, errors.New("division by zero")
		}
	default:
		return nil, nil
	}
	if side == starlark.Left {
		return combine(f, t, other)
	}
	return combine(f, other, t)
}

// combine applies an elementwise operation.
func combine(f func(x, y expr.Expr) expr.Expr, x, y starlark.Value) (starlark.Value, error) {
	a, aRows, err := asArray(x)
	if err != nil {
		return nil, err
	}
	b, bRows, err := asArray(y)
	if err != nil {
		return nil, err
	}
	if aRows != bRows && a.Dim() > 1 && b.Dim() > 1 {
		return nil, errors.New("the two sides have different shapes: use dot(matrix, x) for a matrix product")
	}
	return newTerm(f(a, b), max(aRows, bRows))
}

// asNumber converts a number or a truth value.
func asNumber(x starlark.Value) (float64, bool) {
	if yes, ok := x.(starlark.Bool); ok {
		return indicator(bool(yes)), true
	}
	return starlark.AsFloat(x)
}

// asList returns a list, tuple or range.
func asList(x starlark.Value) (starlark.Indexable, bool) {
	switch x.(type) {
	case *term, starlark.String, starlark.Bytes:
		return nil, false
	}
	list, ok := x.(starlark.Indexable)
	return list, ok
}

// asArray converts a scalar or a vector, which have 0 rows, or a matrix.
func asArray(x starlark.Value) (e expr.Expr, rows int, err error) {
	if t, ok := x.(*term); ok {
		return t.expr(), t.rows, t.e.Err()
	}
	if c, ok := asNumber(x); ok && !math.IsNaN(c) {
		return expr.Const(c), 0, nil
	}
	var shape []int
	for inner := x; len(shape) <= 2; {
		list, ok := asList(inner)
		if !ok || list.Len() == 0 {
			break
		}
		shape, inner = append(shape, list.Len()), list.Index(0)
	}
	if len(shape) > 2 {
		return nil, 0, errors.New("lists are nested deeper than a matrix")
	}
	if len(shape) == 2 {
		rows = shape[0]
	}
	e, err = flatten(x, shape)
	return e, rows, err
}

// asVector converts a scalar or a vector.
func asVector(x starlark.Value) (expr.Expr, error) {
	e, rows, err := asArray(x)
	if err == nil && rows > 0 {
		err = errors.New("got a matrix, want a number or a vector")
	}
	return e, err
}

// flatten lays nested lists of the given shape end to end. An item of the
// innermost lists may itself be a vector expression.
func flatten(x starlark.Value, shape []int) (expr.Expr, error) {
	cells := 1.0
	for _, n := range shape {
		cells *= float64(n)
	}
	if cells > MaxCells {
		return nil, fmt.Errorf("%w: %.0f numbers: the limit for a table is %d", ErrTooLarge, cells, MaxCells)
	}
	f := flattener{numbers: make([]float64, 0, min(int(cells), 1<<16))}
	if err := f.add(x, shape); err != nil {
		return nil, err
	}
	if f.flush(); len(f.parts) == 1 {
		return f.parts[0], f.parts[0].Err()
	}
	e := expr.Stack(f.parts...)
	return e, e.Err()
}

// A flattener gathers runs of numbers into single constants.
type flattener struct {
	parts   []expr.Expr
	numbers []float64
}

func (f *flattener) flush() {
	if len(f.numbers) > 0 {
		f.parts, f.numbers = append(f.parts, expr.Vector(f.numbers...)), f.numbers[:0]
	}
}

func (f *flattener) add(x starlark.Value, shape []int) error {
	if c, ok := asNumber(x); ok && len(shape) == 0 && !math.IsNaN(c) {
		f.numbers = append(f.numbers, c)
		return nil
	}
	if t, ok := x.(*term); ok && (len(shape) == 0 && t.rows == 0 || len(shape) == 1 && t.Len() == shape[0]) {
		f.flush()
		f.parts = append(f.parts, t.expr())
		return nil
	}
	if len(shape) == 0 {
		return notANumber(x)
	}
	list, ok := asList(x)
	if !ok || list.Len() != shape[0] {
		return fmt.Errorf("got %.60s, want a list of %d", x, shape[0])
	}
	for i := range shape[0] {
		if err := f.add(list.Index(i), shape[1:]); err != nil {
			return err
		}
	}
	return nil
}

func notANumber(x starlark.Value) error {
	if x == starlark.None {
		return errors.New("got None, want a number: only observed= may be missing")
	}
	return fmt.Errorf("got %s %.60s, want a number", x.Type(), x)
}

// asNumbers converts a scalar or a vector that depends on no variable or parameter.
func asNumbers(dst []float64, x starlark.Value) ([]float64, error) {
	if c, ok := asNumber(x); ok {
		return append(dst, c), nil
	}
	e, err := asVector(x)
	if err != nil {
		return nil, err
	}
	if values, ok := constant(e); ok {
		return append(dst, values...), nil
	}
	return nil, errors.New("it must be plain numbers, and not depend on a variable or a param")
}

// constant returns the value of an expression of numbers alone.
func constant(e expr.Expr) ([]float64, bool) {
	value, ok := expr.Value(e, nil)
	return value, ok && len(expr.Params(e)) == 0
}
