package smc

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/divergence"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/vec"
)

const (
	chainBlock   = 1024 // points that one step handles together
	parallelFrom = 4096 // fewer points than this are quicker on one core
)

// A Filter holds the weights of a particle filter, its evidence and its random
// streams. The caller holds the particles: it advances them in [Filter.Step],
// and gathers them by the picks of [Filter.Resample]. A Filter is not safe for
// concurrent use.
type Filter struct {
	logW   []float64
	blocks []filterBlock
	rng    vec.Rand // for resampling
	work   []Scratch

	logMean float64 // of the weights
	ess     float64
	settled float64 // the log evidence up to the last resampling
	worst   divergence.Diagnostics

	// The error of the evidence is read off groups of neighbours. Resampling
	// keeps order, so a group's descendants stay neighbours, and the weight they
	// come to hold is that group's estimate of the evidence. When the groups have
	// grown too unequal to go on, their spread is banked, and they start afresh.
	bounds []int // of the groups
	banked float64

	w     []float64
	picks []int32
}

type filterBlock struct {
	rng               vec.Rand
	top, sum, squares float64 // of the weights, in units of exp(top)
	err               error
}

// An Advance takes particles lo to hi through one step, and adds to their
// log-weights through a [Terms]. Calls that overlap have different workers,
// each below par.Workers.
type Advance func(worker, lo, hi int, logW []float64, rng *vec.Rand) error

// NewFilter returns a filter of n equally weighted particles.
func NewFilter(n int, seed uint64) *Filter {
	const firstStream = 1 << 62 // clear of the streams of Run
	f := &Filter{
		logW: make([]float64, n), w: make([]float64, n), picks: make([]int32, n),
		blocks: make([]filterBlock, Blocks(n)),
		rng:    *vec.NewRand(seed, firstStream), work: make([]Scratch, par.Workers()),
		ess: float64(n), worst: divergence.Diagnostics{N: n, ESS: float64(n), ParetoK: math.Inf(-1), Reliable: true},
		bounds: make([]int, 1+min(32, max(2, n/8))),
	}
	for b := range f.blocks {
		f.blocks[b].rng = *vec.NewRand(seed, firstStream+1+uint64(b))
	}
	f.regroup()
	return f
}

// Clone returns a filter that will do just as f would. The two share working
// memory, so they must not run at once.
func (f *Filter) Clone() *Filter {
	c := *f
	c.logW, c.blocks, c.bounds = slices.Clone(f.logW), slices.Clone(f.blocks), slices.Clone(f.bounds)
	return &c
}

// Blocks returns the number of runs into which [EachBlock] cuts n numbers.
func Blocks(n int) int { return (n + chainBlock - 1) / chainBlock }

// EachBlock calls body on runs of the numbers below n, on all cores if that pays.
func EachBlock(n int, body func(worker, block, lo, hi int)) {
	blocks := Blocks(n)
	if n < parallelFrom {
		for b := range blocks {
			body(0, b, b*chainBlock, min(n, (b+1)*chainBlock))
		}
		return
	}
	par.For(blocks, func(worker, b int) { body(worker, b, b*chainBlock, min(n, (b+1)*chainBlock)) })
}

// Step advances every particle. If the weights collapse, the error is a [Collapse].
func (f *Filter) Step(advance Advance) error {
	if len(f.blocks) == 1 { // a small step is not worth the closure below
		f.stepBlock(advance, 0, 0, 0, len(f.logW))
	} else {
		EachBlock(len(f.logW), func(worker, block, lo, hi int) { f.stepBlock(advance, worker, block, lo, hi) })
	}
	top, err := math.Inf(-1), error(nil)
	for i := range f.blocks {
		top, err = max(top, f.blocks[i].top), cmp.Or(err, f.blocks[i].err)
	}
	if err != nil {
		return err
	}
	if isZero(top) {
		return collapsed(divergence.Diagnostics{N: len(f.logW)})
	}
	var sum, squares float64
	for i := range f.blocks {
		b := &f.blocks[i]
		scale := math.Exp(b.top - top)
		sum, squares = sum+scale*b.sum, squares+scale*scale*b.squares
	}
	f.logMean, f.ess = top+math.Log(sum/float64(len(f.logW))), sum*sum/squares
	return f.judge()
}

func (f *Filter) stepBlock(advance Advance, worker, block, lo, hi int) {
	b, logW := &f.blocks[block], f.logW[lo:hi]
	if b.err = advance(worker, lo, hi, logW, &b.rng); b.err == nil {
		b.top = vec.Max(logW)
		b.sum, b.squares = vec.ExpShift(f.work[worker].Block(1, hi-lo)[0], logW, b.top)
	}
}

// judge keeps the worst diagnostics, and refuses weights that have collapsed.
// Fitting a tail costs as much as several steps, so it is done only when the
// ESS is the lowest yet, or low enough for the tail to decide.
func (f *Filter) judge() error {
	n := len(f.logW)
	thin := Thin(f.ess, n)
	if !thin && f.ess >= f.worst.ESS {
		return nil
	}
	d := Diagnose(f.logW)
	// A chain has many steps, so k must pass 0.7 by three standard errors: each is
	// about (1 + k)/√M, for a tail of M weights.
	tail := min(float64(n)/5, 3*math.Sqrt(float64(n)))
	if f.ess < FewestEffective(n) || thin && d.ParetoK > 0.7+3*1.7/math.Sqrt(tail) {
		return collapsed(d)
	}
	d.Reliable = d.Reliable || !thin
	f.worst = Worse(f.worst, d)
	return nil
}

// FewestEffective returns the effective sample size below which n particles on
// a chain have collapsed.
func FewestEffective(n int) float64 { return min(20, 1+float64(n)/1000) }

// Thin reports whether an effective sample size is low enough to be in doubt.
func Thin(ess float64, n int) bool { return ess < min(enoughESS, float64(n)/20) }

// ESS returns the effective sample size of the present weights.
func (f *Filter) ESS() float64 { return f.ess }

// Due reports whether it is time to resample.
func (f *Filter) Due() bool { return f.ess < float64(len(f.logW))/2 }

// LogWeights returns the present log-weights, which the caller must not change.
func (f *Filter) LogWeights() []float64 { return f.logW }

// Worst returns the diagnostics of the worst steps so far.
func (f *Filter) Worst() divergence.Diagnostics { return f.worst }

// LogZ returns the log evidence so far, and its error. The evidence is unbiased,
// so its logarithm is too low by half its variance; the error includes that.
func (f *Filter) LogZ() (logZ, se float64) {
	Normalise(f.w, f.logW)
	variance := f.banked + f.groupSpread(1)
	return f.settled + f.logMean, math.Sqrt(variance + variance*variance/4)
}

// groupSpread estimates the relative variance of the evidence since the groups
// were formed, from weights f.w that sum to total.
func (f *Filter) groupSpread(total float64) float64 {
	groups, n := len(f.bounds)-1, len(f.w)
	var squares float64
	for g := range groups {
		lo, hi := span(g, groups, n)
		excess := vec.Sum(f.w[f.bounds[g]:f.bounds[g+1]])/total - float64(hi-lo)/float64(n)
		squares += excess * excess
	}
	return squares * float64(groups) / float64(groups-1)
}

func (f *Filter) regroup() {
	for g := range f.bounds {
		f.bounds[g], _ = span(g, len(f.bounds)-1, len(f.w))
	}
}

// Resample makes the weights equal. Particle j must then become what particle
// picks[j] was. The picks ascend, and are valid until the next call.
func (f *Filter) Resample() (picks []int32) {
	const tooUnequal = 0.25 // the squared coefficient of variation of the groups
	n := len(f.logW)
	// ends[b] is the weight before block b, in picks, plus the offset.
	ends := make([]float64, 1, len(f.blocks)+1)
	ends[0] = f.rng.Float64()
	for i := range f.blocks {
		ends = append(ends, ends[i]+f.blocks[i].sum*math.Exp(f.blocks[i].top-f.logMean))
	}
	for b, total := len(f.blocks), ends[len(f.blocks)]; b > 0 && ends[b] == total; b-- {
		ends[b] = float64(n) // rounding must not leave the last pick to no one
	}
	EachBlock(n, func(_, b, lo, hi int) {
		vec.ExpShift(f.w[lo:hi], f.logW[lo:hi], f.logMean)
		from, to := min(n, int(ends[b])), min(n, int(ends[b+1]))
		spread(f.picks[from:to], f.w[lo:hi], int32(lo), 1, ends[b]-float64(from))
		clear(f.logW[lo:hi])
	})
	if variance := f.groupSpread(float64(n)); variance*float64(len(f.bounds)-1) > tooUnequal {
		f.banked += variance
		f.regroup()
	} else {
		for g, first := range f.bounds {
			f.bounds[g], _ = slices.BinarySearch(f.picks, int32(first))
		}
	}
	f.settled, f.logMean, f.ess = f.settled+f.logMean, 0, float64(n)
	return f.picks
}

// Restart makes the weights equal, for a caller that has drawn the particles
// afresh by other means. Those multiplied the evidence by exp(logGain), with the
// given relative variance.
func (f *Filter) Restart(logGain, variance float64) {
	Normalise(f.w, f.logW)
	f.banked += f.groupSpread(1) + variance
	f.regroup()
	clear(f.logW)
	for b := range f.blocks {
		size := float64(min(chainBlock, len(f.logW)-b*chainBlock))
		f.blocks[b].top, f.blocks[b].sum, f.blocks[b].squares = 0, size, size
	}
	f.settled, f.logMean, f.ess = f.settled+f.logMean+logGain, 0, float64(len(f.logW))
}

// Seed returns a seed for such draws. It is part of the filter's random streams.
func (f *Filter) Seed() uint64 { return f.rng.Uint64() }
