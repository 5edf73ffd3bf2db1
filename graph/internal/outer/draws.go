package outer

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/vec"
)

// Draws are a sample of a target that has passed its method's diagnostics.
type Draws struct {
	Points  [][]float64
	Weights []float64   // they sum to 1; nil if they are equal
	Values  [][]float64 // the target's Report of the points
	Errors  []Error     // by value

	LogZ, LogZSE float64
	HasEvidence  bool

	Modes       int
	Stages      []float64 // the ESS of each reweighting, or of the chains after each stretch
	ESS         float64   // of the weights, or the least of the chains' values
	ParetoK     float64   // of the weights; −∞ for chains
	Chains      int       // 0 for weighted draws
	RHat        float64   // the greatest of the values
	Divergences int
}

// An Error says how well draws give the moments of one value.
type Error struct {
	Mean, SD     float64
	MeanSE, SDSE float64
	ESS          float64 // for the mean
	RHat         float64 // 0 for weighted draws
	// bulkESS is the ESS but for the far tails, if those are heavy, and otherwise the ESS.
	bulkESS float64
}

// errorOf takes the draws of a value, and the standard error of the mean of a centred function of them.
func errorOf(x, w []float64, standardError func(centred []float64) float64) Error {
	mean := func(x []float64) float64 {
		if w == nil {
			return vec.Sum(x) / float64(len(x))
		}
		return vec.Dot(x, w)
	}
	origin, centred := x[0], make([]float64, len(x))
	if w != nil {
		origin = x[slices.Index(w, vec.Max(w))] // a light draw may be so far off that the rest would round away
	}
	vec.Affine(centred, 1, x, -origin) // so that a constant comes out exact
	shift := mean(centred)
	vec.Affine(centred, 1, centred, -shift)
	e := Error{Mean: origin + shift, MeanSE: standardError(centred), ESS: float64(len(x))}
	vec.Mul(centred, centred, centred)
	variance := mean(centred)
	if e.SD = math.Sqrt(variance); variance > 0 {
		vec.Affine(centred, 1/variance, centred, -1)
		e.SDSE, e.ESS = e.SD*standardError(centred)/2, variance/(e.MeanSE*e.MeanSE)
	}
	e.bulkESS = e.ESS
	return e
}

// momentsOf returns the mean and deviation of equally weighted draws. Its errors mean nothing.
func momentsOf(x []float64) Error {
	return errorOf(x, nil, func([]float64) float64 { return 1 })
}

// weightedErrors returns the errors of independent, weighted draws.
func weightedErrors(values [][]float64, w []float64) []Error {
	errors := make([]Error, len(values))
	par.For(len(values), func(_, i int) {
		terms := make([]float64, len(w))
		errors[i] = errorOf(values[i], w, func(centred []float64) float64 {
			vec.Mul(terms, centred, w)
			return math.Sqrt(vec.Dot(terms, terms))
		})
	})
	return errors
}

// shortfall returns how many times as many draws it would take to bring the bulk
// of every value within the precision, and its moments. A deviation is held to 0.8
// of it, which for a skewed value brings the 5% and 95% points within three times it.
func shortfall(errors []Error, precision float64) (bulk, moments float64) {
	for _, e := range errors {
		if e.SD > 0 && e.SD < math.Inf(1) {
			bulk = max(bulk, 1/(e.bulkESS*precision*precision))
			moments = max(moments, math.Pow(max(e.MeanSE, e.SDSE/0.8)/e.SD/precision, 2))
		}
	}
	return bulk, moments
}

// The diagnostics of chains follow Vehtari, Gelman, Simpson, Carpenter and
// Bürkner, Rank-normalization, folding, and localization (2021). The draws of a
// value lie chain after chain, and each half of a chain counts as one.

// variances returns the mean variance within the pieces of x, and that of all
// together. It centres each piece.
func variances(x []float64, pieces int) (within, total float64) {
	n := len(x) / pieces
	var sum, squares float64
	for piece := range slices.Chunk(x, n) {
		mean := vec.Sum(piece) / float64(n)
		vec.Affine(piece, 1, piece, -mean)
		within += vec.Dot(piece, piece) / float64((n-1)*pieces)
		sum, squares = sum+mean, squares+mean*mean
	}
	between := (squares - sum*sum/float64(pieces)) / float64(pieces-1)
	return within, within*float64(n-1)/float64(n) + between
}

// chainError returns the standard error of the mean of x, by Geyer's initial monotone sequence.
func chainError(x []float64, chains int) float64 {
	x, pieces := slices.Clone(x), 2*chains
	within, total := variances(x, pieces)
	if !(total > 0) {
		return 0
	}
	n := len(x) / pieces
	correlation := func(lag int) float64 {
		sum := 0.0
		for piece := range slices.Chunk(x, n) {
			sum += vec.Dot(piece[lag:], piece[:n-lag])
		}
		return 1 - (within-sum/float64(len(x)))/total
	}
	time, last := -1.0, math.Inf(1)
	for lag := 0; lag+1 < n; lag += 2 {
		last = min(last, correlation(lag)+correlation(lag+1))
		if last <= 0 {
			break
		}
		time += 2 * last
	}
	return math.Sqrt(total * max(time, 1/math.Log10(float64(len(x)))) / float64(len(x)))
}

func chainErrors(values [][]float64, chains int) []Error {
	errors := make([]Error, len(values))
	par.For(len(values), func(_, i int) {
		standardError := func(centred []float64) float64 { return chainError(centred, chains) }
		e := &errors[i]
		*e = errorOf(values[i], nil, standardError)
		if clipped := clipTails(values[i], e); clipped != nil {
			e.bulkESS = max(e.ESS, errorOf(clipped, nil, standardError).ESS)
		}
	})
	return errors
}

// clipTails returns x clipped to its 5% and 95% points if its tails are so heavy
// that they hold most of its variance, and otherwise nil.
func clipTails(x []float64, e *Error) []float64 {
	const far, mostOfVariance = 6, 0.25 // deviations; and the least share of the variance in the bulk of light tails
	if low, high := vec.MinMax(x); max(high-e.Mean, e.Mean-low) < far*e.SD {
		return nil
	}
	clipped := slices.Clone(x)
	low, high := quantileOf(clipped, 0.05), quantileOf(clipped, 0.95)
	for i, v := range x {
		clipped[i] = max(low, min(v, high))
	}
	if momentsOf(clipped).SD > math.Sqrt(mostOfVariance)*e.SD {
		return nil
	}
	return clipped
}

// addRHats fills in the rank-normalised split R̂ of each value, the greater of its own and of its distance from the median.
func addRHats(errors []Error, values [][]float64, chains int) (worst float64) {
	if len(values) == 0 {
		return 1
	}
	n := len(values[0])
	scores := make([]float64, n)
	for i := range scores {
		scores[i] = distuv.UnitNormal.Quantile((float64(i) + 0.625) / (float64(n) + 0.25))
	}
	par.For(len(values), func(_, v int) {
		keys, spare, z := make([]uint64, n), make([]uint64, n), make([]float64, n)
		rHat := func(value func(x float64) float64) (rHat, median float64) {
			for i, x := range values[v] {
				keys[i] = uint64(sortable(value(x)))<<32 | uint64(i)
			}
			sortByHighHalf(keys, spare)
			for lo, hi := 0, 0; lo < n; lo = hi {
				for hi < n && keys[hi]>>32 == keys[lo]>>32 {
					hi++
				}
				for _, key := range keys[lo:hi] {
					z[uint32(key)] = scores[(lo+hi-1)/2]
				}
			}
			within, total := variances(z, 2*chains)
			if !(total > 1e-20) {
				within, total = 1, 1
			}
			return math.Sqrt(total / within), values[v][uint32(keys[n/2])]
		}
		bulk, median := rHat(func(x float64) float64 { return x - values[v][0] })
		tail, _ := rHat(func(x float64) float64 { return math.Abs(x - median) })
		errors[v].RHat = max(bulk, tail)
	})
	return slices.MaxFunc(errors, func(a, b Error) int { return cmp.Compare(a.RHat, b.RHat) }).RHat
}

// sortByHighHalf is a radix sort on the upper 32 bits.
func sortByHighHalf(keys, spare []uint64) {
	for shift := 32; shift < 64; shift += 8 {
		var start [257]int
		for _, key := range keys {
			start[1+int(uint8(key>>shift))]++
		}
		for digit := range 256 {
			start[digit+1] += start[digit]
		}
		for _, key := range keys {
			spare[start[uint8(key>>shift)]] = key
			start[uint8(key>>shift)]++
		}
		keys, spare = spare, keys
	}
}

// sortable returns bits that ascend as x does, to the precision of a float32.
func sortable(x float64) uint32 {
	bits := math.Float32bits(float32(x))
	if bits>>31 == 1 {
		return ^bits
	}
	return bits | 1<<31
}

func leastESS(errors []Error, n int) float64 {
	least := float64(n)
	for _, e := range errors {
		least = min(least, e.ESS)
	}
	return least
}
