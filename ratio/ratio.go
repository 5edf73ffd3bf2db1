package ratio

import (
	"errors"
	"fmt"
	"math"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/fault"
)

// The reasons for which a ratio gives no trustworthy answer. ErrMisfit and
// ErrOutOfRange are kinds of ErrDegenerate.
var (
	// ErrDegenerate says that too few points carry the weight.
	ErrDegenerate = fault.ErrDegenerate
	// ErrMisfit says that held-out data contradict a learned ratio, or cannot pin it down.
	ErrMisfit error = kind("the ratio does not fit")
	// ErrOutOfRange says that a learned ratio was asked far outside the data that it saw.
	ErrOutOfRange error = kind("outside the ratio's range")
	// ErrUnsupported says that a ratio holds a function, which cannot be saved.
	ErrUnsupported = fault.ErrUnsupported
)

type kind string

func (k kind) Error() string { return string(k) }
func (kind) Unwrap() error   { return ErrDegenerate }

// A Ratio is the quotient r = p/q of two densities on one space.
// Its methods are safe for concurrent use.
type Ratio interface {
	// Dim returns the number of coordinates of a point.
	Dim() int
	// LogRatios sets dst[i] to log p − log q at point i of the block x, whose
	// coordinate d is x[d][i]. It does not change or keep x.
	LogRatios(dst []float64, x [][]float64)
}

// A Paired ratio is p(θ, x)/(p(θ) p(x)) = p(x|θ)/p(x): a simulator's
// likelihood, up to a constant in θ. A point holds θ and then x.
type Paired interface {
	Ratio
	// ThetaDim returns the number of coordinates of θ. Zero means that this
	// ratio is not paired after all.
	ThetaDim() int
}

// An Estimated ratio was learned from data, so it has an error and a range.
type Estimated interface {
	Ratio
	// Variants returns equally plausible versions of the ratio, whose spread
	// is its estimation error. Every call returns the same ones, in the same order.
	Variants() []Ratio
	// Covers returns an error if the ratio cannot be trusted on the block x
	// with log-weights logW, which is nil for equal weights.
	Covers(x [][]float64, logW []float64) error
}

// A Ranged ratio knows nothing outside the region that its data covered.
type Ranged interface {
	Estimated
	// CoversPrior returns an error if the belief that the ratio is about to
	// multiply, given as for Covers, has mass outside that region.
	CoversPrior(x [][]float64, logW []float64) error
}

// LogRatio returns log p − log q at one point, which must have r.Dim() coordinates.
// It is the logit of the [Discriminator].
func LogRatio(r Ratio, x ...float64) float64 {
	return belief.NewBlockPotential(r.Dim(), r.LogRatios).LogProb(x)
}

// Discriminator returns p/(p + q) at one point: the probability that it came
// from p, if p and q were equally likely to be drawn from.
func Discriminator(r Ratio, x ...float64) float64 {
	return 1 / (1 + math.Exp(-LogRatio(r, x...)))
}

// usable returns an error if r is nil, or came from a constructor that was given bad input.
func usable(r Ratio) error {
	if f, ok := r.(*Fitted); r == nil || ok && (f == nil || f.dim == 0) {
		return errors.New("ratio: the ratio is nil or empty")
	}
	if r, ok := r.(interface{ Err() error }); ok && r.Err() != nil {
		return fmt.Errorf("ratio: %w", r.Err())
	}
	return nil
}

// paired marks a ratio as [Paired].
type paired struct {
	Ratio
	thetaDim int
}

func (p paired) ThetaDim() int { return p.thetaDim }
