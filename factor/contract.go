package factor

import (
	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/vec"
)

// A Port is one argument of a factor.
type Port struct {
	Name    string
	Dim     int  // number of coordinates; 1 when discrete
	States  int  // number of states when discrete, else 0; a value is the state's index
	Integer bool // real-typed, but with mass only on whole numbers: a count
}

// Real returns a port for a real variable.
func Real(name string, dim int) Port { return Port{Name: name, Dim: dim} }

// Discrete returns a port for a discrete variable.
func Discrete(name string, states int) Port { return Port{Name: name, Dim: 1, States: states} }

// A Factor is a non-negative function of its ports. It states its mathematics
// through the interfaces below; [Density] alone is enough for any method that
// is not exact.
//
// A factor is immutable and safe for concurrent use. It belongs to no graph:
// add one value in many places, and they share its storage and precomputation.
//
// Points travel in blocks, by dimension: x[d][i] is coordinate d of point i,
// and d runs over the ports' coordinates in order. A method neither keeps nor
// changes its inputs.
type Factor interface {
	// Ports lists the arguments. The caller must not change the slice.
	Ports() []Port
}

// A Density gives its logarithm: −∞ where the factor is zero, and NaN where an
// argument makes no sense, such as a negative variance.
type Density interface {
	Factor
	LogDensity(dst []float64, x [][]float64)
}

// A Differentiable density gives its own derivatives. A factor that is written
// as expressions needs none, and any other is differenced if it has none.
type Differentiable interface {
	Density
	// Gradient sets logF as LogDensity does, and grad[d][i] to the derivative in
	// coordinate d at point i. That of a discrete coordinate is ignored.
	Gradient(logF []float64, grad, x [][]float64)
}

// A Separable density is a product of terms, each of which sees the ports only
// through a few projections. Expectation propagation then integrates a logistic
// regression on fifty coefficients one row at a time, in one dimension.
type Separable interface {
	Density
	Terms() []Term
}

// A Term is a function of some projections of a factor's coordinates.
type Term struct {
	// Args are the projections. A term that has a step or a narrow peak is
	// integrated best if one of them is zero there.
	Args []expr.Projection
	// LogDensity is as for a [Density], on a block of the arguments.
	LogDensity func(dst []float64, args [][]float64)
	// Tilted may be nil. It integrates the term against a Gaussian in its last
	// argument, whose mean is the last of at; the others are fixed at theirs. It
	// returns the log of the integral, and the product's mean and variance.
	Tilted func(at []float64, variance float64) (logZ, m, v float64)
}

// A Linear factor is Gaussian in its ports' coordinates.
type Linear interface {
	Factor
	// Form returns the factor. The caller must not change it.
	Form() *belief.Form
}

// A Tabular factor has only discrete ports.
type Tabular interface {
	Factor
	// Table returns the factor's values, the last port running fastest. The
	// caller must not change them.
	Table() []float64
}

// A Conditional is a normalised distribution of port 0 given the other ports.
type Conditional interface {
	Factor
	// Draw fills dst, a block of port 0, given a block of the other ports.
	Draw(dst, given [][]float64, rng *vec.Rand)
}

// A Generative conditional is a function of the other ports and of standard
// normal noise. With less noise than port 0 has coordinates it is singular,
// and its density, if it has one, lives on a subspace.
type Generative interface {
	Conditional
	NoiseDim() int
	Push(dst, given, noise [][]float64)
}

// A Bounded factor is zero outside a box on port 0, whatever the other ports are.
type Bounded interface {
	Factor
	Bounds() (low, high []float64)
}

// A Source has one port, and is a belief about it.
type Source interface {
	Factor
	Belief() belief.Belief
}

// A Conjugate factor is, in one port with the others fixed, a belief of a
// family that multiplies in closed form.
type Conjugate interface {
	Factor
	// Slice returns that belief, scale included, or nil if there is none for
	// this port. at holds every port's coordinates; those of port are ignored.
	Slice(port int, at []float64) belief.Belief
}

// A Likelihood is known only up to a function of one port, its data. That port
// must be observed: where it is not, the graph drops the factor.
type Likelihood interface {
	Factor
	// DataPort returns that port, or −1 if the factor is an ordinary one after all.
	DataPort() int
}

// An Estimated factor was fitted to data, so its log-density has an error.
type Estimated interface {
	Density
	// Variants returns equally plausible versions of the factor, whose spread
	// is its estimation error. Engines use the k-th variant of every factor
	// together, so factors that share a fit share its error. There are none
	// if the factor is exact after all.
	Variants() []Density
	// Covers returns an error if the weighted points lie far outside the data
	// that the fit saw. logW may be nil.
	Covers(x [][]float64, logW []float64) error
}

// A Parametric factor depends on parameters. It stands at their starting
// values until it is bound.
type Parametric interface {
	Factor
	Params() []*expr.Param
	// Jumps lists those at which the log-density is not continuous, such as a
	// uniform's bound. Beliefs alone do not give the evidence's gradient in these.
	Jumps() []*expr.Param
	// Bind returns the factor at other values, with the same ports and the
	// same interfaces.
	Bind(values expr.Values) (Factor, error)
}
