// Package property is a laboratory for the laws of a combine function, Loupe's
// or your own.
//
// Describe an operation as an [Algebra]: a rapid generator of values of any type,
// the function that combines two, and a measure of how far apart two are. Then,
// in a test:
//
//	property.Holds(t, algebra, property.Commutativity, property.Associativity)
//	property.Fails(t, algebra, property.Idempotence)
//
// [Fails] asserts that the search finds a counterexample, and returns it shrunk,
// with its size. Monte Carlo noise does not pass for one: if values are made of
// particles, the gap must stand clear of the noise and stay as the particles grow.
//
// [Propagate] passes messages over a graph with your combine, to show what a
// broken law does to an answer. [Laws] runs Loupe's own experiments. The
// generators, such as [Beliefs] and [GaussianGraphs], serve any rapid test.
package property
