package model

import "go.starlark.net/syntax"

// hoistLoopGlobals lets a top-level loop read what its previous pass assigned:
//
//	x = flat("x") if t == 0 else normal(name, mean = x, var = 1)
//
// Where globals can be reassigned, Starlark knows a name only below its first
// assignment. So each loop is preceded by "if 0: x = 0" for the names that it
// assigns, but for builtins, which that would hide.
func hoistLoopGlobals(file *syntax.File, builtin func(name string) bool) {
	var stmts []syntax.Stmt
	for _, stmt := range file.Stmts {
		pos, _ := stmt.Span()
		zero := zeroAt(pos)
		never := &syntax.IfStmt{If: pos, Cond: zero}
		var declare func(target syntax.Expr)
		declare = func(target syntax.Expr) {
			switch target := target.(type) {
			case *syntax.Ident:
				if !builtin(target.Name) {
					never.True = append(never.True, &syntax.AssignStmt{OpPos: pos, Op: syntax.EQ, LHS: &syntax.Ident{NamePos: pos, Name: target.Name}, RHS: zero})
				}
			case *syntax.TupleExpr:
				for _, item := range target.List {
					declare(item)
				}
			}
		}
		switch stmt.(type) {
		case *syntax.ForStmt, *syntax.WhileStmt:
			syntax.Walk(stmt, func(n syntax.Node) bool {
				if assign, ok := n.(*syntax.AssignStmt); ok {
					declare(assign.LHS)
				}
				_, function := n.(*syntax.DefStmt)
				return !function
			})
		}
		if len(never.True) > 0 {
			stmts = append(stmts, never)
		}
		stmts = append(stmts, stmt)
	}
	file.Stmts = stmts
}
