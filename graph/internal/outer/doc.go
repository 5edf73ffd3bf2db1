// Package outer holds the methods that sample or maximise a [Target]: a
// log-density on free coordinates, with its gradient. They know nothing of graphs.
//
// All start from the target's modes, which [New] looks for from dispersed starts.
// The Gaussian at a mode is a proposal and a preconditioner, and only [Laplace]
// hands it over untested.
//
//	Expansion     tests that Gaussian on a few draws, and corrects it
//	Importance    weighs draws of a Student mixture on the modes
//	Hamiltonian   runs No-U-Turn chains in each mode and its heavy tails, and bridges to the evidence
//	Tempering     anneals from that mixture, and needs no gradient
//
// Each goes on until every reported value is as precise as was asked, and
// returns a [fault.ErrDegenerate] if its diagnostics fail. The caller may then try another.
//
// Chains and searches are coroutines, four to a core. Each round, the target
// scores the four points that they wait on, one in each vector lane. Work is cut
// up by its size alone, so a seed gives the same bits on any number of cores.
package outer
