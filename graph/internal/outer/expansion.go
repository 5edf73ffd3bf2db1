package outer

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// Expansion is Laplace's approximation, tested and corrected. It suits a costly
// density that much data have made nearly Gaussian.
//
// It weighs a few wide draws of the Gaussian against the target, and fits a cubic
// to their log-weights. If that leaves almost nothing unexplained, the cubic
// weighs all further draws, at no cost.
func Expansion(r *Run) (*Draws, error) {
	const (
		reach        = 1.7 // of the test's draws, in deviations
		perTerm      = 4   // draws
		draws        = 1 << 14
		mostResidual = 0.02 // nats; it bounds the error of a mean, in deviations
		mostWeight   = 0.3  // the deviation of the log-weights of a density that is nearly Gaussian
	)
	if len(r.modes) > 1 || r.modes[0].singular {
		return nil, failed("it has no single mode")
	}
	m, rng := r.modes[0], r.rng()
	terms := len(cubic(m.centre))
	points, design := r.newPoints(perTerm*(terms+4)), []float64(nil)
	logW := make([]float64, len(points))
	for i, x := range points {
		rng.Normal(x)
		vec.Affine(x, reach, x, 0)
		design, logW[i] = append(design, cubic(x)...), vec.Dot(x, x)/2-m.logP
		m.place(x, x)
	}
	logP, err := r.score(nil, points)
	if err != nil {
		return nil, err
	}
	vec.Add(logW, logW, logP)
	var coefs, residual mat.VecDense
	a, b := mat.NewDense(len(points), terms, design), mat.NewVecDense(len(points), logW)
	if !special.Finite(vec.Sum(logW)) || coefs.SolveVec(a, b) != nil {
		return nil, failed("its density is not finite all around its mode")
	}
	residual.MulVec(a, &coefs)
	residual.SubVec(&residual, b)
	unexplained := residual.Norm(2) / math.Sqrt(float64(len(points)-terms))

	points, logW = r.newPoints(max(draws, int(2/(r.Precision*r.Precision)))), nil
	for _, x := range points {
		rng.Normal(x)
		logW = append(logW, vec.Dot(cubic(x), coefs.RawVector().Data))
		m.place(x, x)
	}
	d := smc.Diagnose(logW)
	if !(unexplained < mostResidual*r.Precision/DefaultPrecision) || d.ESS < float64(d.N)/(1+mostWeight*mostWeight) {
		return nil, failed("it is too far from Gaussian: a cubic leaves %.2g nats unexplained", unexplained)
	}
	result := r.weighted(points, logW, d)
	z, err := divergence.ReverseLogZ(logW)
	result.LogZ, result.LogZSE, result.HasEvidence = m.logMass+z.Value, math.Hypot(z.SE, unexplained), err == nil
	return result, nil
}

// cubic returns the monomials of y up to the third degree.
func cubic(y []float64) []float64 {
	monomials := []float64{1}
	for i, a := range y {
		monomials = append(monomials, a)
		for j, b := range y[:i+1] {
			monomials = append(monomials, a*b)
			for _, c := range y[:j+1] {
				monomials = append(monomials, a*b*c)
			}
		}
	}
	return monomials
}
