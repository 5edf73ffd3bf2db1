package site

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
)

// A Component is a weighted Gaussian. Its covariance is row-major, and may be
// singular. Its slices are never changed, so mixtures may share them.
type Component struct {
	LogW      float64
	Mean, Cov []float64
}

// A Mixture is a Gaussian sum (Alspach and Sorenson, 1972).
type Mixture []Component

const (
	// lightest is the log-weight below which a component is dropped.
	lightest = -56
	// mergeable is the cost below which two components are one.
	mergeable = 0.03
)

// LogMass returns the log of the sum of the weights.
func (m Mixture) LogMass() float64 {
	top, sum := math.Inf(-1), 0.0
	for _, c := range m {
		top = max(top, c.LogW)
	}
	if math.IsInf(top, 0) {
		return top
	}
	for _, c := range m {
		sum += math.Exp(c.LogW - top)
	}
	return top + math.Log(sum)
}

// Scale multiplies every weight by exp(log).
func (m Mixture) Scale(log float64) {
	for k := range m {
		m[k].LogW += log
	}
}

// Merged returns the one component that has the mixture's mass, mean and covariance.
func (m Mixture) Merged() Component {
	if len(m) == 1 {
		return m[0]
	}
	n := len(m[0].Mean)
	whole := Component{m.LogMass(), slices.Clone(m[0].Mean), make([]float64, n*n)}
	for _, c := range m[1:] {
		share := math.Exp(c.LogW - whole.LogW)
		for i, x := range c.Mean {
			whole.Mean[i] += share * (x - m[0].Mean[i])
		}
	}
	for _, c := range m {
		share := math.Exp(c.LogW - whole.LogW)
		for i, x := range c.Mean {
			for j, y := range c.Mean {
				whole.Cov[i*n+j] += share * (c.Cov[i*n+j] + (x-whole.Mean[i])*(y-whole.Mean[j]))
			}
		}
	}
	return whole
}

// A candidate is a component that may be merged.
type candidate struct {
	Component
	weight, logDet float64
	rank           int
	precision      []float64
}

func (w *Worker) candidate(c Component) candidate {
	w.other.factor(c.Cov, len(c.Mean))
	return candidate{c, math.Exp(c.LogW), w.other.logDet, w.other.k, w.other.inverse(nil)}
}

// Reduce merges components of m, whose weights are shares of 1, while that costs
// little or there are more than most. It keeps the mean and the covariance, and
// puts the heaviest first.
func (w *Worker) Reduce(m Mixture, most int) Mixture {
	list := make([]candidate, 0, len(m))
	for _, c := range m {
		if c.LogW > lightest {
			list = append(list, w.candidate(c))
		}
	}
	costs := belief.NewBlock(len(list), len(list))
	for i := range list {
		for j := range i {
			costs[i][j] = mergeCost(&list[i], &list[j])
		}
	}
	alive := make([]int, len(list))
	for i := range alive {
		alive[i] = i
	}
	for len(alive) > 1 {
		a, b := cheapest(costs, alive)
		i, j := alive[a], alive[b]
		if len(alive) <= most && costs[i][j] > mergeable {
			break
		}
		list[j] = w.candidate(Mixture{list[i].Component, list[j].Component}.Merged())
		alive = slices.Delete(alive, a, a+1)
		for _, k := range alive {
			if k != j {
				costs[max(j, k)][min(j, k)] = mergeCost(&list[j], &list[k])
			}
		}
	}
	reduced := make(Mixture, len(alive))
	for k, i := range alive {
		reduced[k] = list[i].Component
	}
	slices.SortStableFunc(reduced, func(a, b Component) int { return cmp.Compare(b.LogW, a.LogW) })
	return reduced
}

// cheapest returns the places a > b, in alive, of the pair with the least cost.
func cheapest(costs [][]float64, alive []int) (a, b int) {
	a, least := 1, math.Inf(1)
	for p, i := range alive {
		for q, j := range alive[:p] {
			if costs[i][j] < least {
				a, b, least = p, q, costs[i][j]
			}
		}
	}
	return a, b
}

// mergeCost is the divergence that a merge causes, over the root of the lighter
// weight, plus the cost of losing a tail. The divergence is the bound of Runnalls
// (2007), in the form that it takes when only the means differ.
func mergeCost(heavy, light *candidate) float64 {
	if heavy.weight < light.weight {
		heavy, light = light, heavy
	}
	if heavy.rank != light.rank {
		return math.Inf(1)
	}
	n := len(heavy.Mean)
	wider := dot(heavy.precision, light.Cov) - float64(light.rank)
	distance := 0.0
	for i, x := range light.Mean {
		pull := 0.0
		for j, p := range heavy.precision[i*n:][:n] {
			pull += p * (light.Mean[j] - heavy.Mean[j])
		}
		distance += pull * (x - heavy.Mean[i])
	}
	divergence := max(0, heavy.logDet-light.logDet+(wider+distance)/2) // from light to heavy
	total := heavy.weight + light.weight
	bound := total / 2 * math.Log1p(2*heavy.weight*light.weight/(total*total)*divergence)
	above := light.LogW - heavy.LogW + divergence + 1.5*max(wider, 0) // at two of light's deviations
	return bound/math.Sqrt(light.weight) + tailCost(light.LogW, above)
}

// tailCost is the cost of losing a component that lies so many nats above the one
// that would take it in. However light it is, the belief will rest on it if the next
// readings fall there. So the cost falls only slowly with its weight.
func tailCost(logW, above float64) float64 {
	const price, power = 0.2, 1.0 / 12
	if above <= 0 {
		return 0
	}
	return price * math.Exp(power*logW) * math.Log1p(above)
}

// LooksGaussian reports whether, in every coordinate, the Gaussian with m's moments
// has m's median and its 5% and 95% points, to about a tenth of a deviation.
func (m Mixture) LooksGaussian() bool {
	whole := m.Merged()
	n := len(whole.Mean)
	cdf := func(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }
	for d, mean := range whole.Mean {
		sd := math.Sqrt(whole.Cov[d*(n+1)])
		for _, z := range []float64{-1.645, 0, 1.645} {
			below := 0.0
			for _, c := range m {
				below += math.Exp(c.LogW-whole.LogW) * cdf((mean+z*sd-c.Mean[d])/math.Sqrt(c.Cov[d*(n+1)]))
			}
			if below < cdf(z-0.08) || below > cdf(z+0.08) {
				return false
			}
		}
	}
	return true
}

// Points returns evenly spread, weighted points that have m's mean and covariance.
func (m Mixture) Points() (x [][]float64, logW []float64) {
	const plenty, fewest = 4096, 64
	x = make([][]float64, len(m[0].Mean))
	var f frame
	for _, c := range m {
		f.factor(c.Cov, len(x))
		count := fewest
		for float64(count) < max(plenty*math.Exp(c.LogW), float64(8*f.k)) {
			count *= 2
		}
		own := belief.NewBlock(len(x), count)
		f.place(own, c.Mean, ruleOf(max(f.k, 1), [productDim + 1]int{}, count).z)
		for d, column := range own {
			x[d] = append(x[d], column...)
		}
		logW = append(logW, slices.Repeat([]float64{c.LogW - math.Log(float64(count))}, count)...)
	}
	return x, logW
}
