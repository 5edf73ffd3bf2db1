// Package tape records scalar formulas, differentiates them and runs them.
//
// A [Graph] holds formulas as nodes that share their parts. Equal formulas are
// one node, constants fold as they are met, and a node comes after its operands,
// so an analysis is one loop over the nodes.
//
// Everything that transforms a formula returns nodes of the same graph. A
// [Rewriter] substitutes, and [Graph.Gradient] is reverse-mode differentiation
// by source transformation (Griewank and Walther, Evaluating Derivatives, 2008).
// So an algorithm that is written out on nodes, such as a Kalman filter, has a
// gradient with no adjoint code of its own.
//
// [Graph.Compile] turns nodes into a [Program] of few, long steps. Each step
// takes sums of products, and then applies each elementary function once to all
// the rows that wait for it. A [Machine] runs a program on several points at a
// time, one in each vector lane. So the nodes that share a factor are batched,
// and so are chains or particles. An [Evaluator] runs it on a block of any length.
package tape
