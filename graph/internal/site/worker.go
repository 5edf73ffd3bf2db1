package site

import (
	"math"
	"slices"

	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// Levels of misfit. Two equal Gaussian modes are Doubtful from a little under
// four of their standard deviations apart, and Bad from about five and a half.
// No log-concave function of one variable is either.
const (
	Doubtful = 1.0
	Bad      = 2.4
)

// What counts as Doubtful.
const (
	doubtfulValley     = 0.25 // the mass that would fill the valleys between modes
	doubtfulDivergence = 0.5  // nats from the tilted distribution to its Gaussian
)

// flat is the size of a cavity's precision, beside the belief's, that rounding may have made.
const flat = 1e-9

// A Status says whether a site could be fitted.
type Status uint8

// The statuses. After the last two the stand-in is unchanged.
const (
	Fitted   Status = iota
	Repaired        // the cavity was improper, and was given some precision
	Diverged        // the tilted distribution has no variance
	Vanished        // the site is zero wherever it was tried
)

// A Fit describes one tilted distribution.
type Fit struct {
	Status Status
	// LogZ is log E[f/s], under the belief. With no stand-in s yet, that is the
	// site's predictive log-density.
	LogZ float64
	// Change is the step to the new stand-in, in the belief's standard deviations.
	Change float64

	// The rest is set only by an audit.
	Misfit    float64
	Modes     bool    // the misfit is Doubtful for having several modes
	Undefined float64 // about how much of the belief lies where the log-density is NaN
}

// A Worker is scratch space for one goroutine. The zero value is ready, and once
// it has grown it does not allocate.
type Worker struct {
	// Audit asks for Fit.Misfit. In several dimensions that takes a second search,
	// from the cavity, for modes that the belief has missed.
	Audit bool
	// Evaluations counts the points at which log-densities were found. The caller may reset it.
	Evaluations int64

	site   *Site
	base   []float64
	centre []float64 // the belief's mean
	belief frame

	// In the belief's frame, the cavity is exp(shift·z − ½·zᵀ·precision·z).
	shift, precision []float64
	tilted
	closedShift, closedVariance float64 // the tilted moments from a closed form, on u less its mean
	wantEnergy                  bool

	line  line
	space space
	sigma sigma
	other frame
	none  []float64
	u     []float64
	gain  []float64

	args            Block
	row, a, b, term []float64
}

// tilted is the result of an integration, in the belief's frame.
type tilted struct {
	mean, cov []float64
	logMass   float64
	energy    float64 // E[−log f]

	divergence, valley, undefined float64
}

// AnchorLen returns the length of the anchor that Refit takes.
func (s *Site) AnchorLen() int {
	if r := s.Dim(); r > 1 && r <= productDim {
		return r + r*r
	}
	return 0
}

// Refit replaces g, keeping its centre, by the stand-in that matches moments. The
// belief on u, which includes g, has the given mean and covariance. base is from Bind.
//
// anchor, zero at first and possibly nil, is where the site keeps its proposal
// between calls. While that stays put, the fit is smooth in the belief although
// the site may have steps, so an iteration can converge.
func (w *Worker) Refit(g StandIn, s *Site, base, anchor, mean, cov []float64) Fit {
	if s.closed {
		if fit, ok := w.refitClosed(g, s, base, mean[0], cov[0]); ok {
			return fit
		}
	}
	fit := w.tilt(g, s, base, anchor, mean, cov)
	if fit.Status > Repaired {
		return fit
	}
	r, k := s.Dim(), w.belief.k
	w.a = w.other.inverse(w.a)
	w.b = times(w.b, w.a, k, w.mean)
	// The new stand-in is the tilted Gaussian over the cavity. The old one was the
	// belief over the cavity, before any repair.
	addScaled(w.a, -1, w.precision)
	addScaled(w.b, -1, w.shift)
	w.gain = w.narrow(w.gain, w.belief.root, k, r, g.Precision)
	for i, t := range w.a {
		fit.Change = max(fit.Change, math.Abs(t-w.gain[i])/2)
	}
	for i, t := range w.b {
		fit.Change = max(fit.Change, math.Abs(t+w.shift[i]))
	}
	clear(g.Precision)
	w.addWidened(g.Precision, w.belief.whiten, k, r, w.a)
	clear(g.Shift)
	addTransposed(g.Shift, w.belief.whiten, w.b)
	for i := range r {
		addScaled(g.Shift, mean[i]-g.Centre[i], g.Precision[i*r:])
	}
	return fit
}

// refitClosed is Refit for a closed form, if the cavity is proper.
func (w *Worker) refitClosed(g StandIn, s *Site, base []float64, mean, variance float64) (Fit, bool) {
	tau, d := g.Precision[0], mean-g.Centre[0]
	slope, share := g.Shift[0]-tau*d, 1-tau*variance
	if !(share > flat && variance > 0) {
		return Fit{}, false
	}
	cavityVar := variance / share
	offset := -slope * cavityVar // of the cavity's mean from the belief's
	w.a = append(w.a[:0], base...)
	origin := mean + base[len(base)-1]
	w.a[len(base)-1] = origin + offset
	logZ, m, v := s.terms[0].Tilted(w.a, cavityVar)
	if !(v > 0) || math.IsInf(logZ, 0) {
		return Fit{}, false
	}
	w.closedShift, w.closedVariance = m-origin, v
	newTau, newSlope := 1/v-1/cavityVar, (m-origin)/v+slope
	logZ -= (slope+tau*d/2)*d + (math.Log(share)+slope*offset)/2
	g.Precision[0], g.Shift[0] = newTau, newSlope+newTau*d
	return Fit{LogZ: logZ, Change: max(math.Abs(newSlope-slope)*math.Sqrt(variance), math.Abs(newTau-tau)*variance/2)}, true
}

// tilt leaves the tilted moments in w, and their frame in w.other.
func (w *Worker) tilt(g StandIn, s *Site, base, anchor, mean, cov []float64) Fit {
	r := s.Dim()
	w.site, w.base, w.centre = s, base, mean
	w.belief.factor(cov, r)
	k := w.belief.k
	w.a = sized(w.a, r)
	logStandIn := g.at(w.a, mean)
	w.shift = times(w.shift, w.belief.root, k, w.a)
	w.precision = w.narrow(w.precision, w.belief.root, k, r, g.Precision)
	vec.Affine(w.shift, -1, w.shift, 0)
	vec.Affine(w.precision, -1, w.precision, 0)
	addDiagonal(w.precision, k, 1)

	status, added := Diverged, 0.0
	if w.cavityHas(-flat) {
		status = w.integrate(anchor)
	}
	if pull := dot(w.shift, w.shift); status == Diverged && (pull > flat || !w.cavityHas(-flat)) {
		added = w.repair(pull)
		status = max(Repaired, w.integrate(anchor))
	}
	if status > Repaired {
		return Fit{Status: status, LogZ: math.Inf(-1)}
	}
	fit := Fit{Status: status, LogZ: w.logMass - logStandIn + float64(k)*(math.Log1p(added)/2-special.LogSqrt2Pi)}
	if w.Audit {
		fit.Misfit = max(w.valley/doubtfulValley, w.divergence/doubtfulDivergence)
		fit.Modes, fit.Undefined = w.valley > doubtfulValley, w.undefined
	}
	return fit
}

// cavityHas reports whether the cavity's precision exceeds least in every direction.
func (w *Worker) cavityHas(least float64) bool {
	k := w.belief.k
	w.a = append(w.a[:0], w.precision...)
	addDiagonal(w.a, k, -least)
	w.other.factor(w.a, k)
	return w.other.k == k
}

// repair adds precision about the belief's mean, and returns how much. It turns
// the cavity's most negative precision into its opposite, and keeps the cavity's
// mean within one of its standard deviations.
func (w *Worker) repair(pull float64) float64 {
	low, high := 0.0, 1.0
	for high < 1e30 && !w.cavityHas(-high) {
		high *= 2
	}
	for range 48 {
		if mid := (low + high) / 2; w.cavityHas(-mid) {
			high = mid
		} else {
			low = mid
		}
	}
	added := high + max(high, pull)
	addDiagonal(w.precision, w.belief.k, added)
	return added
}

func (w *Worker) integrate(anchor []float64) (status Status) {
	k := w.belief.k
	w.tilted = tilted{mean: dense.Zeros(w.mean, k), cov: dense.Zeros(w.cov, k*k)}
	switch k {
	case 0:
		w.b = sized(w.b, 1)
		w.logDensity(w.b, nil)
		if w.logMass, w.energy = w.b[0], -w.b[0]; !(math.Abs(w.logMass) <= math.MaxFloat64) {
			status = Vanished
		}
	case 1:
		status = w.integrateLine()
	default:
		status = w.integrateSpace(anchor)
	}
	if w.other.factor(w.cov, k); status == Fitted && w.other.k < k {
		return Vanished
	}
	return status
}

// logDensity sets dst to log f on a block of points in the belief's frame.
func (w *Worker) logDensity(dst []float64, z [][]float64) {
	s, r := w.site, w.site.Dim()
	args := w.args.Size(len(w.base), len(dst))
	for i, column := range args {
		vec.Fill(column, w.base[i]+dot(s.slope[i], w.centre))
		for p := range z {
			if c := dot(s.slope[i], w.belief.root[p*r:]); c != 0 {
				vec.AddScaled(column, column, c, z[p])
			}
		}
	}
	w.sumTerms(dst, s, args)
}

// LogRatio sets dst to log f − log g on the block of points u = mean + deviations.
// It is NaN where the site's log-density is.
func (w *Worker) LogRatio(dst []float64, g StandIn, s *Site, base, mean []float64, deviations [][]float64) {
	r := s.Dim()
	args := w.args.Size(len(base), len(dst))
	for i, column := range args {
		vec.Fill(column, base[i]+dot(s.slope[i], mean))
		for p, c := range s.slope[i] {
			if c != 0 {
				vec.AddScaled(column, column, c, deviations[p])
			}
		}
	}
	w.sumTerms(dst, s, args)
	w.a, w.term = sized(w.a, r), sized(w.term, len(dst))
	vec.Affine(dst, 1, dst, -g.at(w.a, mean))
	for i, d := range deviations {
		vec.Fill(w.term, -w.a[i])
		for j, other := range deviations {
			vec.AddScaled(w.term, w.term, g.Precision[i*r+j]/2, other)
		}
		vec.Mul(w.term, w.term, d)
		vec.Add(dst, dst, w.term)
	}
}

// LogConcave reports whether the site is log-concave, as far as a grid can tell
// that reaches thousands of deviations from the mean of a belief on u. It is false
// for any site of several dimensions, and true for one with a closed form.
func (w *Worker) LogConcave(s *Site, base, mean, cov []float64) bool {
	const (
		points, spacing = 57, 0.35 // of asinh z
		rounding        = 1e-9
	)
	if s.closed || s.Dim() != 1 {
		return s.closed || s.Dim() == 0
	}
	w.a, w.b = sized(w.a, points), sized(w.b, points)
	u, logF := w.a, w.b
	for i := range u {
		u[i] = mean[0] + math.Sqrt(cov[0])*math.Sinh(spacing*float64(i-points/2))
	}
	args := w.args.Size(len(base), points)
	for i, column := range args {
		vec.Affine(column, s.slope[i][0], u, base[i])
	}
	w.sumTerms(logF, s, args)
	defined(logF, func(int) float64 { return 0 })
	first, last := slices.IndexFunc(logF, special.Finite), points-1
	for last > first && !special.Finite(logF[last]) {
		last--
	}
	for i := max(first, 0) + 1; i < last; i++ {
		share := (u[i] - u[i-1]) / (u[i+1] - u[i-1])
		chord := (1-share)*logF[i-1] + share*logF[i+1]
		if logF[i] < chord-rounding*(1+math.Abs(chord)) {
			return false
		}
	}
	return true
}

// sumTerms sets dst to log f on a block of the site's arguments.
func (w *Worker) sumTerms(dst []float64, s *Site, args [][]float64) {
	w.Evaluations += int64(len(dst))
	for i, term := range s.terms {
		if i == 0 {
			term.LogDensity(dst, args[:len(term.Args)])
		} else {
			w.term = sized(w.term, len(dst))
			term.LogDensity(w.term, args[:len(term.Args)])
			vec.Add(dst, dst, w.term)
		}
		args = args[len(term.Args):]
	}
}

// defined turns each log-density that is NaN or infinite into −∞, and returns the
// total weight of the NaNs. A Gaussian reaches everywhere, so it is sure to try
// a negative scale that the factor's neighbours rule out.
func defined(logF []float64, weight func(i int) float64) (undefined float64) {
	if sum := vec.Sum(logF); sum < math.Inf(1) {
		return 0
	}
	for i, x := range logF {
		if math.IsNaN(x) {
			undefined += weight(i)
		}
		if !(x < math.Inf(1)) {
			logF[i] = math.Inf(-1)
		}
	}
	return undefined
}

// expect returns Σ pᵢ·xᵢ, where 0·∞ is 0.
func expect(p, x []float64) (sum float64) {
	for i, weight := range p {
		if weight > 0 {
			sum += weight * x[i]
		}
	}
	return sum
}

// Energy returns E[−log f] under the tilted distribution, and that distribution's
// divergence from the belief, if the two have the same moments.
func (w *Worker) Energy(g StandIn, s *Site, base, anchor, mean, cov []float64) (energy, divergence float64) {
	w.wantEnergy = true
	fit := w.tilt(g, s, base, slices.Clone(anchor), mean, cov)
	w.wantEnergy = false
	w.a = sized(w.a, s.Dim())
	return w.energy, -w.energy - fit.LogZ - (g.at(w.a, mean) - dot(g.Precision, cov)/2)
}

// Absorb multiplies a Gaussian on the free coordinates by the site, and sets its
// mean and row-major covariance to the product's. They are unchanged unless the
// status is Fitted. Afterwards [Worker.StandIn] gives the site's stand-in.
func (w *Worker) Absorb(s *Site, base, mean, cov []float64) Fit {
	r := s.Dim()
	w.u, w.none = sized(w.u, r+r*r), dense.Zeros(w.none, r+r*r)
	return w.Revise(w.StandIn(s), s, base, nil, mean, cov)
}

// Revise is like [Worker.Absorb] for a Gaussian that already includes the site's
// stand-in g, which it refits.
func (w *Worker) Revise(g StandIn, s *Site, base, anchor, mean, cov []float64) Fit {
	r, n := s.Dim(), len(mean)
	w.u = sized(w.u, r+r*r)
	uMean, uCov := w.u[:r], w.u[r:]
	s.Project(uMean, uCov, mean, cov)
	w.mean = w.mean[:0]
	fit := w.Refit(g, s, base, anchor, uMean, uCov)
	if fit.Status != Fitted {
		return fit
	}
	if s.closed && len(w.mean) == 0 && uCov[0] > 0 { // the closed form left no frame
		w.belief.factor(uCov, 1)
		w.mean, w.cov = append(w.mean, w.closedShift/math.Sqrt(uCov[0])), append(w.cov[:0], w.closedVariance/uCov[0])
	}
	// With G = Cov(z, x), the mean gains Gᵀ·E[z] and the covariance Gᵀ·(Cov z − I)·G.
	k := w.belief.k
	w.gain = dense.Zeros(w.gain, k*n)
	for p := range k {
		for i, row := range s.Basis {
			for a, d := range row.Index {
				addScaled(w.gain[p*n:][:n], w.belief.whiten[p*r+i]*row.Coef[a], cov[d*n:])
			}
		}
	}
	addTransposed(mean, w.gain, w.mean)
	addDiagonal(w.cov, k, -1)
	w.addWidened(cov, w.gain, k, n, w.cov)
	return fit
}

// StandIn returns the stand-in for s that the last Absorb found. The next overwrites it.
func (w *Worker) StandIn(s *Site) StandIn {
	r := s.Dim()
	return StandIn{w.u[:r], w.none[:r], w.none[r:]}
}
