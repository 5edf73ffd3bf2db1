package nest

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/graph/internal/outer"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/points"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
	"github.com/loupe/loupe/vec"
)

// A solution is draws of the outer coordinates, and the inner variables' mixtures over them.
type solution struct {
	*target
	draws   *outer.Draws
	method  problem.Method
	weights []float64
	mixture *mixture
	heavy   []int32 // the sampled variables whose variance a few draws make up
	// complete returns a draw of every element at each outer draw, or nil if those are too many to keep.
	complete func() [][]float64
}

// Random streams, apart from those of the outer methods.
const (
	streamOrder = 1<<60 + iota
	streamComplete
	streamBelief
)

func newSolution(ctx context.Context, t *target, draws *outer.Draws, method problem.Method, precision float64) (*solution, error) {
	const mostNumbers = 1 << 24
	s := &solution{target: t, draws: draws, method: method, weights: weightsOf(draws)}
	s.complete = sync.OnceValue(func() [][]float64 {
		if len(t.values)*len(draws.Points) > mostNumbers {
			return nil
		}
		return s.drawAt(t.values, draws.Points, vec.NewRand(t.in.Seed, streamComplete))
	})
	if t.in.EvidenceOnly {
		return s, nil
	}
	rng := vec.NewRand(t.in.Seed, streamOrder)
	order := rand.New(rng).Perm(len(s.weights))
	var err error
	if s.mixture, err = t.mix(ctx, pick(draws.Points, order), pick(s.weights, order), precision, rng.Uint64()); err != nil {
		return nil, err
	}
	for i, v := range t.Vars {
		for d := range t.joint.Dim(v) {
			e := s.error(i, d)
			if !special.Finite(e.Mean + e.SD) {
				return nil, t.VarError(v, fault.ErrDegenerate, "its moments are not finite")
			}
			// More effective draws than there are draws means that some of no weight hold the variance.
			if (e.SDSE > e.SD/4 || e.ESS > 1000*float64(len(s.weights))) && !slices.Contains(s.heavy, v) {
				s.heavy = append(s.heavy, v)
			}
		}
	}
	return s, nil
}

func weightsOf(draws *outer.Draws) []float64 {
	if draws.Weights != nil {
		return draws.Weights
	}
	return slices.Repeat([]float64{1 / float64(len(draws.Points))}, len(draws.Points))
}

// resample returns n indices drawn by weight, in random order. They are systematic, so as few as possible repeat.
func resample(weights []float64, n int, rng *vec.Rand) []int {
	indices, level := make([]int, n), rng.Float64()
	for i, at, below := 0, 0, weights[0]; i < n; i++ {
		for below*float64(n) < level+float64(i) && at < len(weights)-1 {
			at++
			below += weights[at]
		}
		indices[i] = at
	}
	rand.New(rng).Shuffle(n, func(i, j int) { indices[i], indices[j] = indices[j], indices[i] })
	return indices
}

func pick[T any](from []T, indices []int) []T {
	picked := make([]T, len(indices))
	for i, at := range indices {
		picked[i] = from[at]
	}
	return picked
}

// drawAt draws formulas of the model's leaves, once at each point.
func (t *target) drawAt(values []node, points [][]float64, rng *vec.Rand) [][]float64 {
	p := locked(t.joint, func() *tape.Program { return t.g.Compile(t.drawn().All(values), t.noisyInputs(), t.params) })()
	return t.evaluate(p, points, rng)
}

func (s *solution) Summary() problem.Summary {
	d := s.draws
	return problem.Summary{
		Method: s.method, Nesting: s.describe(), LogZ: d.LogZ, LogZSE: d.LogZSE, NoEvidence: !d.HasEvidence, Converged: true,
		Iterations: len(d.Stages), Trace: d.Stages, Particles: len(d.Points), ESS: d.ESS, ParetoK: d.ParetoK,
		Chains: d.Chains, RHat: d.RHat, Divergences: d.Divergences, Modes: d.Modes, Heavy: s.heavy,
	}
}

// error returns the moments of element or state d of the variable at position i, with their errors.
func (s *solution) error(i, d int) outer.Error {
	if !s.isInner[i] {
		return s.draws.Errors[elements(s.joint, s.value, i)[d]]
	}
	x := s.mixture
	mean, _ := s.element(x, i, d)
	e := outer.Error{Mean: x.mean[mean], SD: math.Sqrt(s.totalVariance(x, i, d)), RHat: s.draws.RHat, ESS: s.draws.ESS}
	if between := x.variance[mean]; between > 0 {
		e.MeanSE = math.Sqrt(between/s.draws.ESS + between*math.Abs(1/float64(x.n)-1/float64(len(s.weights))))
		e.ESS = max(e.ESS, min(e.SD*e.SD/(e.MeanSE*e.MeanSE), float64(len(s.weights))))
	}
	return e
}

// Accuracy implements problem.Assessor.
func (s *solution) Accuracy(v int32, d int) problem.Accuracy {
	e := s.error(s.position(v), d)
	if slices.Contains(s.heavy, v) {
		e.ESS = min(e.ESS, s.draws.ESS)
	}
	return problem.Accuracy{SE: e.MeanSE, ESS: e.ESS, RHat: e.RHat}
}

// sampled returns the draws of a sampled variable.
func (s *solution) sampled(i int) [][]float64 {
	first := elements(s.joint, s.value, i)[0]
	return s.draws.Values[first:][:s.joint.Dim(s.Vars[i])]
}

func (s *solution) Marginal(dst []float64, v int32) {
	i, dim, x := s.position(v), s.joint.Dim(v), s.mixture
	if s.States[v] > 0 {
		copy(dst, x.mean[x.first[i]:x.first[i+1]])
		vec.Affine(dst, 1/vec.Sum(dst), dst, 0)
		return
	}
	cov := dst[dim:]
	switch {
	case dim == 1:
		cov[0] = 1
	case !s.isInner[i]:
		_, between := points.Moments(s.sampled(i), s.weights)
		copy(cov, between)
	default:
		_, between := points.Moments(x.kept[x.first[i]:][:dim], x.weights)
		copy(cov, between)
		if within := x.mean[int(x.first[i])+dim : x.first[i+1]]; len(within) > 0 {
			vec.Add(cov, cov, within)
		}
	}
	// The correlations may rest on fewer draws than the deviations do.
	scale := dst[:dim]
	for d := range scale {
		if scale[d] = 0; cov[d*dim+d] > 0 {
			scale[d] = s.error(i, d).SD / math.Sqrt(cov[d*dim+d])
		}
	}
	for k := range cov {
		cov[k] *= scale[k/dim] * scale[k%dim]
	}
	for d := range dim {
		dst[d] = s.error(i, d).Mean
	}
}

// Quantile implements problem.Quantiler.
func (s *solution) Quantile(v int32, d int, p float64) float64 {
	const components = 1024
	i, x := s.position(v), s.mixture
	if !s.isInner[i] {
		return sampleQuantile(s.sampled(i)[d], s.weights, p)
	}
	mean, variance := s.element(x, i, d)
	if variance == none {
		return sampleQuantile(x.kept[mean], x.weights, p)
	}
	n, e := min(len(x.kept[mean]), components), s.error(i, d)
	return mixtureQuantile(x.kept[mean][:n], x.kept[variance][:n], x.weights[:n], p, e.Mean, e.SD)
}

func (s *solution) Belief(v int32) belief.Belief {
	i := s.position(v)
	if s.States[v] > 0 {
		probs := make([]float64, s.States[v])
		s.Marginal(probs, v)
		b, _ := belief.NewCategorical(probs, s.StateNames(v)) // they are finite, and sum to 1
		return b
	}
	if s.isInner[i] && s.joint.Dim(v) == 1 {
		return s.mixtureBelief(i)
	}
	b, _ := s.Joint([]int32{v})
	return b
}

// mixtureBelief returns a sample of an inner scalar from its kept components. That of a Gaussian one has its moments exactly.
func (s *solution) mixtureBelief(i int) belief.Belief {
	const n = 4096
	x := s.mixture
	mean, variance := s.element(x, i, 0)
	if variance == none {
		return s.sample([][]float64{x.kept[mean]}, x.weights, s.Vars[i:i+1])
	}
	draws, w, rng := make([]float64, n), slices.Repeat([]float64{1.0 / n}, n), vec.NewRand(s.in.Seed+uint64(i), streamBelief)
	rng.Normal(draws)
	for k, at := range resample(x.weights, n, rng) {
		draws[k] = x.kept[mean][at] + draws[k]*math.Sqrt(x.kept[variance][at])
	}
	points.Centre(draws, draws, w)
	e := s.error(i, 0)
	vec.Affine(draws, e.SD/max(math.Sqrt(vec.Dot(draws, draws)/n), math.SmallestNonzeroFloat64), draws, e.Mean)
	return s.sample([][]float64{draws}, w, s.Vars[i:i+1])
}

// sample makes a belief of draws of vars, which are finite.
func (s *solution) sample(x [][]float64, weights []float64, vars []int32) belief.Belief {
	logW := make([]float64, len(weights))
	vec.Log(logW, weights)
	origin := belief.Origin{Diagnostics: divergence.Diagnostics{N: len(s.weights), ESS: s.draws.ESS, ParetoK: s.draws.ParetoK, Reliable: true}}
	for _, v := range vars {
		for d := range s.joint.Dim(v) {
			e := s.error(s.position(v), d)
			origin.MeanSE = append(origin.MeanSE, max(e.MeanSE, e.SD/math.Sqrt(float64(len(x[0])))))
		}
	}
	if len(vars) == len(s.Vars) && len(s.equations)+len(s.simplexes)+len(s.probs) == 0 && s.sweeps == nil && s.draws.HasEvidence && s.method != problem.Laplace {
		origin.Target, origin.LogZ = s.jointDensity(vars), s.draws.LogZ
	}
	sample, err := belief.NewSample(x, logW)
	if err == nil {
		sample, err = sample.With(origin)
	}
	if err != nil {
		return problem.NoBelief{Reason: err}
	}
	return sample
}

// jointDensity returns the product of the part's factors, as a function of all its variables in the given order.
func (t *target) jointDensity(vars []int32) belief.Belief {
	var leaves []node
	for _, v := range vars {
		leaves = append(leaves, elements(t.joint, t.leaves, t.position(v))...)
	}
	program := locked(t.joint, func() *tape.Program { return t.g.Compile(t.terms, leaves, t.params) })
	return belief.NewBlockPotential(len(leaves), func(dst []float64, x [][]float64) {
		clear(dst)
		for _, term := range t.evaluate(program(), points.Transpose(x), nil) {
			for i, v := range term {
				// A factor need not be defined where another is zero.
				if dst[i] += v; math.IsInf(v, -1) || math.IsNaN(dst[i]) {
					dst[i] = math.Inf(-1)
				}
			}
		}
	})
}

// rows returns draws of vars at each outer draw, if they are at hand.
func (s *solution) rows(vars []int32) (x [][]float64, ok bool) {
	for _, v := range vars {
		switch i := s.position(v); {
		case !s.isInner[i]:
			x = append(x, s.sampled(i)...)
		case s.complete() == nil:
			return nil, false
		default:
			x = append(x, elements(s.joint, s.complete(), i)...)
		}
	}
	return x, true
}

func (s *solution) valuesOf(vars []int32) (values []node) {
	for _, v := range vars {
		values = append(values, elements(s.joint, s.values, s.position(v))...)
	}
	return values
}

func (s *solution) Joint(vars []int32) (belief.Belief, error) {
	if slices.ContainsFunc(vars, s.swept) {
		const n = 4096
		x := belief.NewBlock(len(s.valuesOf(vars)), n)
		if err := s.drawSwept(x, vars, vec.NewRand(s.in.Seed, streamComplete)); err != nil {
			return nil, err
		}
		return s.sample(x, slices.Repeat([]float64{1.0 / n}, n), vars), nil
	}
	x, ok := s.rows(vars)
	if !ok {
		x = s.drawAt(s.valuesOf(vars), s.draws.Points, vec.NewRand(s.in.Seed, streamComplete))
	}
	b := s.sample(x, s.weights, vars)
	return b, belief.Check(b)
}

func (s *solution) Draw(dst [][]float64, vars []int32, rng *vec.Rand) error {
	if slices.ContainsFunc(vars, s.swept) {
		return s.drawSwept(dst, vars, rng)
	}
	indices := resample(s.weights, len(dst[0]), rng)
	if x, ok := s.rows(vars); ok {
		for d, row := range x {
			for i, at := range indices {
				dst[d][i] = row[at]
			}
		}
		return nil
	}
	for d, row := range s.drawAt(s.valuesOf(vars), pick(s.draws.Points, indices), rng) {
		copy(dst[d], row)
	}
	return nil
}
