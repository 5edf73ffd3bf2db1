// Package expr writes the arguments of factors as formulas over inputs and
// parameters.
//
// An [Expr] is a vector of one or more numbers. Arithmetic is elementwise, and
// a scalar is repeated to fit. The mean of an autoregression is
//
//	expr.Add(mu, expr.Mul(rho, expr.Sub(expr.Arg(0, 1), mu)))
//
// where mu and rho are each a [Const] or a [*Param], and [Arg] stands for a
// variable that the graph supplies later. An expression belongs to no graph, so
// one factor built from it serves every step of a model. The factor's input
// ports are the expression's inputs, in ascending order of their numbers.
//
// An expression only records. [Compile] makes it a [Program], which knows whether
// it is affine in its inputs: a factor then becomes an exact Gaussian one.
// Anything else runs on blocks of points with vector kernels. Parameters are
// inputs of the program, so [Program.Bind] gives them new values at little cost.
//
// A mistake, such as adding vectors of different lengths, yields an expression
// whose Err is set. The error passes to whatever is built on it, and comes out
// when the graph is compiled.
package expr
