package nest

import (
	"context"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/internal/tape"
	"github.com/loupe/loupe/vec"
)

// moments is the program of each inner variable's conditional distribution, given
// the outer coordinates. Its posterior is the mixture of those over the outer
// draws, which has far less noise than one draw of each would (Rao–Blackwellisation).
//
// A variable's outputs are its probabilities if it is discrete. Otherwise they
// are its means, and then if it is Gaussian its covariances by rows. A variable
// with no such closed form has a draw in place of its mean.
type moments struct {
	*tape.Program
	first  []int32 // by position in Vars, and one more: its first output
	noisy  bool    // some output is a draw, or depends on one
	closed bool    // every variable has a closed form
}

// widestGaussian is the longest vector whose conditional covariance is written out.
const widestGaussian = 16

func (n *nesting) compileMoments() *moments {
	type place struct {
		layer *gaussian
		index int32
	}
	places := map[node]place{}
	for _, l := range n.gaussians {
		for j := int32(len(l.leaves)) - 1; j >= 0 && len(l.corrections) == 0; j-- {
			places[l.leaves[j]] = place{l, j}
			l.covariance(j, j) // in this order the recursion stays shallow
		}
	}
	m := &moments{first: make([]int32, len(n.Vars)+1), closed: true}
	var outputs []node
	marginals := n.marginals
	for i, v := range n.Vars {
		values := elements(n.joint, n.values, i)
		layer := places[values[0]].layer
		switch {
		case !n.isInner[i]:
		case n.swept(v):
			outputs, marginals = append(outputs, marginals[:n.MarginalLen(v)]...), marginals[n.MarginalLen(v):]
		case n.States[v] > 0:
			outputs = append(outputs, n.probs[values[0]]...)
		case layer == nil || len(values) > widestGaussian || slices.ContainsFunc(values, func(x node) bool { return places[x].layer != layer }):
			outputs, m.closed = append(outputs, values...), false
		default:
			for _, x := range values {
				outputs = append(outputs, layer.means[places[x].index])
			}
			for _, x := range values {
				for _, y := range values {
					outputs = append(outputs, layer.covariance(places[x].index, places[y].index))
				}
			}
		}
		m.first[i+1] = int32(len(outputs))
	}
	outputs = n.drawn().All(outputs)
	noise, uses := slices.Concat(n.normals, n.uniforms), n.g.Uses(outputs...)
	m.noisy = slices.ContainsFunc(noise, func(z node) bool { return uses[z] > 0 })
	if !m.noisy {
		noise = nil
	}
	m.Program = n.g.Compile(outputs, slices.Concat(n.inputs, noise), n.params)
	return m
}

// A mixture holds the outputs of moments over some outer draws.
type mixture struct {
	*moments
	n              int
	mean, variance []float64   // by output
	kept           [][]float64 // by output: its values at the first draws
	weights        []float64   // of those; they sum to 1
}

// A tally sums outputs and their squares, measured from those of the heaviest point so that nothing cancels.
type tally struct {
	weight       float64
	sum, squares []float64
}

// mix runs the moments on weighted points, which are in random order, until more
// of them would not improve any variable's mean by much.
func (t *target) mix(ctx context.Context, points [][]float64, weights []float64, precision float64, seed uint64) (*mixture, error) {
	const (
		shards, fewest, keptNumbers = 4, 64, 1 << 24
		mostDraws, cheap            = 1 << 15, 3e8 // multiply-adds
		free                        = 3e7
	)
	x := &mixture{moments: t.moments()}
	outputs := x.Outputs()
	if outputs == 0 {
		return x, nil
	}
	most := (len(points) + fewest - 1) / fewest * fewest
	mostKept := 2048 // a closed form says far more than a draw
	if x.noisy || !x.closed {
		mostKept = 8192
	}
	if x.noisy {
		most = max(most, int(min(cheap/float64(x.Size()), mostDraws))/fewest*fewest)
	}
	machines, tallies := make([]*tape.Machine, par.Workers()), make([]tally, shards)
	for i := range tallies {
		tallies[i] = tally{sum: make([]float64, outputs), squares: make([]float64, outputs)}
	}
	x.kept, x.mean, x.variance = make([][]float64, outputs), make([]float64, outputs), make([]float64, outputs)
	origin := make([]float64, outputs)
	cycle, cycleWeights := slices.Clone(points), slices.Clone(weights)
	for i := range tape.Wide {
		cycle, cycleWeights = append(cycle, cycle[i]), append(cycleWeights, cycleWeights[i])
	}
	run := func(worker, at int) *tape.Machine {
		if machines[worker] == nil {
			machines[worker] = t.machine(x.Program)
		}
		m := machines[worker]
		load(m, cycle[at%len(points):])
		if x.noisy {
			t.loadNoise(m, vec.NewRand(seed, uint64(at)))
		}
		m.Run()
		return m
	}
	first := run(0, slices.Index(weights, vec.Max(weights)))
	first.Gather(origin, 0)
	width := first.Width()
	for next := min(most, fewest+free/x.Size()/fewest*fewest); x.n < next; {
		var block [][]float64
		if keep := min(next, mostKept, max(fewest, keptNumbers/outputs/fewest*fewest)); keep > len(x.kept[0]) {
			block = belief.NewBlock(outputs, keep)
			for k, row := range block {
				copy(row, x.kept[k])
			}
			x.kept = block
		}
		par.For(shards, func(worker, shard int) {
			for at := x.n + shard*width; at < next && ctx.Err() == nil; at += shards * width {
				tallies[shard].add(run(worker, at), cycleWeights[at%len(points):], origin, x.kept, at)
			}
		})
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		x.n = next
		for k := range outputs {
			var weight, sum, squares float64
			for _, s := range tallies {
				weight, sum, squares = weight+s.weight, sum+s.sum[k], squares+s.squares[k]
			}
			shift := sum / weight
			x.mean[k], x.variance[k] = origin[k]+shift, max(0, squares/weight-shift*shift)
		}
		allowed := precision / 3
		if float64(x.n)*float64(x.Size()) > cheap {
			allowed = precision / 2
		}
		needed := t.betweenShare(x) / (allowed * allowed)
		if needed > float64(x.n) {
			next = min(most, int(min(1.1*needed, 16*float64(x.n)))/fewest*fewest+fewest)
		}
	}
	for i := range x.kept[0] {
		x.weights = append(x.weights, weights[i%len(weights)])
	}
	vec.Affine(x.weights, 1/vec.Sum(x.weights), x.weights, 0)
	return x, nil
}

func (s *tally) add(m *tape.Machine, weights, origin []float64, kept [][]float64, at int) {
	weights = weights[:m.Width()]
	s.weight += vec.Sum(weights)
	for k, first := range origin {
		var sum, squares float64
		row := m.Out(k)
		for i, w := range weights {
			x := row[i] - first
			sum, squares = sum+w*x, squares+w*x*x
		}
		s.sum[k], s.squares[k] = s.sum[k]+sum, s.squares[k]+squares
		if at < len(kept[k]) {
			copy(kept[k][at:], row)
		}
	}
}

// element returns the output that is the mean of element d of the variable at
// position i, or the probability of state d, and that of its conditional variance or none.
func (t *target) element(x *mixture, i, d int) (mean, variance int) {
	first, dim := int(x.first[i]), t.joint.Dim(t.Vars[i])
	if t.States[t.Vars[i]] > 0 || int(x.first[i+1])-first == dim {
		return first + d, none
	}
	return first + d, first + dim + d*dim + d
}

// totalVariance returns the posterior variance of an element, or of a state's indicator.
func (t *target) totalVariance(x *mixture, i, d int) float64 {
	switch mean, variance := t.element(x, i, d); {
	case t.States[t.Vars[i]] > 0:
		return max(0, x.mean[mean]*(1-x.mean[mean])) // rounding may take a probability past 1
	case variance == none:
		return x.variance[mean]
	default:
		return x.variance[mean] + x.mean[variance]
	}
}

// betweenShare returns the greatest share of a variance that lies between the
// components. That of a conditional variance counts too, since it moves the deviation.
func (t *target) betweenShare(x *mixture) (greatest float64) {
	const rare = 1e-3 // a state's variance counts as at least this
	for i, v := range t.Vars {
		for d := 0; t.isInner[i] && d < max(t.joint.Dim(v), int(t.States[v])); d++ {
			mean, variance := t.element(x, i, d)
			total := t.totalVariance(x, i, d)
			if t.States[v] > 0 {
				total = max(total, rare)
			}
			share := x.variance[mean] / total
			if variance != none {
				share = max(share, x.variance[variance]/(4*total*total))
			}
			if !math.IsNaN(share) {
				greatest = max(greatest, share)
			}
		}
	}
	return greatest
}
