package lens

import (
	"context"
	"fmt"

	"github.com/loupe/loupe/vec"
)

// An Option changes how a Monte Carlo answer is made. Closed forms ignore it.
type Option func(*settings)

type settings struct {
	seed      uint64
	particles int
	progress  func(stage string, done, total int)
}

// Seed fixes the randomness. The default is 0.
func Seed(seed uint64) Option { return func(s *settings) { s.seed = seed } }

// NumParticles sets the size of a sample, from 256 to 10,000,000. The default is 8,192.
func NumParticles(n int) Option { return func(s *settings) { s.particles = n } }

// Progress calls report now and then during a long run.
func Progress(report func(stage string, done, total int)) Option {
	return func(s *settings) { s.progress = report }
}

const (
	defaultParticles = 1 << 13
	minParticles     = 1 << 8
	maxParticles     = 10_000_000
)

// A run is one pass over a list of boxes.
type run struct {
	settings
	ctx context.Context
	rng *vec.Rand

	// What the run's answer rests on.
	sampled     bool // draws
	approximate bool // a kernel estimate of a density
	relative    bool // an arbitrary constant
	thin        bool // an inversion that has no density under its prior

	logMass  float64 // the scale that blocks lost in being normalised or dropped
	kernelSE float64 // the largest error of a kernel's own entropy, in this step
}

// Streams of randomness: the priors of a chain must not share theirs with its inversions.
const (
	streamForward = iota
	streamBackward
	streamScores
)

func newRun(ctx context.Context, opts []Option) (*run, error) {
	s := settings{particles: defaultParticles}
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	if s.particles < minParticles || s.particles > maxParticles {
		return nil, fmt.Errorf("%d particles: want %d to %d", s.particles, minParticles, maxParticles)
	}
	return s.run(ctx, streamForward), ctx.Err()
}

func (s settings) run(ctx context.Context, stream uint64) *run {
	return &run{settings: s, ctx: ctx, rng: vec.NewRand(s.seed, stream)}
}

// drawingRun returns a run that makes n draws from the caller's source.
func drawingRun(ctx context.Context, n int, rng *vec.Rand) (*run, error) {
	if n < 1 || n > maxParticles || rng == nil {
		return nil, fmt.Errorf("drawing needs a source of randomness and 1 to %d draws, not %d", maxParticles, n)
	}
	return &run{particles: n, ctx: ctx, rng: rng}, nil
}

// tick reports progress now and then, and says whether to stop.
func (r *run) tick(stage string, done, total int) error {
	if r.progress != nil && done%max(1, total/100) == 0 {
		r.progress(stage, done, total)
	}
	return r.ctx.Err()
}
