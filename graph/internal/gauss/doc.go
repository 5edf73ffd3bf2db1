// Package gauss is exact inference on linear-Gaussian graphs, with or without loops.
//
// # The two sweeps
//
// The plan is a clique tree. On the way up, each clique multiplies its nodes and
// its children's messages in a sqrtinfo.Gaussian, and splits the product into a
// message on its separator and a conditional of its frontal variables,
//
//	x_F = c + G·x_S + noise.
//
// The scales multiply to Z. Zero noise is a constraint and a flat prior is a
// missing row, so both are exact. On the way down the conditionals carry means,
// covariances or draws from each parent to its children. Cliques are in
// postorder, so both sweeps keep their messages on a stack.
//
// # Shortcuts and guards
//
// G and the noise do not depend on the readings. Along a run of like steps they
// usually settle (steady.go), and the remaining steps share them and cost one
// small product each (response.go). A long chain that does not settle is
// cut in two, for two cores (relay.go). Wide cliques and sites first try the
// plain information form, under a bound on its error (cholesky.go). A node that
// sums very many variables becomes a chain of partial sums (longsum.go).
//
// Rounding can mislead the sweeps in three ways, and each is looked for. It can
// pass for information about a flat direction (flat.go), or for a coefficient
// of a constraint (dust.go). And conditionals with no noise can magnify it
// (probe.go); then messages from both sides give the moments (twofilter.go).
//
// # Sites
//
// Expectation propagation passes [New] a part in which some nodes are not
// linear. Each [Solver.SolveSites] puts a Gaussian of any signature in their
// place, and [Solution.Local] reads back the moments on each:
//
//	s, err := gauss.New(part, settings, nil)
//	sol, err := s.SolveSites(ctx, in, func(node int32) (centre, shift, precision []float64) { … })
//	sol.Local(dst, node)
//
// # Cavities
//
// A method that handles a few variables itself passes them to [New] as kept,
// with the linear nodes alone:
//
//	s, err := gauss.New(part, settings, keep)
//	cavity, err := s.Cavity(ctx, in)          // cavity.Form: all that the rest says about them
//	rest, err := cavity.Given(ctx, mean, cov) // their posterior, carried back
//	rest.Marginal(dst, v)
//	err = rest.Draw(dst, vars, drawsOfKept, rng)
package gauss
