package ratio

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/vec"
)

// significance is the p-value below which a correction is beyond doubt.
const significance = 1e-4

// A featureMap sets the start of dst[j] to feature j at points lo to hi of p.
type featureMap func(dst [][]float64, p *scoredPart, lo, hi int)

// test is the score test for adding a linear function of some features φ to log r.
//
// With D = r/(1 + r) exact, (1 − D)·p and D·q are the same measure, so the loss's
// gradient g = E_q[Dφ] − E_p[(1 − D)φ] is zero. That compares p with reweighted q
// by bounded weights, and so works where r itself would collapse. With V the
// variance of g, gᵀV⁻¹g is χ²; with H the Hessian, H⁻¹g is the correction.
func (h heldOut) test(size int, features featureMap, limit float64) Test {
	var squares [2]float64 // by class: Σw², where Σw = ½
	for _, p := range h {
		squares[p.class()] += p.share * p.share * vec.Dot(p.w, p.w)
	}
	typical := 2 * max(squares[0], squares[1])

	hessians, variances, masses := make([]expansion, len(h)), make([]expansion, len(h)), make([]float64, len(h))
	par.For(len(h), func(_, k int) {
		p := h[k]
		hessians[k], variances[k] = newExpansion(size), newExpansion(size)
		phi, scratch := belief.NewBlock(size, tile), belief.NewBlock(3, tile)
		for lo := 0; lo < len(p.w); lo += tile {
			hi := min(lo+tile, len(p.w))
			slope, curvature, variance := scratch[0][:hi-lo], scratch[1][:hi-lo], scratch[2][:hi-lo]
			for i, w := range p.w[lo:hi] {
				// The curvature D(1 − D) and the squared residual have one expectation.
				// Their mean, wrong/2, is sound both where errors are rare and where r is overconfident.
				slope[i] = -p.share * w * p.wrong[lo+i]
				curvature[i] = math.Abs(slope[i]) / 2
				variance[i] = curvature[i] * max(math.Abs(p.share)*w, typical)
			}
			features(phi, p, lo, hi)
			hessians[k].absorb(phi, slope, curvature)
			variances[k].absorb(phi, slope, variance)
			masses[k] += vec.Sum(curvature)
		}
	})
	return scoreTest(total(hessians), total(variances), vec.Sum(masses), limit)
}

// scoreTest judges a gradient by its variance. mass is the Hessian of a correction of size 1.
func scoreTest(hessian, variance expansion, mass, limit float64) Test {
	size := float64(len(hessian.gradient))
	chi2 := vec.Dot(variance.gradient, variance.newton())
	t := Test{PValue: distuv.ChiSquared{K: size}.Survival(chi2)}
	if chi2 > size {
		t.Misfit = math.Sqrt(vec.Dot(hessian.gradient, hessian.newton()) / mass * (1 - size/chi2))
	}
	t.Failed = t.PValue < significance && t.Misfit > limit
	return t
}

// testGivenX is test for pairs, blind to any term in x alone, as a posterior is. It
// is the score test of conditional logistic regression: each x must pick its own θ
// from those that it was mismatched with, which r gives the chances π ∝ r. The
// gradient is then Σ π·φ − φ at the true pair.
func (h heldOut) testGivenX(size int, features featureMap, limit float64) Test {
	var sets []heldOut // each is a group's true pairs, and then its mismatches
	for _, p := range h {
		if p.class() == 0 {
			sets = append(sets, nil)
		}
		sets[len(sets)-1] = append(sets[len(sets)-1], p)
	}
	hessians, masses := make([]expansion, len(sets)), make([]float64, len(sets))
	par.For(len(sets), func(_, g int) {
		set := sets[g]
		hessians[g] = newExpansion(size)
		phi := slices.Collect(slices.Chunk(belief.NewBlock(len(set)*size, tile), size))
		for lo := 0; lo < len(set[0].w); lo += tile {
			hi := min(lo+tile, len(set[0].w))
			chances := set.chances(lo, hi)
			for k, p := range set {
				features(phi[k], p, lo, hi)
			}
			centre(phi, chances)
			slope, curvature := make([]float64, hi-lo), make([]float64, hi-lo)
			for k, p := range set {
				chosen := float64(1 - p.class())
				for i, chance := range chances[k] {
					slope[i], curvature[i] = chance-chosen, (chance+chosen)/2 // as in test, the mean of two estimates
					masses[g] += curvature[i] * (1 - chance)
				}
				hessians[g].absorb(phi[k], slope, curvature)
			}
		}
	})
	hessian := total(hessians)
	return scoreTest(hessian, hessian, vec.Sum(masses), limit)
}

// chances returns, for points lo to hi, each part's share of the sum of r over the parts.
func (h heldOut) chances(lo, hi int) [][]float64 {
	chances, logR := belief.NewBlock(len(h), hi-lo), make([]float64, len(h))
	for i := range hi - lo {
		for k, p := range h {
			logR[k] = min(max(p.logR[lo+i], -scoreBound), scoreBound)
		}
		vec.ExpShift(logR, logR, vec.LogSumExp(logR))
		for k, chance := range logR {
			chances[k][i] = chance
		}
	}
	return chances
}

// centre takes from each part's features their mean over the parts, by the chances.
func centre(phi [][][]float64, chances [][]float64) {
	n := len(chances[0])
	mean, term := make([]float64, n), make([]float64, n)
	for j := range phi[0] {
		clear(mean)
		for k, chance := range chances {
			vec.Mul(term, chance, phi[k][j][:n])
			vec.Add(mean, mean, term)
		}
		for k := range chances {
			vec.Sub(phi[k][j][:n], phi[k][j][:n], mean)
		}
	}
}

// class returns 0 for a part of p and 1 for a part of q.
func (p part) class() int {
	if p.share > 0 {
		return 0
	}
	return 1
}

// binFeatures are the indicators of the calibration bins.
func binFeatures(dst [][]float64, p *scoredPart, lo, hi int) {
	for _, f := range dst {
		clear(f)
	}
	for i := lo; i < hi; i++ {
		dst[binOf(p.discriminator(i))][i-lo] = 1
	}
}

// hinges is the number of features in the two-sample test.
const hinges = 32

// hingeFeatures returns a constant and random functions |u·z + b| of the
// standardised point z: in effect a small network that needs no training.
func hingeFeatures(s scaler, rng *vec.Rand) featureMap {
	linear := newBasis(s, 1)
	directions := belief.NewBlock(hinges-1, linear.size())
	for _, u := range directions {
		rng.Normal(u)
		vec.Affine(u[1:], 1/math.Sqrt(vec.Dot(u[1:], u[1:])), u[1:], 0)
	}
	return func(dst [][]float64, p *scoredPart, lo, hi int) {
		z := linear.tiles.Get().(*[][]float64)
		defer linear.tiles.Put(z)
		linear.expand(*z, p.x, lo, hi)
		vec.Fill(dst[0], 1)
		for j, u := range directions {
			f := dst[1+j][:hi-lo]
			combine(f, u, *z)
			for i, v := range f {
				f[i] = math.Abs(v)
			}
		}
	}
}
