// Package factor holds the functions that a factor graph multiplies together.
//
// A [Factor] has ports, and states its mathematics through whichever small
// interfaces are true of it. Methods of inference know those interfaces, and
// never a concrete factor:
//
//	Density         its log-density, on a block    particles, expectation propagation
//	Differentiable  the gradient of that too       methods that follow gradients
//	Separable       terms on a few projections     expectation propagation
//	Linear          a linear-Gaussian form         exact and loopy message passing
//	Tabular         a table                        exact and loopy message passing
//	Conditional     draws of port 0                proposals, predictions
//	Generative      port 0 as a function of noise  moves through exact relations
//	Conjugate       a Beta or Gamma belief, say    closed-form posteriors
//
// A factor of your own needs only the first; package factortest checks that
// whatever else it offers agrees. [Message] is the plain definition of what any
// factor sends.
//
// A distribution has its own variable on port 0, and what it depends on after
// that. Its arguments are expressions (package expr), and each input of those
// becomes a port:
//
//	step := factor.Normal(expr.Arg(0, 1), expr.Const(0.1)) // y ~ N(x, 0.1)
//	g.Add(step, y, x)
//
// A factor belongs to no graph. Make it once and add it at every step of a
// model: the steps then share its storage and its precomputation.
//
// Constructors have no error result. Given bad input they return a factor that
// fails [Check], and the graph reports it with the variables' names.
package factor
