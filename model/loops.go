package model

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// loopName is the builtin that counts a nest of loops. No script can spell it.
const loopName = hiddenPrefix + "loop"

// guardLoops has nested loops refuse on their first pass if they are sure to
// pass [MaxSteps]. That is so when nothing can leave the outer loop early, and
// the inner one runs over the same range each time.
func guardLoops(file *syntax.File) *starlark.Builtin {
	outerOf := map[*syntax.ForStmt]*syntax.ForStmt{}
	var loops []*syntax.ForStmt
	syntax.Walk(file, func(n syntax.Node) bool {
		if outer, ok := n.(*syntax.ForStmt); ok {
			inner := steadyLoops(outer)
			for _, loop := range inner {
				outerOf[loop] = outer
			}
			if inner != nil || outerOf[outer] != nil {
				loops = append(loops, outer)
			}
		}
		return true
	})
	for i, loop := range loops {
		number := &syntax.Literal{Token: syntax.INT, TokenPos: loop.For, Value: int64(i)}
		loop.X = &syntax.CallExpr{Fn: &syntax.Ident{NamePos: loop.For, Name: loopName}, Lparen: loop.For, Args: []syntax.Expr{number, loop.X}, Rparen: loop.For}
	}

	type running struct {
		loop  *syntax.ForStmt
		depth int // of calls, since a function may call itself
	}
	passes := map[running]float64{}
	return starlark.NewBuiltin(loopName, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
		i, _ := starlark.AsInt32(args[0])
		depth, n := thread.CallStackDepth(), float64(max(0, starlark.Len(args[1])))
		if outer := outerOf[loops[i]]; outer != nil {
			n *= passes[running{outer, depth}]
		}
		passes[running{loops[i], depth}] = n
		if stepCost*n > MaxSteps {
			return nil, fmt.Errorf("%w: these nested loops would run %.3g times, and the limit for a script is %d steps", ErrTooLarge, n, MaxSteps)
		}
		return args[1], nil
	})
}

// steadyLoops returns the loops directly inside outer that run in full on each of its passes.
func steadyLoops(outer *syntax.ForStmt) (inner []*syntax.ForStmt) {
	changed, leaves := map[string]bool{}, false
	note := func(n syntax.Node) bool {
		if name, ok := n.(*syntax.Ident); ok {
			changed[name.Name] = true
		}
		return true
	}
	syntax.Walk(outer, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.BranchStmt:
			leaves = leaves || n.Token != syntax.PASS
		case *syntax.ReturnStmt:
			leaves = true
		case *syntax.AssignStmt:
			syntax.Walk(n.LHS, note)
		case *syntax.ForStmt:
			syntax.Walk(n.Vars, note)
		}
		return true
	})
	varies := func(e syntax.Expr) bool {
		_, literal := e.(*syntax.Literal)
		name, named := e.(*syntax.Ident)
		return !literal && (!named || changed[name.Name])
	}
	for _, statement := range outer.Body {
		if loop, ok := statement.(*syntax.ForStmt); ok && !leaves {
			if call, ok := loop.X.(*syntax.CallExpr); ok && !slices.ContainsFunc(call.Args, varies) {
				if fn, ok := call.Fn.(*syntax.Ident); ok && fn.Name == "range" {
					inner = append(inner, loop)
				}
			}
		}
	}
	return inner
}
