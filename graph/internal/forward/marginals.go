package forward

import (
	"context"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// Marginals returns, by position in Partition.Predicted, what Solution.Marginal
// would give for each predicted variable. It takes n draws, a few at a time.
// It also lists the variables whose tails are too heavy for draws to give their moments.
func (s Solved) Marginals(ctx context.Context, n int, rng *vec.Rand) (marginals [][]float64, heavy []int32, err error) {
	const blockNumbers = 1 << 23
	vars, marginals := make([]int32, len(s.Predicted)), make([][]float64, len(s.Predicted))
	for i, node := range s.Predicted {
		vars[i] = s.Scope(node)[0]
		marginals[i] = make([]float64, s.MarginalLen(vars[i]))
	}
	d, err := s.Sampler(vars)
	if err != nil {
		return nil, nil, err
	}
	furthest := make([]float64, d.columns) // by row: the largest deviation of a draw
	summed := make([][]float64, len(vars))
	for done, chunk := 0, max(16, blockNumbers/d.columns); done < n; done += chunk {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		if report := s.Inputs.Progress; report != nil && chunk < n {
			report("predicting", done, n)
		}
		block, err := d.Draw(min(chunk, n-done), rng)
		if err != nil {
			return nil, nil, err
		}
		for i, node := range s.Predicted {
			summed[i] = d.sumRare(block, node)
		}
		for i, v := range vars {
			x := d.Pick(block, v)
			if share := float64(len(x[0])) / float64(len(x[0])+done); summed[i] != nil {
				mergeProbs(marginals[i], summed[i], s.States[v] > 0, share)
				clear(x[0]) // no one draw counts
			} else {
				merge(marginals[i], x, s.States[v] > 0, share)
			}
		}
		for i, row := range block {
			low, high := vec.MinMax(row)
			furthest[i] = max(furthest[i], -low, high)
		}
	}
	for i, marginal := range marginals {
		if !sqrtinfo.Finite(marginal) {
			return nil, nil, s.VarError(vars[i], fault.ErrImproper, "its moments overflow")
		}
		if v, dim := vars[i], s.Dim(vars[i]); s.States[v] == 0 && dominated(marginal[dim:], furthest[d.column[v]:][:dim], n) {
			heavy = append(heavy, v)
		}
	}
	return marginals, heavy, nil
}

// dominated reports whether one of n draws makes up a tenth of some coordinate's variance.
func dominated(cov, furthest []float64, n int) bool {
	for d, far := range furthest {
		if variance := cov[d*len(furthest)+d]; variance > 0 && far*far > 0.1*float64(n)*variance {
			return true
		}
	}
	return false
}

// merge adds a block of draws, which it centres, to the marginal of those seen before. It is that share of them all.
func merge(marginal []float64, x [][]float64, discrete bool, share float64) {
	dim, n := len(x), float64(len(x[0]))
	if discrete {
		vec.Affine(marginal, 1-share, marginal, 0)
		for _, state := range x[0] {
			marginal[int(state)] += share / n
		}
		return
	}
	mean, cov, shift := marginal[:dim], marginal[dim:], make([]float64, dim)
	for d, row := range x {
		centre := vec.Sum(row) / n
		vec.Affine(row, 1, row, -centre)
		shift[d] = centre - mean[d]
		mean[d] += share * shift[d]
	}
	for i := range dim {
		for j := range dim {
			cov[i*dim+j] = (1-share)*(cov[i*dim+j]+share*shift[i]*shift[j]) + share*vec.Dot(x[i], x[j])/n
		}
	}
}

// sumRare returns the probabilities of a node's child, averaged over its parents' draws,
// if it has a state or a count above zero that draws seldom reach. Otherwise it returns nil.
func (d *Sampler) sumRare(block [][]float64, node int32) (probs []float64) {
	const mostValues, rare, leftOut = 32, 0.02, 1e-4
	f, ok := d.Inputs.Factors[d.Kind[node]].(factor.Density)
	if !ok {
		return nil
	}
	port, x := f.Ports()[0], d.Pick(block, d.Scope(node)...)
	n := float64(len(x[0]))
	switch {
	case port.States > 0 && port.States <= mostValues:
		drawn := make([]float64, port.States)
		if merge(drawn, x[:1], true, 1); slices.Min(drawn) > rare {
			return nil
		}
	case !port.Integer || port.Dim > 1 || vec.Sum(x[0]) > rare*n:
		return nil
	}
	x[0] = make([]float64, len(x[0]))
	p := make([]float64, len(x[0]))
	for k := range mostValues {
		vec.Fill(x[0], float64(k))
		f.LogDensity(p, x)
		vec.Exp(p, p)
		probs = append(probs, vec.Sum(p)/n)
		if k+1 == port.States || port.States == 0 && 1-vec.Sum(probs) <= max(leftOut*vec.Sum(probs[1:]), 1e-12) && k > 0 {
			return probs
		}
	}
	return nil
}

// mergeProbs is merge for a block that is given as the probabilities of 0, 1, 2, ….
func mergeProbs(marginal, probs []float64, discrete bool, share float64) {
	if discrete {
		vec.Affine(marginal, 1-share, marginal, 0)
		vec.AddScaled(marginal, marginal, share, probs)
		return
	}
	mean, square := (1-share)*marginal[0], (1-share)*(marginal[1]+marginal[0]*marginal[0])
	for k, p := range probs {
		mean, square = mean+share*p*float64(k), square+share*p*float64(k*k)
	}
	marginal[0], marginal[1] = mean, square-mean*mean
}
