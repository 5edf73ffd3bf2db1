package outer

import (
	"math"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// summit returns the highest point of the heaviest mode, and the Gaussian whose
// precision is the curvature there. It takes Newton's steps, with a line search.
func (r *Run) summit() (*mode, error) {
	const steps, radius, tolerance = 6, 1e-3, 1e-10
	m := r.modes[0]
	p, curvature := &peak{append([]float64(nil), m.centre...), m.logP}, m.metric
	for range steps {
		before := p.logP
		err := r.climb([]*peak{p}, curvature, tolerance)
		if err == nil {
			curvature, _, err = r.curvature(p, curvature, radius)
		}
		if err != nil {
			return nil, err
		}
		if p.logP-before < tolerance {
			break
		}
	}
	return &mode{metric: curvature, logP: p.logP, logMass: p.logP + curvature.logVolume()}, nil
}

// MostLaplaceDim is the most coordinates for which [Laplace] has the whole curvature.
const MostLaplaceDim = denseDim

// Laplace draws from the Gaussian at the heaviest mode, and gives its integral as
// the evidence. It is an approximation, and is not tested.
func Laplace(r *Run) (*Draws, error) {
	m, err := r.summit()
	if err != nil {
		return nil, err
	}
	if !special.Finite(m.logMass) {
		return nil, failed("its mode has no curvature")
	}
	n := r.Particles
	if n == 0 {
		n = r.affordable(1e8, int(4/(r.Precision*r.Precision)), smc.DefaultParticles)
	}
	if err := r.checkSize(n); err != nil {
		return nil, err
	}
	points, rng := r.newPoints(n), r.rng()
	for i, x := range points {
		if i%2 == 0 {
			rng.Normal(x)
		} else {
			vec.Affine(x, -1, points[i-1], 0)
		}
	}
	for _, x := range points {
		m.place(x, x)
	}
	draws := r.weighted(points, make([]float64, n), divergence.Diagnostics{N: n, ESS: float64(n), ParetoK: math.Inf(-1)})
	draws.LogZ, draws.HasEvidence, draws.Modes = m.logMass, true, 1
	return draws, nil
}
