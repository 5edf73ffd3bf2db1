package energy

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/forward"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/vec"
)

// Bethe returns each node's energy U and entropy H, and each variable's
// (d − 1)·H for its degree d.
//
// Particles are one joint belief, so their part counts as one variable, which
// its first stands for. Its entropy follows from −log Z = ΣU − H.
func Bethe(s forward.Solved) (energies, entropies, variables []float64, err error) {
	b := newBeliefs(s)
	energies, entropies, variables = make([]float64, s.NumNodes()), make([]float64, s.NumNodes()), make([]float64, s.NumVars())
	for n := range int32(s.NumNodes()) {
		owner := b.owner(n)
		if owner == absent {
			continue
		}
		if energies[n], entropies[n], err = b.terms(n, owner); err != nil {
			return nil, nil, nil, s.Blame(n, err)
		}
		if sum := energies[n] - entropies[n]; math.IsNaN(sum - sum) {
			return nil, nil, nil, s.NodeError(n, fault.ErrUnsupported, "its energy is not finite")
		}
		for i, v := range s.Scope(n) {
			if !s.Observed[v] && !slices.Contains(s.Scope(n)[:i], v) {
				variables[v]++
			}
		}
	}
	for i, part := range s.Parts {
		if summary := s.Solutions[i].Summary(); summary.Particles > 0 {
			entropy := summary.LogZ
			for _, n := range part.Nodes {
				entropy += energies[n]
			}
			for _, n := range part.Nodes {
				entropies[n] = entropy
			}
			for _, v := range part.Vars {
				variables[v] = 0
			}
			variables[part.Vars[0]] = float64(len(part.Nodes)-1) * entropy
			continue
		}
		for _, v := range part.Vars {
			entropy, err := belief.Entropy(s.Solutions[i].Belief(v))
			if err != nil {
				return nil, nil, nil, s.VarError(v, err, "it has no entropy")
			}
			variables[v] = (variables[v] - 1) * entropy
		}
	}
	return energies, entropies, variables, nil
}

func (b *beliefs) terms(n, owner int32) (energy, entropy float64, err error) {
	f := b.Inputs.Factors[b.Kind[n]]
	src := b.source(owner)
	from, local, particles := src.local, src.local != nil, src.particles
	density, hasDensity := factor.DensityOf(f)
	linear, isLinear := f.(factor.Linear)
	switch {
	case isLinear && (local || particles):
		mean, cov, err := b.moments(n, owner, from)
		if err != nil {
			return 0, 0, err
		}
		return b.gaussianTerms(n, linear.Form(), mean, cov)
	case !hasDensity && (owner == constant || particles): // it is part of the measure
		return 0, 0, nil
	case particles:
		x, w, err := b.particles(n, owner)
		if err != nil {
			return 0, 0, err
		}
		return -expect(density, x, w), 0, nil
	case owner == constant || b.Parts[owner].Class == problem.Discrete:
		var cells cloud
		b.cells(n, from, func(point []float64, p float64) {
			cells.add(point, p)
			entropy -= p * math.Log(p)
		})
		return -expect(density, cells.x, cells.w), entropy, nil
	}
	if solution, ok := b.Solutions[owner].(problem.Energetic); ok {
		energy, entropy = solution.Energy(n)
		return energy, entropy, nil
	}
	return math.NaN(), 0, nil
}

func expect(f factor.Density, x [][]float64, w []float64) float64 {
	logs := make([]float64, len(w))
	f.LogDensity(logs, x)
	return vec.Dot(w, logs)
}

// gaussianTerms takes both terms on the subspace that the factor's constraints
// C·x = b leave, where each is finite. There δ(C·x − b) is 1/√det(C·Cᵀ).
func (b *beliefs) gaussianTerms(n int32, form *belief.Form, mean, cov []float64) (energy, entropy float64, err error) {
	logF, rows, err := expectedLog(form, mean, cov)
	if err != nil {
		return 0, 0, err
	}
	energy = -logF

	// column[d] is the place of coordinate d among those of the distinct free variables.
	var column, distinct []int
	first := map[int32]int{}
	for _, v := range b.Scope(n) {
		_, seen := first[v]
		if !seen {
			first[v] = len(distinct)
		}
		for d := range b.Dim(v) {
			if b.Observed[v] {
				column = append(column, -1)
				continue
			}
			if !seen {
				distinct = append(distinct, len(column))
			}
			column = append(column, first[v]+d)
		}
	}
	k := len(distinct)
	spread := mat.NewDense(k, k, nil)
	for i, d := range distinct {
		for j, e := range distinct {
			spread.Set(i, j, cov[d*len(mean)+e])
		}
	}

	if hard := constraints(rows); len(hard) > 0 {
		c := mat.NewDense(len(hard)/(rows.N+1), k, nil)
		for i, row := range slices.Collect(slices.Chunk(hard, rows.N+1)) {
			for d, j := range column {
				if j >= 0 {
					c.Set(i, j, c.At(i, j)+row[d])
				}
			}
		}
		var svd mat.SVD
		if !svd.Factorize(c, mat.SVDFullV) {
			return math.NaN(), 0, nil
		}
		rank := svd.Rank(1e-14)
		for _, value := range svd.Values(nil)[:rank] {
			energy += math.Log(value)
		}
		if rank == k {
			return energy, 0, nil
		}
		var v, projected mat.Dense
		svd.VTo(&v)
		null := v.Slice(0, k, rank, k)
		projected.Product(null.T(), spread, null)
		spread, k = &projected, k-rank
	}
	var symmetric mat.Dense
	symmetric.Add(spread, spread.T())
	symmetric.Scale(0.5, &symmetric)
	entropy, err = belief.GaussianFromMoments(make([]float64, k), symmetric.RawMatrix().Data).Entropy()
	return energy, entropy, err
}
