// Package stream keeps a belief up to date as readings arrive.
//
// A model is a prior, a step and some sensors: the same factors as in a batch
// graph. It is compiled once, and then serves any number of streams:
//
//	model, err := stream.Compile(stream.Spec{Prior: prior, Process: motion, Sensors: sensors, Lag: 5})
//	s, err := model.Start(0)
//	err = s.Add(stream.Reading{Time: 0.4, Sensor: "gps", Value: position})
//	b, err := s.At(2) // a prediction; at an earlier time, a smoothed belief
//
// A stream holds a window: the readings of the last Lag units of time, each with
// the belief that it left. All that is older has been folded into one belief, so
// memory does not grow. A late reading takes its place in the window, and those
// after it are absorbed again. Filtering is the case of no lag.
//
//	folded │ window, of length Lag │ future
//	───────●────●──●─────●───●─────●╌╌╌╌╌╌╌╌
//	too late   late, repeated   Now  predicted
//
// Beliefs are exact for linear-Gaussian, discrete and conjugate models. Other
// models get particles, or a sum of Gaussians whose every update is tested against
// the reading's true density. When either falls short, the belief is drawn afresh
// from an earlier one and the readings since.
//
// Every change is tried on the side first, so an error leaves the stream as it
// was, and [Stream.Score] can judge a reading without absorbing it.
// [Stream.Save] and [Model.Load] carry a stream across a restart.
package stream
