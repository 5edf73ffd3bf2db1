package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/vec"
)

// A Result is the posterior from one run. It is safe for concurrent use.
type Result struct {
	request    request
	layout     *layout
	inputs     problem.Inputs
	solutions  []problem.Solution // by part
	methods    []Method           // by part: the one that gave its solution
	few        [2]problem.Solution
	fewMethods [2]Method
	predicted  [][]float64 // marginals, in the order of layout.Predicted
	heavy      []int32     // the predicted variables whose moments a few draws make up

	logZ                  float64
	hasEvidence, complete bool
}

// LogEvidence returns the log of the graph's integral: log p(readings). See
// [Diagnostics] for its error and its kind. It is 0 when it is unavailable.
func (r *Result) LogEvidence() float64 {
	if !r.hasEvidence {
		return 0
	}
	return r.logZ
}

// check returns an error unless the result has a belief about v.
func (r *Result) check(v Var) error {
	if !r.request.plan.has(v) {
		return v.foreign()
	}
	if r.inputs.EvidenceOnly {
		return fmt.Errorf("variable %q: the run was asked for the evidence only", r.layout.flat.VarName(v.id))
	}
	return nil
}

func (r *Result) ids(vars []Var) ([]int32, error) {
	if len(vars) == 0 {
		return nil, errors.New("no variables were given")
	}
	ids := make([]int32, len(vars))
	for i, v := range vars {
		if err := r.check(v); err != nil {
			return nil, err
		}
		ids[i] = v.id
	}
	return ids, nil
}

// Inferred reports whether v was inferred: it is of this graph, was not
// observed, and is not the missing data of a paired ratio.
func (r *Result) Inferred(v Var) bool {
	return r.check(v) == nil && (r.layout.Owner[v.id] >= 0 || r.layout.Owner[v.id] == problem.IsPredicted)
}

func (r *Result) reading(v int32) []float64 {
	return r.inputs.Values[r.layout.flat.Offset[v]:r.layout.flat.Offset[v+1]]
}

// Belief returns the posterior of v: a Gaussian, a Categorical, a Sample, a
// conjugate belief, or a Dirac if v was observed. If there is none, as for a
// variable of another graph, it returns a belief that fails [belief.Check] with
// the reason, as does every summary asked of it.
func (r *Result) Belief(v Var) belief.Belief {
	if err := r.check(v); err != nil {
		return problem.NoBelief{Reason: err}
	}
	switch owner := r.layout.Owner[v.id]; owner {
	case problem.IsObserved:
		return belief.Point(r.reading(v.id)...)
	case problem.IsPredicted, problem.IsIgnored:
		b, err := r.prediction(v)
		if err != nil {
			return problem.NoBelief{Reason: err}
		}
		return b
	default:
		return r.solutions[owner].Belief(v.id)
	}
}

func (r *Result) prediction(v Var) (belief.Belief, error) {
	if flat := &r.layout.flat; flat.States[v.id] > 0 && r.Inferred(v) {
		return belief.NewCategorical(r.predicted[r.layout.Step[v.id]], flat.StateNames(v.id))
	}
	return r.Draw(r.numDraws(), vec.NewRand(r.inputs.Seed, streamBelief), v)
}

// Marginal appends the numbers that summarise v to dst: its mean and then its
// covariance by rows, or for a discrete variable its probabilities. It makes no
// belief, so it is the fast way through a large result.
func (r *Result) Marginal(dst []float64, v Var) ([]float64, error) {
	if err := r.check(v); err != nil {
		return dst, err
	}
	flat, start := &r.layout.flat, len(dst)
	size := flat.MarginalLen(v.id)
	dst = slices.Grow(dst, size)[:start+size]
	switch owner, out := r.layout.Owner[v.id], dst[start:]; {
	case owner >= 0:
		r.solutions[owner].Marginal(out, v.id)
	case owner == problem.IsPredicted:
		copy(out, r.predicted[r.layout.Step[v.id]])
	case owner == problem.IsIgnored:
		return dst[:start], belief.Check(r.Belief(v))
	case flat.States[v.id] > 0:
		clear(out)
		out[int(r.reading(v.id)[0])] = 1
	default:
		clear(out[copy(out, r.reading(v.id)):])
	}
	return dst, nil
}

// MeanVar returns the posterior mean and variance of a real scalar.
func (r *Result) MeanVar(v Var) (mean, variance float64, err error) {
	if err := r.check(v); err != nil {
		return 0, 0, err
	}
	if flat := &r.layout.flat; flat.Dim(v.id) != 1 || flat.States[v.id] > 0 {
		return 0, 0, fmt.Errorf("variable %q: it is not a real scalar: use Belief or Marginal", flat.VarName(v.id))
	}
	m, err := r.Marginal(make([]float64, 0, 2), v)
	if err != nil {
		return 0, 0, err
	}
	return m[0], m[1], nil
}

// Quantiles returns, for each of the probabilities, the value at or below which
// element d of a real variable has that probability. It is quicker than asking its [Result.Belief].
func (r *Result) Quantiles(v Var, d int, probs ...float64) ([]float64, error) {
	if err := r.check(v); err != nil {
		return nil, err
	}
	if v.NumStates() > 0 || d < 0 || d >= v.Dim() {
		return nil, fmt.Errorf("variable %q: it has no real element %d", v.Name(), d)
	}
	quantiler, isQuantiler := r.solution(v).(problem.Quantiler)
	var b belief.Belief
	quantiles := make([]float64, len(probs))
	for i, p := range probs {
		if isQuantiler && p > 0 && p < 1 {
			quantiles[i] = quantiler.Quantile(v.id, d, p)
			continue
		}
		if b == nil {
			b = r.Belief(v)
		}
		var err error
		if quantiles[i], err = belief.Quantile(b, d, p); err != nil {
			return nil, fmt.Errorf("variable %q: %w", v.Name(), err)
		}
	}
	return quantiles, nil
}

// solution returns that of v's part, or nil if it is in none.
func (r *Result) solution(v Var) problem.Solution {
	if owner := r.layout.Owner[v.id]; owner >= 0 {
		return r.solutions[owner]
	}
	return nil
}

// Joint returns the belief over the variables' coordinates, end to end. For
// distinct variables of one exact method it is exact: a Gaussian, or a
// Categorical over their joint states with the last running fastest. Otherwise
// it is a Sample.
func (r *Result) Joint(vars ...Var) (belief.Belief, error) {
	ids, err := r.ids(vars)
	if err != nil {
		return nil, err
	}
	owner := r.layout.Owner[ids[0]]
	apart := slices.ContainsFunc(ids, func(v int32) bool { return r.layout.Owner[v] != owner })
	if owner >= 0 && !apart && len(slices.Compact(slices.Sorted(slices.Values(ids)))) == len(ids) {
		return r.solutions[owner].Joint(ids)
	}
	s, err := r.Draw(r.numDraws(), vec.NewRand(r.inputs.Seed, streamBelief), vars...)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Draw returns n equally weighted joint draws of the variables' coordinates,
// end to end. A discrete variable is drawn as the index of its state.
func (r *Result) Draw(n int, rng *vec.Rand, vars ...Var) (*belief.Sample, error) {
	return r.draw(n, rng, vars, func(x [][]float64) [][]float64 { return x })
}

// Derive returns the posterior of f, a function of the variables' coordinates,
// as a sample. Its mean and quantiles are those of f; for an f that is 0 or 1,
// the mean is a probability.
func (r *Result) Derive(f func(x []float64) float64, vars ...Var) (*belief.Sample, error) {
	if f == nil {
		return nil, errors.New("the function to derive is nil")
	}
	return r.draw(r.numDraws(), vec.NewRand(r.inputs.Seed, streamBelief), vars, func(x [][]float64) [][]float64 {
		y := belief.NewBlock(1, len(x[0]))
		belief.LogProbs(y[0], belief.NewPotential(len(x), f), x)
		return y
	})
}

func (r *Result) draw(n int, rng *vec.Rand, vars []Var, transform func([][]float64) [][]float64) (*belief.Sample, error) {
	ids, err := r.ids(vars)
	if err != nil {
		return nil, err
	}
	if n < 1 || rng == nil {
		return nil, fmt.Errorf("drawing needs a source of randomness and a positive number of draws, not %d", n)
	}
	sampler, err := r.solved().Sampler(ids)
	if err != nil {
		return nil, err
	}
	block, err := sampler.Draw(n, rng)
	if err != nil {
		return nil, err
	}
	s, err := belief.NewSample(transform(sampler.Pick(block, ids...)), nil)
	if err != nil {
		return nil, err
	}
	return sampler.Inherit(s)
}

// Mode returns v's value in the most probable joint assignment; for a discrete
// variable, the index of its state. The run must have had the option [MAP].
func (r *Result) Mode(v Var) ([]float64, error) {
	if err := r.check(v); err != nil {
		return nil, err
	}
	flat := &r.layout.flat
	switch owner := r.layout.Owner[v.id]; {
	case !r.inputs.MAP:
		return nil, fmt.Errorf("variable %q: run with the option MAP to find its mode", flat.VarName(v.id))
	case owner == problem.IsObserved:
		return slices.Clone(r.reading(v.id)), nil
	case owner < 0:
		return nil, flat.VarError(v.id, ErrUnsupported, "it is only predicted, so it is no part of the most probable assignment")
	default:
		mode := make([]float64, flat.Dim(v.id))
		r.solutions[owner].(problem.Moder).Mode(mode, v.id)
		return mode, nil
	}
}
