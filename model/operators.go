package model

import (
	"fmt"
	"math"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Starlark lets no value object to being compared or tested, and its * can ask
// for any amount of memory in one allocation. So comparisons, conditions and
// products are rewritten as calls of builtins, which no script can name. So is
// "x[%d]" % t, on which Starlark would spend a sixth of a long script's time.

// A rewriter turns operators into calls.
type rewriter struct {
	s      *script
	names  starlark.StringDict
	tested map[*syntax.Expr]bool // the conditions that are already calls
}

// checkOperators rewrites a file, and adds the builtins that it then needs to names.
func (s *script) checkOperators(file *syntax.File, names starlark.StringDict) error {
	nodes, tooDeep := listNodes(file)
	if tooDeep != nil {
		return s.at(*tooDeep, fmt.Errorf("%w: a formula is nested more than %d deep: use sum([…])", ErrTooLarge, MaxDepth))
	}
	r := rewriter{s: s, names: names, tested: map[*syntax.Expr]bool{}}
	for _, n := range nodes {
		r.conditions(n)
	}
	for _, n := range nodes {
		r.operator(n)
	}
	return nil
}

// listNodes lists a file's nodes, parents first, or gives the place where they are nested too deep.
func listNodes(file *syntax.File) (nodes []syntax.Node, tooDeep *syntax.Position) {
	var last syntax.Position // of an operator
	depth := 0
	syntax.Walk(file, func(n syntax.Node) bool {
		op, ok := n.(*syntax.BinaryExpr)
		if ok && tooDeep == nil {
			last = op.OpPos
		}
		switch {
		case n == nil:
			depth--
		case depth == MaxDepth:
			tooDeep = &last
			return false
		default:
			nodes = append(nodes, n)
			depth++
		}
		return true
	})
	return nodes, tooDeep
}

// hiddenPrefix starts the names of those builtins.
const hiddenPrefix = "·"

// An operation is an operator, as a function of its operands.
type operation func(operands starlark.Tuple) (starlark.Value, error)

// call returns a call of f, which it defines under a hidden name.
func (r *rewriter) call(pos syntax.Position, name string, f operation, args ...syntax.Expr) syntax.Expr {
	name = hiddenPrefix + name
	r.names[name] = starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
		thread.Steps -= min(thread.Steps, stepCost) // an operator is no call
		return f(args)
	})
	return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: pos, Name: name}, Lparen: pos, Args: args, Rparen: pos}
}

func isComparison(op syntax.Token) bool {
	switch op {
	case syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE, syntax.IN, syntax.NOT_IN:
		return true
	}
	return false
}

// operation returns what replaces n, or nil if Starlark's own operator will do.
func (r *rewriter) operation(n *syntax.BinaryExpr) operation {
	op := n.Op
	_, literal := n.X.(*syntax.Literal)
	switch {
	case isComparison(op):
		return func(x starlark.Tuple) (starlark.Value, error) { return compare(op, x[0], x[1]) }
	case op == syntax.STAR:
		return r.s.multiply
	case op == syntax.PERCENT && literal:
		return func(x starlark.Tuple) (starlark.Value, error) { return interpolate(x[0], x[1]) }
	}
	return nil
}

// operator rewrites n if it is an operator that has a replacement.
func (r *rewriter) operator(n syntax.Node) {
	switch n := n.(type) {
	case *syntax.BinaryExpr:
		f := r.operation(n)
		if f == nil {
			return
		}
		// The node must stay a binary one, and "0 or x" is x.
		call := r.call(n.OpPos, n.Op.String(), f, n.X, n.Y)
		n.X, n.Op, n.Y = zeroAt(n.OpPos), syntax.OR, call
	case *syntax.AssignStmt:
		x, plain := n.LHS.(*syntax.Ident)
		if plain && n.Op == syntax.STAR_EQ {
			n.RHS = r.call(n.OpPos, syntax.STAR.String(), r.s.multiply, &syntax.Ident{NamePos: x.NamePos, Name: x.Name}, n.RHS)
			n.Op = syntax.EQ
		}
	}
}

func zeroAt(pos syntax.Position) *syntax.Literal {
	return &syntax.Literal{Token: syntax.INT, TokenPos: pos, Raw: "0", Value: int64(0)}
}

// conditions rewrites the expressions whose truth n takes.
func (r *rewriter) conditions(n syntax.Node) {
	switch n := n.(type) {
	case *syntax.IfStmt:
		r.condition(&n.Cond, n)
	case *syntax.WhileStmt:
		r.condition(&n.Cond, n)
	case *syntax.CondExpr:
		r.condition(&n.Cond, n)
	case *syntax.Comprehension:
		for _, clause := range n.Clauses {
			filter, ok := clause.(*syntax.IfClause)
			if ok {
				r.condition(&filter.Cond, n.Body, filter)
			}
		}
	case *syntax.UnaryExpr:
		if n.Op == syntax.NOT {
			r.condition(&n.X, n)
		}
	case *syntax.BinaryExpr:
		if n.Op == syntax.AND || n.Op == syntax.OR {
			r.condition(&n.X, n)
		}
	}
}

// condition has each operand of a condition checked. The scope is the condition and the code that it governs.
func (r *rewriter) condition(e *syntax.Expr, scope ...syntax.Node) {
	if r.tested[e] {
		return
	}
	r.tested[e] = true
	switch x := (*e).(type) {
	case *syntax.Literal:
		return
	case *syntax.Ident:
		if x.Name == "True" {
			return
		}
	case *syntax.ParenExpr:
		r.condition(&x.X, scope...)
		return
	case *syntax.UnaryExpr:
		if x.Op == syntax.NOT {
			r.condition(&x.X, scope...)
			return
		}
	case *syntax.BinaryExpr:
		if isComparison(x.Op) {
			return
		}
		if x.Op == syntax.AND || x.Op == syntax.OR {
			r.condition(&x.X, scope...)
			r.condition(&x.Y, scope...)
			return
		}
	}
	c := &condition{s: r.s, operand: *e, scope: scope}
	*e = r.call(syntax.Start(*e), fmt.Sprint("condition ", len(r.tested)), c.check, *e)
}

// multiply is x * y, unless the result would pass a limit.
func (s *script) multiply(args starlark.Tuple) (starlark.Value, error) {
	x, y := args[0], args[1]
	if isHuge(x) || isHuge(y) {
		return nil, fmt.Errorf("%w: a whole number has passed the range of floating point", ErrTooLarge)
	}
	err := s.limits.reserveItems(max(repeated(x, y), repeated(y, x)))
	if err != nil {
		return nil, err
	}
	return starlark.Binary(syntax.STAR, x, y)
}

// repeated returns the number of items in x * times, if that repeats a list or a string.
func repeated(x, times starlark.Value) float64 {
	n, ok := times.(starlark.Int)
	if !ok {
		return 0
	}
	switch x.(type) {
	case starlark.String, starlark.Bytes, starlark.Tuple, *starlark.List:
		return float64(starlark.Len(x)) * float64(n.Float())
	}
	return 0
}

func isHuge(x starlark.Value) bool {
	n, ok := x.(starlark.Int)
	return ok && math.IsInf(float64(n.Float()), 0)
}
