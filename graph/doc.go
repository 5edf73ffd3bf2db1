// Package graph builds factor graphs and infers their variables.
//
// A model is variables, and factors on them:
//
//	g := graph.New()
//	x := g.Real("x", 1)
//	g.Add(factor.Prior(belief.MeanVar(0, 4)), x)
//	g.Add(factor.Observation(1, 2.5), x) // read as 2.5, with variance 1
//	res, err := g.Infer(ctx)
//
// Building returns no errors. The first mistake is kept and comes out of
// [Graph.Compile], which [Graph.Infer] calls.
//
// Compiling splits the graph at its observed variables. A connected part that is
// linear-Gaussian, discrete or conjugate is solved exactly. Of any other, a few
// variables are fixed, the rest are eliminated exactly, and the few are sampled:
//
//	few coordinates left             Particles: importance sampling, or tempering
//	more                             HMC: Hamiltonian chains
//	many thousands                   EP, if it passes a test against the joint density
//	counts, samples, fitted ratios   Particles, on the whole part
//
// When a method fails its test, the next is tried. [Plan.Explain] says which comes
// first and why, and [Using] overrides the choice. A [Plan] can be run many times,
// from many goroutines, with new readings ([Observe]), priors ([Prior]) and parameters ([Set]).
//
// A [Result] holds a belief for each variable, the log evidence, and
// [Diagnostics] that say how far to trust them. Where there is no trustworthy
// answer there is an error instead, such as [ErrDegenerate], that names the
// variable or the factor.
package graph
