// Package factortest checks that a factor keeps the contract of package factor.
//
// A factor may state its mathematics in several ways: a log-density, a form, a
// table, draws, a gradient. Methods of inference use whichever suits them, so a
// factor whose ways disagree gives answers that depend on the method. [Check]
// finds that out.
package factortest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/vec"
)

// Check returns each way in which f breaks the contract at the given points.
// A point holds the coordinates of every port, end to end. The check is seeded;
// run it under the race detector to test for safe concurrent use as well.
// A gradient is compared with differences, so avoid points at a corner of f.
func Check(f factor.Factor, points ...[]float64) error {
	if err := factor.Check(f); err != nil {
		return err
	}
	width := 0
	for _, p := range f.Ports() {
		width += p.Dim
	}
	if len(points) == 0 || slices.ContainsFunc(points, func(x []float64) bool { return len(x) != width }) {
		return fmt.Errorf("the check needs points, each of %d coordinates", width)
	}
	density, ok := factor.DensityOf(f)
	if !ok {
		return nil // draws alone have nothing to disagree with
	}
	errs := []error{checkBlocks(density, points)}
	if f, ok := f.(factor.Differentiable); ok {
		errs = append(errs, checkGradient(f, points))
	}
	for _, x := range points {
		if err := errors.Join(checkViews(f, density, x), checkDraws(f, density, x)); err != nil {
			errs = append(errs, fmt.Errorf("at %v: %w", x, err))
		}
	}
	return errors.Join(errs...)
}

// repeat returns a block that cycles through the points.
func repeat(n int, points ...[]float64) [][]float64 {
	block := belief.NewBlock(len(points[0]), n)
	for d := range block {
		for i := range n {
			block[d][i] = points[i%len(points)][d]
		}
	}
	return block
}

func logDensity(f factor.Density, x []float64) float64 {
	var out [1]float64
	f.LogDensity(out[:], repeat(1, x))
	return out[0]
}

func agree(a, b float64) bool { return a == b || math.Abs(a-b) <= 1e-9*(1+math.Abs(b)) }

// checkBlocks scores blocks of awkward lengths, all at once, against single points.
func checkBlocks(f factor.Density, points [][]float64) error {
	lengths := []int{3, 17, 2051}
	errs := make([]error, len(lengths))
	var wg sync.WaitGroup
	for k, n := range lengths {
		wg.Go(func() {
			x, got := repeat(n, points...), slices.Repeat([]float64{math.NaN()}, n)
			f.LogDensity(got, x)
			if !slices.EqualFunc(x, repeat(n, points...), slices.Equal) {
				errs[k] = errors.New("LogDensity changed its input")
			}
			for i := range got {
				if point := points[i%len(points)]; errs[k] == nil && !agree(got[i], logDensity(f, point)) {
					errs[k] = fmt.Errorf("LogDensity at %v is %v in a block of %d, but %v alone", point, got[i], n, logDensity(f, point))
				}
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// formOnly and tableOnly hide a factor's own log-density.
type (
	formOnly  struct{ factor.Linear }
	tableOnly struct{ factor.Tabular }
)

// checkViews compares the log-density at x with each other statement of it.
func checkViews(f factor.Factor, density factor.Density, x []float64) error {
	want := logDensity(density, x)
	var errs []error
	compare := func(view string, got float64) {
		if !agree(got, want) {
			errs = append(errs, fmt.Errorf("%s gives %v, but LogDensity gives %v", view, got, want))
		}
	}
	derived := func(view string, f factor.Factor) {
		if d, ok := factor.DensityOf(f); ok {
			compare(view, logDensity(d, x))
		}
	}
	if f, ok := f.(factor.Linear); ok {
		derived("Form", formOnly{f})
	}
	if f, ok := f.(factor.Tabular); ok {
		derived("Table", tableOnly{f})
	}
	if f, ok := f.(factor.Separable); ok {
		sum, err := checkTerms(f.Terms(), x)
		compare("Terms", sum)
		errs = append(errs, err)
	}
	if f, ok := f.(factor.Source); ok {
		compare("Belief", f.Belief().LogProb(x))
	}
	if f, ok := f.(factor.Parametric); ok && len(f.Params()) > 0 {
		bound, err := f.Bind(nil)
		errs = append(errs, err)
		derived("Bind, at the starting values,", bound)
	}
	if f, ok := f.(factor.Conjugate); ok {
		rest := x
		for port, p := range f.Ports() {
			if b := f.Slice(port, x); b != nil {
				compare("Slice", b.LogProb(rest[:p.Dim]))
			}
			rest = rest[p.Dim:]
		}
	}
	if f, ok := f.(factor.Bounded); ok {
		low, high := f.Bounds()
		for d := range low {
			if x[d] < low[d] || x[d] > high[d] {
				compare("Bounds", math.Inf(-1))
			}
		}
	}
	return errors.Join(errs...)
}

// checkDraws compares a conditional's draws, given the other ports at x, with its density.
func checkDraws(f factor.Factor, density factor.Density, x []float64) error {
	const n = 20_000
	c, ok := f.(factor.Conditional)
	if !ok {
		return nil
	}
	dim, rng := f.Ports()[0].Dim, vec.NewRand(1, 0)
	g, generative := f.(factor.Generative)
	if generative && g.NoiseDim() < dim {
		return nil // the density is on a subspace
	}
	block := repeat(n, x)
	c.Draw(block[:dim], block[dim:], rng)
	if err := checkMass("Draw", density, block, rng); err != nil || !generative {
		return err
	}
	noise := belief.NewBlock(g.NoiseDim(), n)
	for _, z := range noise {
		rng.Normal(z)
	}
	g.Push(block[:dim], block[dim:], noise)
	return checkMass("Push", density, block, rng)
}

// checkMass compares the share of draws in two boxes with the density's integral
// over each.
func checkMass(method string, f factor.Density, block [][]float64, rng *vec.Rand) error {
	port, n := f.Ports()[0], len(block[0])
	whole := port.Integer || port.States > 0
	draws := belief.NewBlock(port.Dim, n)
	for d := range draws {
		copy(draws[d], block[d])
	}
	for _, levels := range [][2]float64{{0.05, 0.6}, {0.4, 0.95}} {
		inside, volume := slices.Repeat([]float64{1}, n), 1.0
		for d, column := range draws {
			sorted := slices.Sorted(slices.Values(column))
			low, high := sorted[int(levels[0]*float64(n))], sorted[int(levels[1]*float64(n))]
			for i, y := range column {
				if !(low <= y && y <= high) {
					inside[i] = 0
				}
			}
			if whole {
				high++
			}
			volume *= high - low
			rng.Uniform(block[d])
			vec.Affine(block[d], high-low, block[d], low)
			for i := 0; whole && i < n; i++ {
				block[d][i] = math.Floor(block[d][i])
			}
		}
		values := make([]float64, n)
		f.LogDensity(values, block)
		vec.Exp(values, values)
		share, mass := vec.Sum(inside)/float64(n), volume*vec.Sum(values)/float64(n)
		variance := share*(1-share) + volume*volume*vec.Dot(values, values)/float64(n) - mass*mass
		if !(math.Abs(share-mass) <= 5*math.Sqrt(max(variance, 0)/float64(n))+5.0/float64(n)) {
			return fmt.Errorf("%s puts %.3g of its draws in a box where LogDensity has mass %.3g", method, share, mass)
		}
	}
	return nil
}
