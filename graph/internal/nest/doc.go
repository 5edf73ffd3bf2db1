// Package nest solves a part by fixing a few variables, eliminating the rest
// exactly, and sampling over the few.
//
// The part's log-density is written out as one formula on a tape. Each step
// below rewrites that formula, and records how the leaves that it removes follow
// from those that remain:
//
//	space.go       moves to free coordinates, so a constraint is no wall
//	discrete.go    sums out discrete variables on a clique tree
//	conjugate.go   integrates gamma and beta variables in closed form
//	pool.go        reduces many normal readings to their sufficient statistics
//	layers.go      finds what to fix so that the normal terms are linear-Gaussian
//	quadrature.go  integrates scalar locals that have no closed form
//	sweeps.go      hands a long series to the exact solver, in place of writing it out
//	centre.go      turns the noise of a long recursion into its states, which keeps it sparse
//	gaussian.go    eliminates those variables, or whitens them if other terms need them
//
// An eliminator reads its structure from the formula, never from a factor's type,
// so a model's spelling does not matter. Its log Z is a formula too, which gives
// the gradient, and lets the next eliminator nest around it.
//
// What is left is a target for package outer. An inner variable's posterior is the
// mixture of its exact conditionals over the outer draws (moments.go).
package nest
