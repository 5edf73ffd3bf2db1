package particle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

const (
	defaultWork   = 1 << 24 // particles times columns, for the default number
	fewestDefault = 1 << 12
	mostWork      = 1 << 28 // likewise, for trying again after a collapse
	mostParticles = 1 << 21
	pathShare     = 8 // paths take one part in this many of the budget, unless that leaves too few
	fewestPaths   = 256
)

// paths is the solution of a chain: equally weighted draws of all of it.
type paths struct {
	*chain
	x             [][]float64 // nil if only the evidence was asked for
	variance, ess []float64   // by column: of the mean; what the paths are worth
	logZ, logZSE  float64
	worst         divergence.Diagnostics
	trace         []float64 // by step: the filter's ESS
}

// Solve uses the number of particles asked for. If none was, it starts with a
// modest number, and answers a collapse or a doubtful step with more.
func (c *chain) Solve(ctx context.Context, in *problem.Inputs) (problem.Solution, error) {
	if smc.CheckSize(fewestPaths, c.columns(), in.Budget) != nil && !in.EvidenceOnly {
		return nil, c.varError(0, fault.ErrTooLarge,
			"its chain has %d coordinates, and paths through it would need over %.4g MB: cut it, or stream it", c.columns(), float64(in.Budget)/(1<<20))
	}
	n := in.NumParticles(min(smc.DefaultParticles, max(fewestDefault, defaultWork/c.columns())))
	for n = max(n, 2); ; n *= 8 {
		if err := smc.CheckSize(n, c.footprint(n, in.EvidenceOnly), in.Budget); err != nil {
			return nil, err
		}
		s := &paths{chain: c}
		last, err := s.fill(ctx, in, n)
		final := in.Particles > 0 || 8*n > min(mostParticles, mostWork/c.columns()) ||
			smc.CheckSize(8*n, c.footprint(8*n, in.EvidenceOnly), in.Budget) != nil
		var collapse *smc.Collapse
		switch {
		case err == nil && (s.worst.Reliable || final):
			return s, nil
		case err == nil:
		case !errors.As(err, &collapse):
			return nil, err
		case final:
			remedy := "use more particles, or a reading with heavier tails if this one is an outlier"
			if c.traced {
				remedy = "use more particles, or give every coordinate of each step some noise"
			}
			return nil, c.nodeError(last.culprit(), fault.ErrDegenerate, "%s: %s", collapse.Reason, remedy)
		}
	}
}

// footprint estimates the numbers that a run holds for each of n particles, paths aside.
func (c *chain) footprint(n int, evidenceOnly bool) int {
	const weights = 5
	if evidenceOnly {
		return c.ring + weights
	}
	stretch := c.stretch(n)
	return c.ring + weights + 2*stretch + c.columns()/stretch*(c.stateDims+1)
}

// fill runs the passes. With fitted factors each variant has a pass, and a share
// of the paths. It returns the pass that ran last.
func (s *paths) fill(ctx context.Context, in *problem.Inputs, n int) (p *pass, err error) {
	fitted, variants := s.fitted()
	smoothed := max(variants, 1)
	if !in.EvidenceOnly || variants > 0 {
		count := min(n, max(fewestPaths, int(in.Budget/pathShare/8/int64(s.columns()))))
		s.x = belief.NewBlock(s.columns(), max(1, count/smoothed)*smoothed)
		s.variance, s.ess = make([]float64, s.columns()), make([]float64, s.columns())
	}
	done := 0
	report := func(steps int) {
		if done += steps; in.Progress != nil {
			in.Progress("filtering and smoothing", done, 2*s.steps()*smoothed)
		}
	}
	var logZs []float64
	for variant := none; variant < variants; variant++ {
		p = s.newPass(in, n, variant)
		if s.x == nil || variant == none && variants > 0 {
			err = p.run(ctx, 0, s.steps())
		} else {
			err = s.addPaths(ctx, p, smoothed, report)
		}
		if err != nil {
			return p, err
		}
		if logZ, se, worst := p.evidence(); variant == none {
			s.logZ, s.logZSE, s.worst, s.trace = logZ, se, worst, p.stepESS
		} else {
			logZs, s.worst = append(logZs, logZ), smc.Worse(s.worst, worst)
		}
	}
	if s.x == nil {
		return p, nil
	}
	s.logZSE = math.Hypot(s.logZSE, estimationError(logZs))
	if variants > 1 && s.disagree(variants) {
		return p, s.swamped(fitted)
	}
	return p, cmp.Or(s.checkSamples(), s.checkCover(in.Values))
}

// addPaths fills the pass's share of the paths.
func (s *paths) addPaths(ctx context.Context, p *pass, shares int, report func(int)) error {
	share, count := max(p.variant, 0), len(s.x[0])/shares
	traced, err := p.smooth(ctx, smc.Window(nil, s.x, share*count, (share+1)*count), report)
	if err != nil {
		return err
	}
	vec.AddScaled(s.variance, s.variance, 1/float64(shares*shares), traced.variance)
	vec.Add(s.ess, s.ess, traced.ess)
	return nil
}

// disagree reports whether the variants' means are, over the whole chain,
// further apart than maxDisagreement allows.
func (s *paths) disagree(variants int) bool {
	var total float64
	count := len(s.x[0]) / variants
	for _, row := range s.x {
		var all, own [2]float64
		var within float64
		marginal(all[:], [][]float64{row}, nil, false)
		for share := range slices.Chunk(row, count) {
			marginal(own[:], [][]float64{share}, nil, false)
			within += own[1] / float64(variants)
		}
		if within > 0 {
			total += (all[1] - within) / (2 * within)
		}
	}
	return total > maxDisagreement*float64(len(s.x))
}

// checkSamples refuses paths that rest on a few points of a prior that is a
// sample, however many particles held those points.
func (s *paths) checkSamples() error {
	for i := range s.nodes {
		owner := &s.nodes[i]
		source, ok := owner.Factor.(factor.Source)
		if !ok || !owner.owns {
			continue
		}
		sample, ok := source.Belief().(*belief.Sample)
		if !ok {
			continue
		}
		col, end := s.columnsOf(owner.ports[0])
		counts, squares := map[float64]float64{}, 0.0
		for i := range s.x[col] {
			var key float64
			for _, row := range s.x[col:end] {
				key = key*math.Pi + row[i]
			}
			squares += 2*counts[key] + 1
			counts[key]++
		}
		ess := float64(len(s.x[col])) * float64(len(s.x[col])) / squares
		if ess < min(smc.EnoughAtoms, sample.Diagnostics().ESS/4, s.ess[col]/4) {
			return s.nodeError(owner, fault.ErrDegenerate, "the posterior rests on %.1f effective points, and a sample cannot move: %s", ess, sampleRemedy)
		}
	}
	return nil
}

func (s *paths) checkCover(values []float64) error {
	picks := stratified(min(coverPoints/4, len(s.x[0])), vec.NewRand(0, 0), s.quantile)
	f := frame{net: s.net, values: values, rows: func(dst [][]float64, v int32) [][]float64 {
		for col, end := s.columnsOf(v); col < end; col++ {
			dst = append(dst, make([]float64, len(picks)))
			smc.Gather(dst[len(dst)-1], s.x[col], picks)
		}
		return dst
	}}
	return f.checkCover(len(picks))
}

func (s *paths) quantile(u float64) int { return int(u * float64(len(s.x[0]))) }

func (s *paths) Summary() problem.Summary {
	summary := summarise(s.logZ, s.logZSE, s.worst)
	summary.Iterations, summary.Trace = s.steps(), s.trace
	if !s.worst.Reliable {
		summary.Warnings = append(summary.Warnings, fmt.Sprintf(
			"one step of the chain of %q left only %.0f effective particles: use more", s.graph.VarName(s.ids[0]), s.worst.ESS))
	}
	if s.logZSE > 1 {
		summary.Warnings = append(summary.Warnings, fmt.Sprintf(
			"the log evidence of the chain of %q has an error of %.1f, and is more likely low than high: use more particles", s.graph.VarName(s.ids[0]), s.logZSE))
	}
	return summary
}

func (s *paths) Marginal(dst []float64, v int32) {
	col, end := s.columnsOf(s.local(v))
	marginal(dst, s.x[col:end], nil, s.graph.States[v] > 0)
}

func (s *paths) Belief(v int32) belief.Belief { return beliefOf(s, s.graph, v) }

func (s *paths) Joint(vars []int32) (belief.Belief, error) {
	var x [][]float64
	origin := belief.Origin{Diagnostics: s.worst}
	origin.Diagnostics.ESS = math.Inf(1)
	for _, v := range vars {
		for col, end := s.columnsOf(s.local(v)); col < end; col++ {
			x, origin.MeanSE = append(x, s.x[col]), append(origin.MeanSE, math.Sqrt(s.variance[col]))
			origin.Diagnostics.ESS = min(origin.Diagnostics.ESS, s.ess[col])
		}
	}
	return newSample(x, nil, origin)
}

func (s *paths) Draw(dst [][]float64, vars []int32, rng *vec.Rand) error {
	picks := stratified(len(dst[0]), rng, s.quantile)
	for _, v := range vars {
		for col, end := s.columnsOf(s.local(v)); col < end; col++ {
			smc.Gather(dst[0], s.x[col], picks)
			dst = dst[1:]
		}
	}
	return nil
}
