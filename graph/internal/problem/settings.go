package problem

import (
	"cmp"

	"github.com/loupe/loupe/graph/schedule"
)

// Settings are the caller's options. A zero number means the method's default.
type Settings struct {
	Budget int64 // bytes that an exact method may use; always set, and fixed at planning
	Asked  bool  // the method was asked for by name, so its thresholds and its test do not apply
	// Readings are, at planning, the Inputs.Values that runs will mostly have.
	Readings []float64

	Precision float64 // the Monte Carlo error of a mean, in posterior deviations
	Seed      uint64
	Particles int
	// Crowded, if not 0, caps the default number of particles: many parts share the run.
	Crowded int
	MAP     bool // also find the most probable joint assignment
	// EvidenceOnly promises that the solution is asked for its Summary alone,
	// so a method may leave out its backward pass.
	EvidenceOnly bool

	// For loopy propagation and expectation propagation.
	Tolerance     float64 // on the estimated remaining error
	MaxIterations int
	Damping       float64 // the share of the old message that is kept
	Schedule      schedule.Loopy
	AcceptMisfit  bool // a site that a Gaussian fits badly is a warning, not an error

	// Watch, if set, sees each message that loopy propagation sends from node n
	// to variable v: probabilities, or precision-times-mean and then precision.
	Watch func(iteration int, n, v int32, message []float64)
	// Progress, if set, hears from long runs, on one goroutine at a time.
	Progress func(stage string, done, total int)
}

// NumParticles returns the number that was asked for, or else the method's usual one, within the cap.
func (s *Settings) NumParticles(usual int) int {
	return cmp.Or(s.Particles, min(usual, cmp.Or(s.Crowded, usual)))
}
