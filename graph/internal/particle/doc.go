// Package particle solves a connected part of a graph by Monte Carlo. Package
// smc does the sampling; this one turns factors into something to sample. It asks
// them only for densities and draws, so it takes what package nest cannot: counts,
// samples, fitted ratios, and black boxes with steps or many modes.
//
// Every solver starts from a net: each variable takes one conditional factor as
// its owner, from which it is drawn, and the other factors weigh the draws.
// [Plan] then takes the first of these that fits:
//
//   - cavity: the part is Gaussian but for factors on a few variables. The
//     Gaussian store gives the exact belief that the rest sends to those, the
//     static solver multiplies it by the other factors, and the result is carried
//     back. The Gaussian factors are counted once.
//   - static: the part is small, and is tempered whole. Its coordinates are the
//     owners' noise where they have any, which straightens the funnel of a
//     hierarchy. If moves are slow there, it tries the variables' own values.
//     Discrete variables at the edge of the net are summed out.
//   - chain: the variables can be drawn in an order that keeps few alive at a
//     time. A filter runs forward, and paths are then traced backward, with
//     Metropolis steps wherever the filter resampled.
//
// A factor that was fitted to data has variants. The posterior is the even
// mixture of theirs, and the spread of their evidence is part of its error.
package particle
