package site

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

// refit takes one step of expectation-maximisation on the block u with weights w.
// A part that is left with too few points for a covariance gives them to the others.
func refit(parts []chartPart, u [][]float64, w []float64) []chartPart {
	shares := belief.NewBlock(len(parts), len(w))
	responsibilities(shares, make([]float64, len(w)), parts, u)
	var kept []chartPart
	for k, share := range shares {
		vec.Mul(share, share, w)
		mass := vec.Sum(share)
		if mass > math.Exp(lightest) && mass*mass > float64(len(u)+1)*vec.Dot(share, share) {
			kept = append(kept, parts[k])
		}
	}
	switch {
	case len(kept) == 0:
		return []chartPart{newChartPart(Moments(u, w))}
	case len(kept) < len(parts):
		return refit(kept, u, w)
	}
	for k, share := range shares {
		kept[k] = newChartPart(Moments(u, share))
	}
	return kept
}

// setAside moves from w to strays the weight of each point that is far from every
// part. It may be all that is seen of a light mode, and would stretch a heavy one.
func setAside(strays, w []float64, parts []chartPart, u [][]float64) {
	far := 2*float64(len(u)) + 36 // a squared distance that a Gaussian passes under once in 10⁸
	work := belief.NewBlock(len(u)+2, len(w))
	nearest, distance := work[len(u)], work[len(u)+1]
	vec.Fill(nearest, math.Inf(1))
	for k := range parts {
		z := work[:parts[k].frame.k]
		parts[k].frame.standardise(z, parts[k].Mean, u)
		clear(distance)
		for _, row := range z {
			vec.Mul(row, row, row)
			vec.Add(distance, distance, row)
		}
		for i, d := range distance {
			nearest[i] = min(nearest[i], d)
		}
	}
	for i, d := range nearest {
		if d > far {
			strays[i], w[i] = strays[i]+w[i], 0
		}
	}
}

// FitMixture returns a mixture with the mean, the covariance and about the shape
// of the block x under the weights w. They sum to 1, and are worth so many
// independent draws.
func FitMixture(x [][]float64, w []float64, worth float64) Mixture {
	const refinements, fewParts, unskewings = 3, 8, 2
	whole := Moments(x, w)
	var f frame
	f.factor(whole.Cov, len(x))
	if f.k == 0 {
		return Mixture{whole}
	}
	u := belief.NewBlock(f.k, len(w))
	f.standardise(u, whole.Mean, x)

	parts, rest, strays := firstParts(u, w, worth), slices.Clone(w), make([]float64, len(w))
	setAside(strays, rest, parts, u)
	if vec.Max(strays) > 0 { // they have misled the cuts
		parts = firstParts(u, rest, worth)
	}
	for range refinements {
		setAside(strays, rest, parts, u)
		parts = refit(parts, u, rest)
	}
	for round := 0; round < unskewings && len(parts) <= fewParts; round++ {
		more := unskew(parts, u, rest, worth)
		if len(more) == len(parts) {
			break
		}
		parts = more
		for range 4 * refinements {
			parts = refit(parts, u, rest)
		}
	}
	parts = append(parts, strayParts(u, strays, parts[0].Cov)...)

	var worker Worker
	m := make(Mixture, len(parts))
	for k, p := range parts {
		m[k] = Component{p.LogW, slices.Clone(whole.Mean), make([]float64, f.n*f.n)}
		addTransposed(m[k].Mean, f.root, p.Mean)
		worker.addWidened(m[k].Cov, f.root, f.k, f.n, p.Cov)
	}
	return m
}

// strayParts gives a part to each cluster of strays, and uses up their weights. A
// cluster is the farthest stray that has some weight, and all within half its
// distance from the mean. One with too few points to show its shape has the usual
// covariance added to its own.
func strayParts(u [][]float64, strays, usual []float64) (parts []chartPart) {
	const most = 4
	squares := func(i int, from []float64) (sum float64) {
		for d, row := range u {
			sum += (row[i] - from[d]) * (row[i] - from[d])
		}
		return sum
	}
	origin, leader := make([]float64, len(u)), make([]float64, len(u))
	for vec.Sum(strays) > math.Exp(lightest) {
		reach, faint := -1.0, vec.Max(strays)/1e4
		for i, w := range strays {
			if w > faint && squares(i, origin) > reach {
				reach = squares(i, origin)
				for d, row := range u {
					leader[d] = row[i]
				}
			}
		}
		cluster := make([]float64, len(strays))
		for i, w := range strays {
			if w > 0 && (len(parts) == most-1 || squares(i, leader) <= reach/4) {
				cluster[i], strays[i] = w, 0
			}
		}
		mass := vec.Sum(cluster)
		if !(mass > math.Exp(lightest)) {
			continue
		}
		c := Moments(u, cluster)
		if mass*mass < 16*float64(len(u))*vec.Dot(cluster, cluster) {
			vec.Add(c.Cov, c.Cov, usual)
		}
		parts = append(parts, chartPart{Component: c})
	}
	return parts
}

// firstParts cuts the points into groups, each of which is about Gaussian.
func firstParts(u [][]float64, w []float64, worth float64) []chartPart {
	const cutPoints = 4096
	// Copies of one point would pass for a cluster, so there are fewer than the weights are worth.
	picks := make([]int32, min(cutPoints, int(worth/2)+1))
	smc.Systematic(picks, w, 0.5)
	even := belief.NewBlock(len(u), len(picks))
	for d, row := range even {
		smc.Gather(row, u[d], picks)
	}
	var groups Mixture
	first, share := 0, slices.Repeat([]float64{1 / float64(len(picks))}, len(picks))
	for _, size := range smc.Partition(even) {
		groups = append(groups, Moments(smc.Window(nil, even, first, first+size), share[:size]))
		first += size
	}
	parameters := float64((len(u)+1)*(len(u)+2)) / 2
	return rejoin(groups, 1.5*parameters/float64(len(picks)))
}

// rejoin merges runs of groups, for the highest classification likelihood less a
// price for each part. The slices of a Gaussian fit its bulk, but not its tails.
func rejoin(groups Mixture, price float64) []chartPart {
	const entropyShare = 0.97 // parts overlap once refined, so a cut costs a little less than its entropy
	type solution struct {
		score float64
		parts []chartPart
	}
	best := make([]solution, len(groups)+1) // for the groups before each
	for end := 1; end <= len(groups); end++ {
		run := groups[end-1]
		for start := end - 1; start >= 0; start-- {
			if start < end-1 {
				run = Mixture{run, groups[start]}.Merged()
			}
			p := newChartPart(run)
			score := best[start].score + math.Exp(p.LogW)*(entropyShare*p.LogW-p.frame.logDet) - price
			if best[end].parts == nil || score > best[end].score {
				best[end] = solution{score, append(slices.Clip(best[start].parts), p)}
			}
		}
	}
	return best[len(groups)].parts
}

// unskew returns the parts, with two in the place of each whose points are clearly skewed.
func unskew(parts []chartPart, u [][]float64, w []float64, worth float64) (more []chartPart) {
	const slight, errors = 0.15, 4
	shares, work := belief.NewBlock(len(parts), len(w)), belief.NewBlock(len(u)+2, len(w))
	squares, term := work[len(u)], work[len(u)+1]
	responsibilities(shares, term, parts, u)
	for k, p := range parts {
		z, mass := work[:p.frame.k], math.Exp(p.LogW)
		p.frame.standardise(z, p.Mean, u)
		vec.Fill(squares, -float64(len(z)+2))
		for _, row := range z {
			vec.Mul(term, row, row)
			vec.Add(squares, squares, term)
		}
		vec.Mul(squares, squares, shares[k])
		vec.Mul(squares, squares, w)
		skew := make([]float64, len(z)) // E[|z|²·z], whose coordinates have the variance 2(k + 2)/n
		for d, row := range z {
			skew[d] = vec.Dot(squares, row) / mass
		}
		size, noise := math.Sqrt(dot(skew, skew)), math.Sqrt(2*float64(len(z)+2)/(mass*worth))
		if size < max(slight, (errors+math.Sqrt(float64(len(z)-1))/2)*noise) {
			more = append(more, p)
			continue
		}
		axis := make([]float64, len(u))
		vec.Affine(skew, 1/size, skew, 0)
		addTransposed(axis, p.frame.root, skew)
		more = append(more, along(p.Component, axis, 0.7, -0.35, 0.55), along(p.Component, axis, 0.3, 0.82, 1.1))
	}
	return more
}

// along returns a share of c, with the given mean and variance along an axis that is one deviation long.
func along(c Component, axis []float64, share, mean, variance float64) chartPart {
	piece := Component{c.LogW + math.Log(share), slices.Clone(c.Mean), slices.Clone(c.Cov)}
	addScaled(piece.Mean, mean, axis)
	for i, a := range axis {
		addScaled(piece.Cov[i*len(axis):][:len(axis)], (variance-1)*a, axis)
	}
	return newChartPart(piece)
}
