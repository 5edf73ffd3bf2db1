package site

import (
	"math"

	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// In several dimensions a fixed rule is laid on a Gaussian proposal and weighted
// by the tilted density over the proposal's. The proposal moves to the weighted
// moments until it has them already. While it is far off the weights are
// tempered, so that it closes in on a narrow or distant site in steps.

const (
	maxAdaptations = 60
	settled        = 0.1 // a move of the proposal, in its standard deviations, that is not worth making
	stepDivergence = 1   // nats that one tempered step may cover
)

// A space is scratch for several dimensions.
type space struct {
	mean, cov         []float64 // of the proposal
	frame             frame
	z                 Block
	logF, ratio, p, t []float64
	eMean, eCov       []float64 // weighted moments of the rule's own points
	kept              tilted
}

func (w *Worker) integrateSpace(anchor []float64) Status {
	sp, f := &w.space, &w.belief
	r, k := f.n, f.k
	sp.mean, sp.cov = dense.Zeros(sp.mean, k), dense.Zeros(sp.cov, k*k)
	addDiagonal(sp.cov, k, 1)
	if len(anchor) > 0 {
		w.a = append(w.a[:0], anchor[:r]...)
		addScaled(w.a, -1, w.centre)
		sp.eMean, sp.eCov = times(sp.eMean, f.whiten, k, w.a), w.narrow(sp.eCov, f.whiten, k, r, anchor[r:])
		if sp.move() < 5*settled {
			copy(sp.mean, sp.eMean)
			copy(sp.cov, sp.eCov)
		}
	}
	if status := w.adapt(); status != Fitted {
		return status
	}
	if len(anchor) > 0 {
		clear(anchor[copy(anchor, w.centre):])
		addTransposed(anchor[:r], f.root, sp.mean)
		w.addWidened(anchor[r:], f.root, k, r, sp.cov)
	}
	if w.Audit && w.cavityHas(flat) {
		w.searchFromCavity()
	}
	return Fitted
}

// searchFromCavity adapts a second proposal, and counts a different outcome as misfit.
func (w *Worker) searchFromCavity() {
	sp, k := &w.space, w.belief.k
	w.other.factor(w.precision, k)
	sp.cov = w.other.inverse(sp.cov)
	sp.mean = times(sp.mean, sp.cov, k, w.shift)
	first := w.tilted
	w.tilted = tilted{mean: sized(sp.kept.mean, k), cov: sized(sp.kept.cov, k*k)}
	if w.adapt() == Fitted && w.logMass > first.logMass-3 {
		w.other.factor(first.cov, k)
		addScaled(w.mean, -1, first.mean)
		w.a, w.b = times(w.a, w.other.whiten, w.other.k, w.mean), w.other.inverse(w.b)
		// Half the second moment that the first fit does not account for.
		first.divergence = max(first.divergence, (dot(w.a, w.a)+dot(w.b, w.cov)-float64(k))/float64(2*k))
	}
	sp.kept, w.tilted = w.tilted, first
}

// adapt moves the proposal until it settles, and sets the tilted moments.
func (w *Worker) adapt() Status {
	sp, k := &w.space, w.belief.k
	rule := fineRule(k)
	for round := 1; ; round++ {
		if sp.frame.factor(sp.cov, k); sp.frame.k < k {
			return Vanished
		}
		if vec.Max(sp.cov) > maxReach*maxReach {
			return Diverged
		}
		if w.weigh(rule); rule != roughRule(k) && w.zeros(rule) > 1e-3 {
			rule = roughRule(k)
			w.weigh(rule)
		}
		if math.IsInf(vec.Max(sp.ratio), -1) {
			if round > 12 {
				return Vanished
			}
			vec.Affine(sp.cov, 4, sp.cov, 0)
			continue
		}
		power := 1.0
		logMass, divergence := sp.temper(rule, power)
		for previous := math.Inf(1); divergence > stepDivergence && power > 1e-30; {
			if previous-divergence < 1e-3 && power < 1e-12 { // it is zeros that narrow the weights
				break
			}
			power, previous = power/2, divergence
			_, divergence = sp.temper(rule, power)
		}
		sp.moments(rule)
		if move := sp.move(); move < settled || round == maxAdaptations {
			if power < 1 {
				_, divergence = sp.temper(rule, 1)
				sp.moments(rule)
			}
			if move >= settled && !w.cavityHas(flat) {
				return Diverged
			}
			w.logMass, w.divergence, w.energy = logMass, divergence, -expect(sp.p, sp.logF)
			w.moved(w.mean, w.cov, 1e-6*min(1, max(0, divergence-stepDivergence)))
			return Fitted
		}
		w.moved(sp.mean, sp.cov, 0.01)
	}
}

// weigh sets the log of the tilted density over the proposal's, at the rule's points.
func (w *Worker) weigh(rule *rule) {
	sp, k, n := &w.space, w.belief.k, len(rule.w)
	z := sp.z.Size(k, n)
	sp.frame.place(z, sp.mean, rule.z)
	sp.logF, sp.ratio, sp.p, sp.t = sized(sp.logF, n), sized(sp.ratio, n), sized(sp.p, n), sized(sp.t, n)
	w.logDensity(sp.logF, z)
	w.undefined = defined(sp.logF, func(i int) float64 { return rule.w[i] })
	vec.Affine(sp.ratio, 1, rule.energy, sp.frame.logDet+float64(k)*special.LogSqrt2Pi)
	vec.Add(sp.ratio, sp.ratio, sp.logF)
	for p := range k {
		vec.Affine(sp.t, -w.precision[p*k+p]/2, z[p], w.shift[p])
		for q := range p {
			vec.AddScaled(sp.t, sp.t, -w.precision[p*k+q], z[q])
		}
		vec.Mul(sp.t, sp.t, z[p])
		vec.Add(sp.ratio, sp.ratio, sp.t)
	}
}

// zeros returns the share of the proposal on which the site is zero.
func (w *Worker) zeros(rule *rule) (share float64) {
	for i, logF := range w.space.logF {
		if math.IsInf(logF, -1) {
			share += rule.w[i]
		}
	}
	return share - w.undefined
}

// temper sets the weights from a power of the ratios. It returns the log of their
// total, and their divergence from the rule's own.
func (sp *space) temper(rule *rule, power float64) (logMass, divergence float64) {
	vec.AddScaled(sp.p, rule.logW, power, sp.ratio)
	top := vec.Max(sp.p)
	mass, _ := vec.ExpShift(sp.p, sp.p, top)
	vec.Affine(sp.p, 1/mass, sp.p, 0)
	logMass = top + math.Log(mass)
	mean := vec.Dot(sp.p, sp.ratio)
	if math.IsNaN(mean) {
		mean = expect(sp.p, sp.ratio)
	}
	return logMass, power*mean - logMass
}

func (sp *space) moments(rule *rule) {
	k := len(rule.z)
	sp.eMean, sp.eCov = sized(sp.eMean, k), sized(sp.eCov, k*k)
	for p, column := range rule.z {
		vec.Mul(sp.t, sp.p, column)
		sp.eMean[p] = vec.Sum(sp.t)
		for q := range p + 1 {
			sp.eCov[p*k+q] = vec.Dot(sp.t, rule.z[q]) - sp.eMean[p]*sp.eMean[q]
			sp.eCov[q*k+p] = sp.eCov[p*k+q]
		}
	}
}

// move returns how far the weighted moments are from the standard normal's.
func (sp *space) move() (largest float64) {
	k := len(sp.eMean)
	for p, m := range sp.eMean {
		largest = max(largest, math.Abs(m))
		for q, c := range sp.eCov[p*k:][:k] {
			if p == q {
				c--
			}
			largest = max(largest, math.Abs(c)/2)
		}
	}
	return largest
}

// moved sets the weighted moments in the belief's frame. The ridge keeps a
// covariance whole when few points have weight.
func (w *Worker) moved(mean, cov []float64, ridge float64) {
	sp, k := &w.space, w.belief.k
	copy(mean, sp.mean)
	addTransposed(mean, sp.frame.root, sp.eMean)
	addDiagonal(sp.eCov, k, ridge)
	clear(cov)
	w.addWidened(cov, sp.frame.root, k, k, sp.eCov)
}
