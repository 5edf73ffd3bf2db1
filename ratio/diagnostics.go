package ratio

import (
	"fmt"
	"math"
	"strings"

	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/vec"
)

// Chance is the logistic loss of a discriminator that knows nothing.
const Chance = math.Ln2

// Diagnostics say how a ratio did on points that it was not fitted to. For a
// paired ratio, p stands for the true pairs and q for mismatched ones.
// Logarithms are natural, and a field ending in SE is a standard error.
type Diagnostics struct {
	Model string  // what was fitted, such as "quadratic"
	N     float64 // the effective size of the smaller sample, or the number of pairs

	// Loss is the logistic loss with p and q weighted equally. It is [Chance]
	// when the two cannot be told apart, and 0 when they do not overlap.
	Loss, LossSE float64
	// MeanRatio is E_q[r], which should be 1. It runs low when q rarely visits p.
	MeanRatio, MeanRatioSE float64
	// KL is E_p[log r]: KL(p‖q), or the mutual information of θ and x.
	// Its standard error leaves out Error.
	KL, KLSE float64
	// Error is the estimation error of log r at a typical point of p: the root
	// mean square spread of the variants.
	Error float64

	// Calibration tests whether points given the odds r are from p at those odds.
	Calibration Test
	// TwoSample tests whether q, reweighted by r, can still be told from p.
	TwoSample Test
	Bins      []Bin   // the calibration curve
	History   []Epoch // one network's training; nil if the model has none
	Warnings  []string
}

// A Test is a search for a correction to log r that held-out data would favour.
// For a paired ratio it leaves out terms in x alone, unless those make it fail.
type Test struct {
	PValue float64
	// Misfit is the root mean square of that correction where p and q overlap,
	// less what noise would give.
	Misfit float64
	Failed bool // the correction is both beyond doubt and large
}

// A Bin holds the points whose discriminator r/(1 + r) falls in one tenth of [0, 1].
type Bin struct {
	Predicted float64 // their mean discriminator
	Observed  float64 // the share of them that came from p
	Weight    float64 // their share of all points
}

// An Epoch records the training objective after one pass over the data.
type Epoch struct{ Training, HeldOut float64 }

const bins = 10

// binOf returns the bin of a discriminator's value.
func binOf(d float64) int { return min(int(d*bins), bins-1) }

// scoreBound is where held-out scores are cut off, so that a classifier that is
// certain and wrong has a loss that is large but finite.
const scoreBound = 300

// boundedScores returns log r at each point of x.
func boundedScores(r Ratio, x [][]float64) []float64 {
	scores := make([]float64, len(x[0]))
	r.LogRatios(scores, x)
	for i, s := range scores {
		if math.Abs(s) > scoreBound {
			scores[i] = math.Copysign(scoreBound, s)
		}
	}
	return scores
}

// A scoredPart is a part, seen by a ratio that was not fitted to it.
type scoredPart struct {
	part
	logR, loss []float64
	wrong      []float64 // the discriminator's belief in the other class
}

// discriminator returns r/(1 + r) at point i.
func (p *scoredPart) discriminator(i int) float64 {
	if p.share > 0 {
		return 1 - p.wrong[i]
	}
	return p.wrong[i]
}

// heldOut is all the parts that a candidate can be judged on. Their shares are
// scaled so that each class again has half the weight.
type heldOut []*scoredPart

func scoreHeldOut(t *task, c *candidate) heldOut {
	var h heldOut
	var judges []Ratio
	var mass [2]float64
	for g, r := range c.heldOut {
		if r == nil {
			continue
		}
		for _, p := range t.parts[g] {
			h, judges = append(h, &scoredPart{part: p}), append(judges, r)
			mass[p.class()] += math.Abs(p.share) * vec.Sum(p.w)
		}
	}
	par.For(len(h), func(_, i int) {
		p := h[i]
		p.share /= 2 * mass[p.class()]
		p.logR, p.loss, p.wrong = make([]float64, len(p.w)), make([]float64, len(p.w)), boundedScores(judges[i], p.x)
		judges[i].LogRatios(p.logR, p.x)
		logistic(p.loss, p.wrong, p.share)
	})
	return h
}

// mean returns the mean of f over p, or over q, and its standard error.
func (h heldOut) mean(overP bool, f func(p *scoredPart, i int) float64) (mean, se float64) {
	var w2, w2f, w2f2 float64
	for _, p := range h {
		if p.share > 0 != overP {
			continue
		}
		for i, w := range p.w {
			w, v := 2*math.Abs(p.share)*w, f(p, i)
			mean += w * v
			w2, w2f, w2f2 = w2+w*w, w2f+w*w*v, w2f2+w*w*v*v
		}
	}
	return mean, math.Sqrt(max(w2f2-2*mean*w2f+mean*mean*w2, 0))
}

func (h heldOut) loss() (loss, se float64) {
	each := func(p *scoredPart, i int) float64 { return p.loss[i] }
	onP, seP := h.mean(true, each)
	onQ, seQ := h.mean(false, each)
	return (onP + onQ) / 2, math.Hypot(seP, seQ) / 2
}

func (h heldOut) bins() (curve []Bin) {
	var sums [bins]Bin
	for _, p := range h {
		for i, w := range p.w {
			d := p.discriminator(i)
			b := &sums[binOf(d)]
			b.Predicted += math.Abs(p.share) * w * d
			b.Observed += max(p.share, 0) * w
			b.Weight += math.Abs(p.share) * w
		}
	}
	for _, b := range sums {
		if b.Weight > 0 {
			curve = append(curve, Bin{b.Predicted / b.Weight, b.Observed / b.Weight, b.Weight})
		}
	}
	return curve
}

func diagnose(t *task, scale scaler, c *candidate, s *settings) Diagnostics {
	h := scoreHeldOut(t, c)
	d := Diagnostics{Model: c.name, N: t.ess, Bins: h.bins(), History: c.history}
	d.Loss, d.LossSE = h.loss()
	d.MeanRatio, d.MeanRatioSE = h.mean(false, func(p *scoredPart, i int) float64 { return math.Exp(min(p.logR[i], scoreBound)) })
	d.KL, d.KLSE = h.mean(true, func(p *scoredPart, i int) float64 { return min(max(p.logR[i], -largest), largest) })
	// The limit is half the size of log r, which is about √(8·(Chance − Loss)). So
	// a ratio that has learned nothing cannot pass. For pairs the limit may be
	// large, since a posterior lies at odds far above those that the tests weigh.
	limit := max(math.Sqrt(2*max(Chance-d.Loss, 0)), 0.05)
	if t.thetaDim == 0 {
		limit = min(limit, 0.5)
	}
	// A term in x alone moves no posterior, and the loss on pairs hardly pins it down.
	// So it counts only when it is gross.
	test := func(size int, features featureMap) Test {
		whole := h.test(size, features, limit)
		if t.thetaDim == 0 || whole.Failed {
			return whole
		}
		return h.testGivenX(size, features, limit)
	}
	d.Calibration = test(bins, binFeatures)
	d.TwoSample = test(hinges, hingeFeatures(scale, s.rand(streamTest, 0)))
	if c.name == constant {
		d.Warnings = append(d.Warnings, "no model told the two classes apart better than chance, so log r is 0")
	}
	return d
}

// verdict returns an error if the ratio should not be used.
func (d Diagnostics) verdict() error {
	const remedy = "train it for longer, or on more data"
	switch {
	case d.Loss > Chance+max(5*d.LossSE, 0.01) && d.Model != constant:
		return fmt.Errorf("%w: its held-out loss of %.3g is worse than chance (%.3g): %s, and check that p and q are not swapped",
			ErrMisfit, d.Loss, Chance, remedy)
	case d.Calibration.Failed:
		return fmt.Errorf("%w: it is miscalibrated: held-out log-odds are off by about %.2g, and E_q[r] is %.3g where it should be 1: %s",
			ErrMisfit, d.Calibration.Misfit, d.MeanRatio, remedy)
	case d.TwoSample.Failed:
		return fmt.Errorf("%w: held-out q, reweighted by it, still differs from p: log r is off by at least %.2g: %s",
			ErrMisfit, d.TwoSample.Misfit, remedy)
	case !(d.Error <= max(3, d.KL/4)):
		return fmt.Errorf("%w: log r is uncertain by %.2g at a typical point of p: the data are too few, or q does not reach where p is",
			ErrMisfit, d.Error)
	}
	return nil
}

// String lays the diagnostics out as a small table.
func (d Diagnostics) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "model           %s, on %.0f points\n", d.Model, d.N)
	fmt.Fprintf(&b, "held-out loss   %.4f ± %.4f (chance %.4f)\n", d.Loss, d.LossSE, Chance)
	fmt.Fprintf(&b, "E_q[r]          %.4g ± %.2g (should be 1)\n", d.MeanRatio, d.MeanRatioSE)
	fmt.Fprintf(&b, "KL(p‖q)         %.4g ± %.2g\n", d.KL, d.KLSE)
	fmt.Fprintf(&b, "error of log r  %.2g\n", d.Error)
	fmt.Fprintf(&b, "calibration     misfit %.2f, p = %.2g\n", d.Calibration.Misfit, d.Calibration.PValue)
	fmt.Fprintf(&b, "two-sample      misfit %.2f, p = %.2g", d.TwoSample.Misfit, d.TwoSample.PValue)
	for _, w := range d.Warnings {
		b.WriteString("\nwarning         " + w)
	}
	return b.String()
}
