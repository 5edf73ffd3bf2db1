package problem

import (
	"context"
	"math"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/vec"
)

// A Method is a way to solve a part. Package graph documents them.
type Method string

// The methods.
const (
	Auto      Method = ""
	Exact     Method = "exact"
	Particles Method = "particles"
	HMC       Method = "hmc"
	Laplace   Method = "laplace"
	EP        Method = "ep"
	Loopy     Method = "loopy"
)

// Final wraps a fault of the model itself, which no other method could get round.
type Final struct{ Reason error }

func (f Final) Error() string { return f.Reason.Error() }
func (f Final) Unwrap() error { return f.Reason }

// NoBelief stands where there is none, and fails belief.Check with the reason.
type NoBelief struct{ Reason error }

func (b NoBelief) Err() error              { return b.Reason }
func (NoBelief) Dim() int                  { return 0 }
func (NoBelief) LogProb([]float64) float64 { return math.Inf(-1) }

// A Solver is a method's plan for one part. It is safe for concurrent use.
type Solver interface {
	// Solve runs the plan. With fault.ErrNotConverged it also returns its last
	// state. It does not change in, and the solution may keep it.
	Solve(ctx context.Context, in *Inputs) (Solution, error)
	// Explain says in a line what the plan does and what it costs.
	Explain() string
}

// A Solution is the posterior of one part. It is safe for concurrent use, and
// is asked only about distinct variables of that part.
type Solution interface {
	Summary() Summary
	// Marginal overwrites all of dst, without allocating: for a real variable with its
	// mean and then its covariance, row-major; for a discrete one with its
	// probabilities.
	Marginal(dst []float64, v int32)
	Belief(v int32) belief.Belief
	// Joint returns the belief over the variables' concatenated coordinates.
	// From a table it is a Categorical whose last variable runs fastest.
	Joint(vars []int32) (belief.Belief, error)
	// Draw fills a block of the variables' concatenated coordinates with
	// equally weighted joint draws.
	Draw(dst [][]float64, vars []int32, rng *vec.Rand) error
}

// A Moder is a Solution that knows the most probable joint assignment. It need
// only know it when Settings.MAP was set.
type Moder interface {
	Mode(dst []float64, v int32)
}

// An Assessor is a Solution that knows the Monte Carlo error of each mean and probability.
type Assessor interface {
	// Accuracy is that of element d of a real variable, or of state d of a discrete one.
	Accuracy(v int32, d int) Accuracy
}

// An Accuracy says how well draws give a mean or a probability.
type Accuracy struct {
	SE, ESS float64
	RHat    float64 // 0 without chains
}

// A Quantiler is a Solution that gives quantiles without making a belief.
type Quantiler interface {
	Quantile(v int32, d int, p float64) float64
}

// A Localiser is a Solution with a cheap joint belief on each node.
type Localiser interface {
	// Local fills dst as Marginal does, for node n's unobserved ports taken
	// together in port order: mean and covariance, or a table whose last port
	// runs fastest.
	Local(dst []float64, n int32)
}

// An Energetic is a Solution that knows the terms of the free energy for nodes
// that are neither linear-Gaussian nor discrete.
type Energetic interface {
	// Energy returns E[−log f] and the entropy, both under node n's belief.
	Energy(n int32) (energy, entropy float64)
}

// A Summary says how one part was solved and how far to trust it.
type Summary struct {
	Method  Method // if the solver chooses among several
	Nesting string // what was sampled, around what was eliminated
	// LogZ is the log of the integral of the part's nodes over its variables.
	LogZ, LogZSE float64
	NoEvidence   bool // the method cannot give LogZ
	Exact        bool
	Converged    bool
	// Tested is a short phrase that says how an approximation was tested against
	// the joint density. It is empty if it was not.
	Tested string

	Iterations int       // sweeps, site updates or tempering stages
	Trace      []float64 // by iteration: the estimated remaining error, or the ESS of particles

	Particles    int     // 0 when there are no weights
	ESS, ParetoK float64 // the worst over all reweightings
	Modes        int     // the separate ones that the draws cover, if they were looked for

	Chains, Divergences int
	RHat                float64 // the greatest rank-normalised split R̂

	Heavy    []int32 // the variables whose moments a few draws make up
	Warnings []string
}
