package site

import (
	"math"
	"slices"

	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A Gaussian with the tilted moments is not enough for a filter. Later readings
// may move the belief into the tail that it left out, or to a mode that it never
// found. So the fit is tested against the tilted density itself. On a line, one
// that fails gives way to a mixture.

const (
	// lineShortfall is by how many nats a Gaussian may lie under the density at its
	// peak. The allowance grows as the inverse root of the density.
	lineShortfall = 0.1
	// spaceDivergence is the most nats from the tilted distribution to its Gaussian.
	spaceDivergence = 0.02
)

// Split appends to dst a mixture that is c times the site. If no such mixture
// passed the test, it appends one component with the moments that were found, and
// Fit.Misfit is infinite. It appends nothing unless the status is Fitted.
//
// logRival is the log-weight of the heaviest product that this one will join, or
// −∞. Beside that, a light product needs less detail.
func (w *Worker) Split(dst Mixture, s *Site, base []float64, c Component, logRival float64) (Mixture, Fit) {
	s, base = w.Narrow(s, base, c.Mean, c.Cov)
	r := s.Dim()
	w.u, w.none = sized(w.u, r+r*r), dense.Zeros(w.none, r+r*r)
	s.Project(w.u[:r], w.u[r:], c.Mean, c.Cov)
	audit := w.Audit
	w.Audit = false
	fit := w.tilt(w.StandIn(s), s, base, nil, w.u[:r], w.u[r:])
	w.Audit, fit.Undefined = audit, w.undefined
	pieces := Mixture{{0, w.mean, w.cov}}
	switch k := w.belief.k; {
	case k > 1 && (fit.Status != Fitted || w.divergence > spaceDivergence || !w.enveloped()):
		fit.Misfit = math.Inf(1)
	case k == 1 && fit.Status == Fitted:
		pieces = w.line.split(pieces[0], min(0, c.LogW+fit.LogZ-logRival))
	}
	if fit.Status != Fitted {
		return dst, fit
	}
	for _, piece := range pieces {
		piece.LogW += fit.LogZ
		dst = append(dst, w.lift(c, piece))
	}
	return dst, fit
}

// lift returns c with the law of z, the belief's frame, replaced by piece. With
// G = Cov(z, x), that is N(mean + Gᵀ·E[z], cov − GᵀG + Gᵀ·Cov z·G).
func (w *Worker) lift(c, piece Component) Component {
	n, r, k := len(c.Mean), w.site.Dim(), w.belief.k
	w.gain = dense.Zeros(w.gain, k*n)
	for p := range k {
		for i, row := range w.site.Basis {
			for a, d := range row.Index {
				addScaled(w.gain[p*n:][:n], w.belief.whiten[p*r+i]*row.Coef[a], c.Cov[d*n:])
			}
		}
	}
	lifted := Component{c.LogW + piece.LogW, slices.Clone(c.Mean), make([]float64, n*n)}
	addTransposed(lifted.Mean, w.gain, piece.Mean)
	w.addWidened(lifted.Cov, w.gain, k, n, dense.Identity(k))
	for i, explained := range lifted.Cov {
		lifted.Cov[i] = dense.Sum(c.Cov[i], -explained)
	}
	w.addWidened(lifted.Cov, w.gain, k, n, piece.Cov)
	return lifted
}

// enveloped reports whether the tilted density falls away from its Gaussian's peak
// at least a quarter as fast as that does, at every scale up to the belief's. A
// second mode may be far too narrow for any point to hit, but its flanks are not.
func (w *Worker) enveloped() bool {
	const points, widening, widest = 256, 9, 4
	sp, k := &w.space, w.belief.k
	w.other.factor(w.cov, k)
	logPeak := w.logMass - w.other.logDet - float64(k)*special.LogSqrt2Pi
	rule := ruleOf(k, [productDim + 1]int{}, points)
	z, point := sp.z.Size(k, points), make([]float64, k)
	sp.logF, sp.mean = sized(sp.logF, points), sized(sp.mean, k)
	for added := 1 / dot(w.other.whiten, w.other.whiten); added < widest*widening; added *= widening {
		sp.cov = append(sp.cov[:0], w.cov...)
		addDiagonal(sp.cov, k, min(added, widest))
		vec.Affine(sp.mean, max(0, 1-added), w.mean, 0)
		sp.frame.factor(sp.cov, k)
		sp.frame.place(z, sp.mean, rule.z)
		w.logDensity(sp.logF, z)
		for i, logF := range sp.logF {
			for p := range point {
				point[p] = z[p][i]
			}
			fall := logPeak - logF + dot(point, point)/2
			addScaled(point, -1, w.mean)
			w.a = times(w.a, w.other.whiten, k, point)
			if fall < dot(w.a, w.a)/8-1 {
				return false
			}
		}
	}
	return true
}

// split returns the tilted density as a mixture, given its moments and its share
// of the belief. Each mode gets a Gaussian, and where that falls short, a ladder of
// ever wider ones.
func (l *line) split(whole Component, logShare float64) Mixture {
	const refinements = 4
	const sharp = 0.1 // a variance so far below the belief's may leave long tails, however light it is
	if logShare < lightest {
		return Mixture{whole}
	}
	logMass := math.Log(vec.Sum(l.p))
	w, logP := l.p, l.logG
	vec.Affine(w, math.Exp(-logMass), w, 0)
	vec.Affine(logP, 1, logP, -vec.Max(logP)-logMass)
	cuts, logPeak := valleys(logP), -logMass
	if whole.Cov[0] > sharp && cuts == nil {
		logPeak -= logShare
	}
	if covers(whole, l.z, logP, logPeak) {
		return Mixture{whole}
	}
	var m Mixture
	lo := 0
	for _, hi := range append(cuts, len(w)) {
		m = append(m, ladder(l.z[lo:hi], w[lo:hi], logP[lo:hi], logPeak)...)
		lo = hi
	}
	for round := 0; round < refinements && len(m) > 1; {
		before := len(m)
		m = l.refit(m)
		if len(m) == before { // otherwise some points have yet to be given to the others
			round++
		}
	}
	if len(m) < 2 {
		return Mixture{whole}
	}
	return m
}

// refit is the function of that name for the line's own points, in place and several times as fast.
func (l *line) refit(m Mixture) Mixture {
	n := len(l.z)
	l.exps = sized(l.exps, (len(m)+2)*n)
	top, total := l.exps[len(m)*n:][:n], l.exps[(len(m)+1)*n:]
	vec.Fill(top, -math.MaxFloat64)
	for k, c := range m {
		share := l.exps[k*n:][:n]
		level, rate := c.LogW-math.Log(c.Cov[0])/2, 1/(2*c.Cov[0])
		for i, z := range l.z {
			share[i] = level - rate*(z-c.Mean[0])*(z-c.Mean[0])
			if share[i] > top[i] {
				top[i] = share[i]
			}
		}
	}
	clear(total)
	for share := range slices.Chunk(l.exps[:len(m)*n], n) {
		vec.Sub(share, share, top)
		vec.Exp(share, share)
		vec.Add(total, total, share)
	}
	vec.Div(total, l.p, total)
	kept := m[:0]
	for k, c := range m {
		share := l.exps[k*n:][:n]
		vec.Mul(share, share, total)
		c.LogW, c.Mean[0], c.Cov[0] = lineMoments(l.z, share)
		if c.LogW > lightest && math.Exp(2*c.LogW) > 2*vec.Dot(share, share) {
			kept = append(kept, c)
		}
	}
	return kept
}

// lineMoments returns the log of the mass of the weights w, and the mean and variance of z under them.
func lineMoments(z, w []float64) (logMass, mean, variance float64) {
	mass := vec.Sum(w)
	mean = vec.Dot(z, w) / mass
	for i, x := range z {
		variance += w[i] * (x - mean) * (x - mean)
	}
	return math.Log(mass), mean, variance / mass
}

// covers reports whether c nowhere falls short of a density whose highest log is logPeak.
func covers(c Component, z, logP []float64, logPeak float64) bool {
	level := c.LogW - special.LogSqrt2Pi - math.Log(c.Cov[0])/2
	for i, x := range z {
		short := logP[i] - level + (x-c.Mean[0])*(x-c.Mean[0])/(2*c.Cov[0])
		if short > lineShortfall && short*math.Exp((logP[i]-logPeak)/2) > lineShortfall {
			return false
		}
	}
	return true
}

// valleys returns the lowest point between each two modes of a log-density.
func valleys(logP []float64) (cuts []int) {
	const depth = 0.05
	peak, low := math.Inf(-1), -1
	for i, v := range logP {
		switch {
		case low < 0 && v >= peak-depth:
			peak = max(peak, v)
		case low < 0 || v < logP[low]:
			low = i
		case v > logP[low]+depth:
			cuts, peak, low = append(cuts, low), v, -1
		}
	}
	return cuts
}

// ladder returns Gaussians for one mode: its own, if that covers it, and otherwise
// one for its core and one for each shell around that.
func ladder(z, w, logP []float64, logPeak float64) (m Mixture) {
	const core, widening = 2, 4 // in the mode's width
	const lopsided = 1          // nats between the masses of a shell's two sides
	add := func(w []float64) {
		logMass, mean, variance := lineMoments(z, w)
		if logMass > lightest && variance > 0 {
			m = append(m, Component{logMass, []float64{mean}, []float64{variance}})
		}
	}
	add(w)
	if len(m) == 0 || covers(m[0], z, logP, logPeak) {
		return m
	}
	mode := slices.Index(logP, vec.Max(logP))
	width := math.Exp(m[0].LogW - logP[mode] - special.LogSqrt2Pi)
	reach := max(z[len(z)-1]-z[mode], z[mode]-z[0])
	m = m[:0]
	left, right := make([]float64, len(w)), make([]float64, len(w))
	for inner, outer := 0.0, core*width; inner <= reach; inner, outer = outer, widening*outer {
		clear(left)
		clear(right)
		for i, x := range z {
			switch away := math.Abs(x - z[mode]); {
			case away < inner || away >= outer:
			case i < mode:
				left[i] = w[i]
			default:
				right[i] = w[i]
			}
		}
		// One Gaussian for a lopsided shell would give the short side a tail that it has not.
		if inner == 0 || math.Abs(math.Log(vec.Sum(left)/vec.Sum(right))) < lopsided {
			vec.Add(left, left, right)
		} else {
			add(right)
		}
		add(left)
	}
	return m
}
