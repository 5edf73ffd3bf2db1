// Package learn fits a graph's parameters by maximising its evidence.
//
// A parameter is an [expr.Param] among a factor's arguments. Factors that use
// the same one share it, and its bounds constrain it:
//
//	noise := expr.PositiveParam("noise", 1)
//	g.Add(factor.Normal(expr.Arg(0, 1), noise), y, x)
//	plan, err := g.Compile()
//	fit, err := learn.Fit(ctx, plan)
//
// [Fit] climbs the evidence with gonum's L-BFGS, on a scale where the bounds are
// infinitely far away. Each step is one run of the plan, whose beliefs give the
// gradient ([graph.Result.Gradient]). It then measures the curvature, which
// confirms a maximum and gives the standard errors, or else rescales the next
// search. Along a direction with no curvature it looks far out both ways, so that
// neither a saddle nor a plateau passes for a maximum.
//
// One search finds a local maximum. So where hidden variables are discrete, as in a
// mixture, or where the search met a saddle, Fit searches again from scattered
// starts. Where the evidence rises for ever as some parameters grow, it says so.
package learn
