package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/loupe/loupe/graph/internal/forward"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/vec"
)

// defaultDraws is the size of a sample that stands for a belief with no closed form.
const defaultDraws = 20_000

// Streams of randomness for a result's own draws. Those of methods count up from 0.
const (
	streamPredict = math.MaxUint64 - iota
	streamBelief
)

// solve runs every part, then the predictions. ErrNotConverged does not stop it.
func (r *Result) solve(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l := r.layout
	var err, unconverged error
	if r.inputs, err = l.bind(&r.request); err != nil {
		return err
	}
	if r.logZ, r.hasEvidence, err = l.constants.LogZ(&r.inputs); err != nil {
		return err
	}
	r.solutions, r.methods = r.few[:0], r.fewMethods[:0]
	for i := range l.parts {
		solution, method, err := l.parts[i].solve(ctx, r.inputsFor(i))
		if err != nil && (solution == nil || !errors.Is(err, ErrNotConverged)) {
			return err
		}
		unconverged = cmp.Or(unconverged, err)
		summary := solution.Summary()
		r.logZ += summary.LogZ
		r.hasEvidence = r.hasEvidence && !summary.NoEvidence
		if _, ok := solution.(problem.Moder); r.inputs.MAP && !ok {
			return l.flat.VarError(l.Parts[i].Vars[0], ErrUnsupported,
				"the most probable assignment is found only for linear-Gaussian and discrete parts, by the exact method")
		}
		r.solutions, r.methods = append(r.solutions, solution), append(r.methods, method)
	}
	if r.hasEvidence && math.IsNaN(r.logZ-r.logZ) {
		return fmt.Errorf("%w: the log evidence is %v: some reading or variance is too extreme for float64", ErrImproper, r.logZ)
	}
	if len(l.Predicted) > 0 && !r.inputs.EvidenceOnly {
		if r.predicted, r.heavy, err = r.solved().Marginals(ctx, r.numDraws(), vec.NewRand(r.inputs.Seed, streamPredict)); err != nil {
			return err
		}
	}
	r.complete = true
	return unconverged
}

// inputsFor gives each part a seed of its own, so that their errors are
// independent, and particles their share of the memory.
func (r *Result) inputsFor(part int) *problem.Inputs {
	const particlesInAll, fewest = 1 << 22, 1024
	planned := &r.layout.parts[part]
	if planned.candidates[0].method == Exact {
		return &r.inputs
	}
	in, settings := r.inputs, *r.inputs.Settings
	settings.Seed ^= uint64(part) * 0x9e3779b97f4a7c15
	if 0 < planned.share && planned.share < 1 {
		settings.Budget = max(1, int64(planned.share*float64(settings.Budget)))
		settings.Crowded = max(fewest, int(planned.share*particlesInAll))
	}
	in.Settings = &settings
	return &in
}

func (r *Result) solved() forward.Solved {
	return forward.Solved{Graph: &r.layout.flat, Partition: r.layout.Partition, Inputs: &r.inputs, Solutions: r.solutions}
}

func (r *Result) numDraws() int { return max(defaultDraws, r.inputs.Particles) }
