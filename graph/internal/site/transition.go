package site

import (
	"math"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// MaxTransitionDim is the most coordinates of inputs and noise that Linearise takes.
const MaxTransitionDim = 512

// doubtfulResidual is the share of a linearisation's residual that the rest of the
// graph may explain, before it is Doubtful to have counted it as noise.
const doubtfulResidual = 0.25

// A Linearisation is y = Offset + Gain·x + N(0, Cov), for a conditional of y given
// x. Matrices are row-major. The zero value is ready to be filled.
type Linearisation struct {
	Offset, Gain, Cov []float64
	// Residual is the part of Cov that stands for the conditional's curvature.
	Residual []float64
	// Shrunk reports that the sigma points had to be drawn in to where the conditional is defined.
	Shrunk bool
}

type sigma struct {
	x, noise, y Block
	t           []float64
}

// Additive reports whether f is a function of its inputs plus Gaussian noise that
// does not depend on the free ones, as far as trials at many scales can tell.
// free has an entry for each coordinate of the inputs.
func Additive(f factor.Generative, free []bool) bool {
	const n = 64
	dim, rng := f.Ports()[0].Dim, vec.NewRand(1, 0)
	given, noise, none := belief.NewBlock(len(free), n), belief.NewBlock(f.NoiseDim(), n), belief.NewBlock(f.NoiseDim(), n)
	for d, column := range given {
		rng.Normal(column)
		for i := range column {
			if column[i] *= math.Pow(10, float64(i%4-1)); i%8 < 4 {
				column[i] = math.Abs(column[i])
			}
		}
		if !free[d] {
			vec.Fill(column, 1)
		}
	}
	for _, column := range noise { // one direction, at many lengths
		rng.Normal(column[:1])
		for i := range column {
			column[i] = column[0] * trialLength(i)
		}
	}
	quiet, loud := belief.NewBlock(dim, n), belief.NewBlock(dim, n)
	f.Push(quiet, given, none)
	f.Push(loud, given, noise)
	for d := range dim {
		low, high := math.Inf(-1), math.Inf(1) // bounds on the effect of the noise
		for i, y := range loud[d] {
			effect, rounding := (y-quiet[d][i])/trialLength(i), 1e-12*(math.Abs(y)+math.Abs(quiet[d][i]))
			if !math.IsNaN(effect - effect) {
				low, high = max(low, effect-rounding), min(high, effect+rounding)
			}
		}
		if low > high || math.IsInf(low, -1) {
			return false
		}
	}
	return true
}

func trialLength(i int) float64 { return [...]float64{1, -2, 3}[i%3] }

// Linearise regresses f's output on its inputs, whose coordinates have the given
// mean and row-major covariance; an observed one has no variance. additive is from
// [Additive]. It reports false if f is not finite near the mean.
func (w *Worker) Linearise(dst *Linearisation, f factor.Generative, additive bool, mean, cov []float64) bool {
	sg, dim, n := &w.sigma, f.Ports()[0].Dim, len(mean)
	w.belief.factor(cov, n)
	k, drawn := w.belief.k, f.NoiseDim()
	if additive {
		drawn = 0
	}
	rule := sigmaRule(k + drawn)
	points := len(rule.w)
	x, y, noise := sg.x.Size(n, points), sg.y.Size(dim, points), rule.z[k:]
	if additive {
		noise = sg.noise.Size(f.NoiseDim(), points)
		clear(sg.noise.store)
	}
	for halvings := 0; ; halvings++ {
		w.belief.place(x, mean, rule.z)
		f.Push(y, x, noise)
		if dst.Shrunk = halvings > 0; sqrtinfo.Finite(sg.y.store) {
			break
		}
		if halvings == 20 {
			return false
		}
		vec.Affine(w.belief.root, 0.5, w.belief.root, 0)
		vec.Affine(w.belief.whiten, 2, w.belief.whiten, 0)
	}
	w.regress(dst, rule, mean, y)
	if additive {
		w.addNoise(dst.Cov, f, mean)
	}
	return sqrtinfo.Finite(dst.Cov) && sqrtinfo.Finite(dst.Gain)
}

// regress fills dst from the outputs y at the rule's points, and overwrites them.
func (w *Worker) regress(dst *Linearisation, rule *rule, mean []float64, y [][]float64) {
	sg, dim, n, k := &w.sigma, len(y), len(mean), w.belief.k
	dst.Offset, dst.Gain = sized(dst.Offset, dim), dense.Zeros(dst.Gain, dim*n)
	dst.Residual, sg.t = sized(dst.Residual, dim*dim), sized(sg.t, len(rule.w))
	w.gain = sized(w.gain, dim*len(rule.z)) // the slopes on the rule's coordinates
	for i, column := range y {
		centre, slopes := vec.Dot(rule.w, column), w.gain[i*len(rule.z):][:len(rule.z)]
		low, high := vec.MinMax(column)
		vec.Affine(column, 1, column, -centre)
		vec.Mul(sg.t, rule.w, column)
		for p, z := range rule.z {
			slopes[p] = vec.Dot(sg.t, z)
			vec.AddScaled(column, column, -slopes[p], z)
		}
		// A coordinate that is linear must stay exact, and not get rounding for noise.
		if lo, hi := vec.MinMax(column); hi-lo <= 1e-14*max(high, -low)+1e-11*(high-low) {
			clear(column)
		}
		gain := dst.Gain[i*n:][:n]
		addTransposed(gain, w.belief.whiten, slopes[:k])
		dst.Offset[i] = centre - dot(gain, mean)
		vec.Mul(sg.t, rule.w, column)
		for j := range i + 1 {
			dst.Residual[i*dim+j] = vec.Dot(sg.t, y[j])
			dst.Residual[j*dim+i] = dst.Residual[i*dim+j]
		}
	}
	dst.Cov = append(dst.Cov[:0], dst.Residual...)
	for i, m := 0, len(rule.z); i < dim; i++ {
		for j := range dim {
			dst.Cov[i*dim+j] += dot(w.gain[i*m+k:(i+1)*m], w.gain[j*m+k:])
		}
	}
}

// addNoise adds the covariance of f's additive noise, by pushing each coordinate
// of it alone. The push is long, so that a large output does not round it away.
func (w *Worker) addNoise(cov []float64, f factor.Generative, mean []float64) {
	const length = 0x1p30
	sg, dim, m := &w.sigma, f.Ports()[0].Dim, f.NoiseDim()
	x, y, noise := sg.x.Size(len(mean), m+1), sg.y.Size(dim, m+1), sg.noise.Size(m, m+1)
	for d, column := range x {
		vec.Fill(column, mean[d])
	}
	for d, column := range noise {
		clear(column)
		column[d] = length
	}
	f.Push(y, x, noise)
	for i, column := range y {
		vec.Affine(column, 1/length, column, -column[m]/length)
		for j := range i + 1 {
			cov[i*dim+j] += dot(column, y[j])
			cov[j*dim+i] = cov[i*dim+j]
		}
	}
}

// Form sets dst to the linearisation as a function of y and then x.
func (l *Linearisation) Form(dst *belief.Form) {
	dim := len(l.Offset)
	n := len(l.Gain) / dim
	*dst = belief.Form{Dim: dim + n, A: dense.Zeros(dst.A, dim*(dim+n)), B: append(dst.B[:0], l.Offset...), Cov: append(dst.Cov[:0], l.Cov...)}
	for i := range dim {
		row := dst.A[i*(dim+n):][:dim+n]
		row[i] = 1
		addScaled(row[dim:], -1, l.Gain[i*n:])
	}
}

// Misfit judges a linearisation by the posterior mean and covariance of y and x
// together. Its residual r was taken for noise, though it is a function of x.
// That is harmless as long as the rest of the graph says little about r.
func (w *Worker) Misfit(l *Linearisation, mean, cov []float64) float64 {
	if l.Shrunk {
		return Doubtful
	}
	var form belief.Form
	l.Form(&form)
	dim := len(l.Offset)
	// With the noise e = y − Gain·x − Offset, and S = Cov, the posterior moves the
	// whitened r by tr(Residual·S⁻¹·(S − Var e + E[e]·E[e]ᵀ)·S⁻¹).
	w.a, w.b = w.narrow(w.a, form.A, dim, form.Dim, cov), times(w.b, form.A, dim, mean)
	addScaled(w.b, -1, l.Offset)
	for i := range w.a {
		w.a[i] = l.Cov[i] - w.a[i] + w.b[i/dim]*w.b[i%dim]
	}
	w.other.factor(l.Cov, dim)
	k := w.other.k
	w.b, w.gain = w.narrow(w.b, w.other.whiten, k, dim, w.a), w.narrow(w.gain, w.other.whiten, k, dim, l.Residual)
	return dot(w.b, w.gain) / doubtfulResidual
}

// Points returns weighted points that stand for a Gaussian, until the worker's next use.
func (w *Worker) Points(mean, cov []float64) (x [][]float64, logW []float64) {
	w.belief.factor(cov, len(mean))
	rule := sigmaRule(w.belief.k)
	x = w.sigma.x.Size(len(mean), len(rule.w))
	w.belief.place(x, mean, rule.z)
	return x, rule.logW
}
