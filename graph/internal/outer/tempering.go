package outer

import (
	"math"

	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

// Tempering anneals from a widened mixture on the modes to the target. It
// follows thin ridges, walls and steps, and crosses between modes.
func Tempering(r *Run) (*Draws, error) {
	const widening = 2
	q := r.laplaceProposal()
	metrics, weights := make([]*metric, len(q)), make([]float64, len(q))
	for k, c := range q {
		metrics[k], weights[k] = c.widened(widening), c.weight
	}
	q = newProposal(metrics, weights)
	n := r.Particles
	if n == 0 {
		n = max(int(4/(r.Precision*r.Precision)), r.affordable(1e8, 0, smc.DefaultParticles))
	}
	target := smc.Target{Dim: r.Dim(), NewModel: func() smc.Model { return &annealed{q, r.Scorer()} }}
	result, err := smc.Run(r.ctx, target, smc.Options{Particles: n, Seed: r.rng().Uint64(), Budget: r.Budget, Progress: r.Progress})
	if err != nil {
		return nil, err
	}
	if !result.Independent {
		return nil, failed("no mixture covers the tempered particles, so their tails are in doubt")
	}
	draws := r.weighted(transpose(result.U), result.LogW, result.Worst())
	draws.LogZ, draws.LogZSE, draws.HasEvidence, draws.Stages = result.LogZ, result.LogZSE, true, nil
	for _, stage := range result.Stages {
		draws.Stages = append(draws.Stages, stage.ESS)
	}
	// Annealing takes an undefined density for zero, so look for its edges apart.
	var s weighing
	if err := r.weigh(&s, q, smc.BlockSize); err != nil {
		return nil, err
	}
	return draws, r.checkEdges(s.edges, s.typical())
}

// annealed is a target as a reference q times a likelihood.
type annealed struct {
	q     proposal
	score Scorer
}

func (a *annealed) Draw(u [][]float64, rng *vec.Rand) error {
	points := transpose(u)
	a.q.draw(points, rng)
	for d, row := range transpose(points) {
		copy(u[d], row)
	}
	return nil
}

func (a *annealed) Score(logQ, logL []float64, u [][]float64) error {
	points, logP := transpose(u), make([]float64, len(logQ))
	a.score(logP, nil, points)
	reference := a.q.logDensity(points)
	vec.Sub(logP, logP, reference)
	for i, v := range logP {
		if isUndefined(v) {
			logP[i] = math.Inf(-1)
		}
	}
	var terms smc.Terms
	terms.Add(logQ, reference, 0)
	terms.Add(logL, logP, 0)
	terms.Close(logQ, logL)
	return nil
}
