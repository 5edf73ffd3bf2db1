package ep

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/loupe/loupe/internal/special"
)

// A truncated normal is N(centre, sd²) held to [low, high]. Its methods are
// those that belief.FromDistuv looks for.
type truncated struct{ centre, sd, low, high float64 }

// isCut reports whether it has a bound.
func (t truncated) isCut() bool { return special.Finite(t.low) || special.Finite(t.high) }

func (t truncated) moments() (logMass, mean, variance float64) {
	return special.Truncated(t.centre, t.sd*t.sd, t.low, t.high)
}

func (t truncated) Mean() float64 {
	_, mean, _ := t.moments()
	return mean
}

func (t truncated) Variance() float64 {
	_, _, variance := t.moments()
	return variance
}

func (t truncated) LogProb(x float64) float64 {
	if x < t.low || x > t.high {
		return math.Inf(-1)
	}
	logMass, _, _ := t.moments()
	z := (x - t.centre) / t.sd
	return -z*z/2 - special.LogSqrt2Pi - math.Log(t.sd) - logMass
}

func (t truncated) Entropy() float64 {
	logMass, mean, variance := t.moments()
	d := mean - t.centre
	return (variance+d*d)/(2*t.sd*t.sd) + special.LogSqrt2Pi + math.Log(t.sd) + logMass
}

// Quantile solves Φ(z) = (1 − p)·Φ(a) + p·Φ(b) for the standardised bounds a and
// b. It mirrors them into the lower tail, where Φ keeps its precision.
func (t truncated) Quantile(p float64) float64 {
	if t.sd == 0 {
		return t.centre
	}
	a, b, sd := (t.low-t.centre)/t.sd, (t.high-t.centre)/t.sd, t.sd
	if a > -b {
		a, b, sd, p = -b, -a, -sd, 1-p
	}
	logB := special.LogPhi(b)
	z := inverseLogPhi(logB + math.Log(p+(1-p)*math.Exp(special.LogPhi(a)-logB)))
	return min(max(t.centre+sd*z, t.low), t.high)
}

// inverseLogPhi returns the z at which log Φ(z) is logP.
func inverseLogPhi(logP float64) float64 {
	const underflow = -700 // below this, exp loses digits
	if logP > underflow || math.IsInf(logP, -1) {
		return mathext.NormalQuantile(min(math.Exp(logP), 1))
	}
	// Newton's method from the asymptote. The slope of log Φ is about −z − 1/z.
	z := -math.Sqrt(-2 * logP)
	for range 4 {
		z += (special.LogPhi(z) - logP) / (z + 1/z)
	}
	return z
}
