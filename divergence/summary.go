package divergence

import (
	"fmt"
	"math"

	"golang.org/x/exp/constraints"
)

// A Summary holds every estimate from one set of log-weights, and the verdict on them.
//
// Its diagnostics are of what is averaged. ESS is that of w for draws from q,
// and of 1/w for draws from p. ParetoK is that of the same ratio, or of the
// power of it that the α-divergence averages if that is worse. Reliable is
// false exactly when there are warnings.
type Summary struct {
	Diagnostics
	LogZ     Estimate  // always estimated, even under [KnownLogZ]
	KL       Estimate  // KL(p‖q)
	Alpha    *Estimate // Dα(p‖q); nil without [Alpha]
	Warnings []string  // why the estimates are not reliable
}

// Summarise returns all the estimates that draws from one side allow.
func Summarise[F constraints.Float](logW []F, from Side, opts ...Option) (Summary, error) {
	a, err := NewAccumulator(from, opts...)
	if err != nil {
		return Summary{}, err
	}
	size := tailLength(len(logW), a.settings)
	if err := accumulate(a, logW, size); err != nil {
		return Summary{}, err
	}
	return a.summary(size)
}

// summary diagnoses tails of the given size.
func (a *Accumulator) summary(size int) (Summary, error) {
	if err := a.kl.normalisable(); err != nil {
		return Summary{}, err
	}
	s := a.settings
	k, averaged := fitTail(a.upper.values, size, 1).k, "the weights"
	if s.from == FromP {
		averaged = "the inverse weights"
	}
	sum := Summary{LogZ: a.kl.logZ(s), KL: a.kl.divergence(a.klTerm(), s)}
	if s.alpha.set {
		t := a.alphaTerm()
		estimate := a.alpha.divergence(t, s)
		sum.Alpha = &estimate
		if powerK := a.powerK(t.alpha, size); powerK > k {
			k, averaged = powerK, fmt.Sprintf("the weights to the power %g", s.from.sign()*t.alpha)
		}
	}
	sum.Diagnostics = a.kl.diagnostics(k, s)
	if !sum.Reliable {
		sum.Warnings = append(sum.Warnings, tailWarning(sum.Diagnostics, averaged))
	}
	if s.from == FromQ && nearCeiling(a.kl.divergence(a.klTerm(), settings{}).Value, a.kl.n) {
		sum.Reliable = false
		sum.Warnings = append(sum.Warnings, fmt.Sprintf(
			"%d draws from q cannot show a KL above %.3g, and these are near that ceiling: the true value may be far larger; draw more, or draw from p",
			sum.N, math.Log(a.kl.n)))
	}
	if s.logZ.set && contradicts(sum.LogZ, s.logZ.value) {
		sum.Reliable = false
		sum.Warnings = append(sum.Warnings, fmt.Sprintf(
			"the weights give log Z = %.6g ± %.2g, and contradict the given %.6g: correct it or leave it out, unless the draws miss part of the other distribution",
			sum.LogZ.Value, sum.LogZ.SE, s.logZ.value))
	}
	return sum, nil
}

// contradicts reports whether an estimate of log Z rules out the given value.
// Nearly equal weights have almost no error, so the value may also have been rounded.
func contradicts(logZ Estimate, given float64) bool {
	const deviations, rounding = 4, 1e-3
	return math.Abs(logZ.Value-given) > deviations*logZ.SE+rounding
}

// powerK is the Pareto k of the ratio raised to a power, or −∞ where the
// ratio's own k already says more.
func (a *Accumulator) powerK(power float64, size int) float64 {
	switch {
	case power > 1:
		return fitTail(a.upper.values, size, power).k
	case power < 0:
		return fitTail(a.lower.values, size, -power).k
	}
	return math.Inf(-1)
}

// nearCeiling reports whether a self-normalised KL is close to its bound. It is
// log n less the entropy of the weights, so exp(log n − KL) draws carry them.
func nearCeiling(kl, n float64) bool {
	const fewDraws = 20
	return kl > math.Log(n/min(fewDraws, math.Sqrt(n)))
}

func tailWarning(d Diagnostics, averaged string) string {
	if math.IsInf(d.ParetoK, 1) {
		return fmt.Sprintf("too few of %s stand out to estimate a Pareto k (effective sample size %.3g of %d): draw more", averaged, d.ESS, d.N)
	}
	return fmt.Sprintf("%s have a heavy tail (Pareto k %.2f; %d draws need it below %.2f): estimates and standard errors may be far off; bring q closer to p",
		averaged, d.ParetoK, d.N, maxParetoK(d.N))
}
