package outer

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/vec"
)

// The No-U-Turn sampler of Hoffman and Gelman (2014), with the multinomial
// choice and the stopping rule of Betancourt, A conceptual introduction to
// Hamiltonian Monte Carlo (2017).
//
// It moves in the coordinates y that the metric whitens, where the density is a
// standard normal times a remainder. The normal's dynamics are a rotation, which is
// integrated exactly, and only the remainder's force is applied in kicks (Casas,
// Sanz-Serna and Shaw, Split Hamiltonian Monte Carlo revisited, 2022). So the
// steps stay long in any dimension, as far as the target is Gaussian.

const (
	maxDepth  = 10
	divergent = 1000 // the error in energy that ends a trajectory
)

// A state is a point, with its log-density and gradient.
type state struct {
	point, grad []float64
	logP        float64
}

func newState(dim int) state { return state{point: make([]float64, dim), grad: make([]float64, dim)} }

func (s *state) set(to *state) {
	copy(s.point, to.point)
	copy(s.grad, to.grad)
	s.logP = to.logP
}

// A tip is one end of a trajectory.
type tip struct {
	state
	y, momentum []float64
	force       []float64 // of the remainder
}

// A tree is a stretch of a trajectory, in the order it was integrated.
type tree struct {
	first, last, sum []float64 // of its momenta
	chosen           state
	logWeight        float64
}

// A chain is one Markov chain, and its working memory.
type chain struct {
	state
	rng   *vec.Rand
	tips  [2]tip
	trees []*tree // one for each depth
	whole *tree
	work  []float64

	// Of the present transition:
	score     oracle
	metric    *metric
	energy    float64
	leapfrogs int
	accepted  float64 // the sum of the steps' Metropolis probabilities
	diverged  bool
	edge      *edge // where it met an undefined density, if it did
}

func newChain(start []float64, rng *vec.Rand) *chain {
	dim := len(start)
	c := &chain{state: newState(dim), rng: rng, whole: newTree(dim), work: make([]float64, dim)}
	copy(c.point, start)
	for i := range c.tips {
		rows := belief.NewBlock(3, dim)
		c.tips[i] = tip{newState(dim), rows[0], rows[1], rows[2]}
	}
	return c
}

func newTree(dim int) *tree {
	rows := belief.NewBlock(3, dim)
	return &tree{first: rows[0], last: rows[1], sum: rows[2], chosen: newState(dim)}
}

// transition moves the chain along a trajectory that doubles up to so many times, and returns the mean acceptance probability of its steps.
func (c *chain) transition(step float64, depths int) float64 {
	start := &c.tips[0]
	c.rng.Normal(start.momentum)
	c.metric.distance(c.point, start.y)
	c.metric.slope(start.force, c.grad)
	vec.Add(start.force, start.force, start.y)
	start.logP = c.logP
	copy(c.tips[1].y, start.y)
	copy(c.tips[1].momentum, start.momentum)
	copy(c.tips[1].force, start.force)
	c.energy, c.leapfrogs, c.accepted, c.diverged, c.edge = start.energy(), 0, 0, false, nil
	whole, facing := c.whole, 1
	whole.start(start.momentum, 0)
	for depth := range depths {
		side := int(c.rng.Uint64() & 1)
		if side != facing {
			whole.first, whole.last, facing = whole.last, whole.first, side
		}
		for len(c.trees) <= depth {
			c.trees = append(c.trees, newTree(len(c.point)))
		}
		next := c.trees[depth]
		if !c.build(next, depth, &c.tips[side], float64(2*side-1)*step) {
			break
		}
		if math.Log(c.rng.Float64()) < next.logWeight-whole.logWeight {
			c.state, next.chosen = next.chosen, c.state
		}
		if !whole.join(next, c.work) {
			break
		}
	}
	return c.accepted / float64(c.leapfrogs)
}

func (t *tip) energy() float64 { return vec.Dot(t.momentum, t.momentum)/2 - t.logP }

// build makes t the next 2^depth steps from a tip. It fails if they diverge or turn back.
// It uses the chain's trees of lower depth.
func (c *chain) build(t *tree, depth int, from *tip, step float64) bool {
	if depth == 0 {
		logWeight, ok := c.leapfrog(from, step)
		t.start(from.momentum, logWeight)
		t.chosen.set(&from.state)
		return ok
	}
	second := c.trees[depth-1]
	if !c.build(t, depth-1, from, step) || !c.build(second, depth-1, from, step) {
		return false
	}
	straight := t.join(second, c.work)
	if math.Log(c.rng.Float64()) < second.logWeight-t.logWeight {
		t.chosen, second.chosen = second.chosen, t.chosen
	}
	return straight
}

// leapfrog advances a tip, and returns its weight against the start of the trajectory.
func (c *chain) leapfrog(t *tip, step float64) (logWeight float64, ok bool) {
	vec.AddScaled(t.momentum, t.momentum, step/2, t.force)
	sin, cos := math.Sincos(step)
	vec.Affine(c.work, cos, t.y, 0)
	vec.AddScaled(c.work, c.work, sin, t.momentum)
	vec.Affine(t.momentum, cos, t.momentum, 0)
	vec.AddScaled(t.momentum, t.momentum, -sin, t.y)
	t.y, c.work = c.work, t.y
	c.metric.place(t.point, t.y)
	t.logP = c.score(t.grad, t.point)
	c.leapfrogs++
	if isUndefined(t.logP) {
		c.edge = &edge{slices.Clone(c.point), slices.Clone(t.point)}
	}
	if isUndefined(t.logP) || math.IsInf(t.logP, -1) { // a wall, which is no divergence
		return 0, false
	}
	c.metric.slope(t.force, t.grad)
	vec.Add(t.force, t.force, t.y)
	vec.AddScaled(t.momentum, t.momentum, step/2, t.force)
	logWeight = c.energy - t.energy()
	if !(logWeight > -divergent) {
		c.diverged = true
		return 0, false
	}
	c.accepted += math.Exp(min(logWeight, 0))
	return logWeight, true
}

// start makes t a single point.
func (t *tree) start(momentum []float64, logWeight float64) {
	copy(t.first, momentum)
	copy(t.last, momentum)
	copy(t.sum, momentum)
	t.logWeight = logWeight
}

// join appends next to t. It reports whether there is no U-turn in the whole,
// nor in either half with the nearest point of the other.
func (t *tree) join(next *tree, work []float64) bool {
	ahead := func(sum, first, last []float64) bool { return vec.Dot(sum, first) > 0 && vec.Dot(sum, last) > 0 }
	vec.Add(work, t.sum, next.first)
	straight := ahead(work, t.first, next.first)
	vec.Add(work, next.sum, t.last)
	straight = straight && ahead(work, t.last, next.last)
	vec.Add(t.sum, t.sum, next.sum)
	t.last, next.last = next.last, t.last
	t.logWeight = max(t.logWeight, next.logWeight) + math.Log1p(math.Exp(-math.Abs(t.logWeight-next.logWeight)))
	return straight && ahead(t.sum, t.first, t.last)
}
