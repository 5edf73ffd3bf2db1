package ratio

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/vec"
)

const (
	// groups is the number of independent parts into which the data are dealt.
	// Every model is fitted several times, each time without some groups. Those
	// give its held-out loss, and the differences between the fits give its error.
	groups = 16
	// MinPoints is the least effective size of a sample that can be fitted or checked.
	MinPoints = 2 * groups
	// largest bounds a coordinate, so that its square is finite.
	largest = 1e150
	// tile is the number of points that are transformed at a time.
	tile = 256
)

// points is a block with weights.
type points struct {
	x [][]float64
	w []float64
}

// A class is a sample, dealt into groups. Its weights sum to 1 over all of them.
type class [groups]points

// A part is one class's points in one group. Point i counts for |share|·w[i] of
// the loss. share is positive for p and negative for q.
type part struct {
	points
	share float64
}

// A task is the problem of telling p from q, with half the weight on each.
// Every group begins with its points from p.
type task struct {
	dim, thetaDim int
	parts         [groups][]part
	ess           float64               // the smaller of the two effective sizes
	contests      [groups][][][]float64 // for pairs
}

// twoSamples returns the task of telling p from q.
func twoSamples(p, q *class) *task {
	t := &task{dim: len(p[0].x), ess: min(p.ess(), q.ess())}
	for g := range t.parts {
		t.parts[g] = []part{{p[g], 0.5}, {q[g], -0.5}}
	}
	return t
}

// sampleClasses checks two samples and deals them.
func sampleClasses(p, q *belief.Sample, s *settings) (cp, cq *class, err error) {
	if p == nil || q == nil {
		return nil, nil, fmt.Errorf("ratio: a sample is nil")
	}
	if p.Dim() != q.Dim() {
		return nil, nil, fmt.Errorf("ratio: p has %d columns and q has %d", p.Dim(), q.Dim())
	}
	if err := s.checkNames(p.Dim()); err != nil {
		return nil, nil, err
	}
	if cp, err = deal("p", p.Points(), p.LogWeights(), s.rand(streamDeal, 0)); err != nil {
		return nil, nil, err
	}
	cq, err = deal("q", q.Points(), q.LogWeights(), s.rand(streamDeal, 1))
	return cp, cq, err
}

// pairs returns the task of telling simulated pairs (θ, x) from mismatched ones.
func pairs(theta, x [][]float64, s *settings) (*task, error) {
	if len(theta) == 0 || len(x) == 0 {
		return nil, fmt.Errorf("ratio: θ has %d columns and x has %d: each needs one", len(theta), len(x))
	}
	if len(theta[0]) != len(x[0]) {
		return nil, fmt.Errorf("ratio: θ has %d rows and x has %d: they must be paired", len(theta[0]), len(x[0]))
	}
	if err := s.checkNames(len(theta) + len(x)); err != nil {
		return nil, err
	}
	joint, err := deal("(θ, x)", slices.Concat(theta, x), nil, s.rand(streamDeal, 0))
	if err != nil {
		return nil, err
	}
	// Mismatches cost nothing to make, so a small set of pairs gets more of them.
	n := len(x[0])
	shifts := min(max(100_000/n, 2), 15, n/groups-1)
	t := &task{dim: len(theta) + len(x), thetaDim: len(theta), ess: float64(n)}
	for g, matched := range joint {
		t.parts[g], t.contests[g] = []part{{matched, 0.5}}, contests(matched.x, t.thetaDim)
		wrapped := make([][]float64, t.thetaDim)
		for d := range wrapped {
			wrapped[d] = slices.Concat(matched.x[d], matched.x[d][:shifts])
		}
		for k := 1; k <= shifts; k++ { // each x with the θ from k rows further on
			shifted := append(window(wrapped, k, k+len(matched.w)), matched.x[t.thetaDim:]...)
			t.parts[g] = append(t.parts[g], part{points{shifted, matched.w}, -0.5 / float64(shifts)})
		}
	}
	return t, nil
}

// deal shuffles the points that have any weight, and cuts them into groups.
func deal(name string, x [][]float64, logW []float64, rng *vec.Rand) (*class, error) {
	if err := checkRectangle(x); err != nil {
		return nil, err
	}
	if err := checkBlock(x); err != nil {
		return nil, fmt.Errorf("ratio: %s: %w", name, err)
	}
	weights := normalise(logW, len(x[0]))
	order := make([]int32, 0, len(weights))
	for i, w := range weights {
		if w > 0 {
			order = append(order, int32(i))
		}
	}
	shuffle(order, rng)
	c := new(class)
	for g := range c {
		rows := order[g*len(order)/groups : (g+1)*len(order)/groups]
		c[g] = points{gatherBlock(x, rows), gather(weights, rows)}
	}
	if len(order) == 0 {
		return nil, fmt.Errorf("ratio: %s has no points", name)
	}
	if ess := c.ess(); math.Round(ess) < MinPoints {
		return nil, fmt.Errorf("%w: %s is worth %.0f independent points: a ratio needs at least %d", ErrDegenerate, name, ess, MinPoints)
	}
	return c, nil
}

// checkRectangle returns an error unless x's columns have one length.
func checkRectangle(x [][]float64) error {
	for d, column := range x {
		if len(column) != len(x[0]) {
			return fmt.Errorf("ratio: column %d has %d rows and column 0 has %d", d, len(column), len(x[0]))
		}
	}
	return nil
}

// checkBlock returns an error unless x holds only ordinary numbers.
func checkBlock(x [][]float64) error {
	for d, column := range x {
		for i, v := range column {
			if !(math.Abs(v) <= largest) {
				return fmt.Errorf("row %d, column %d is %v: values must lie within ±%g", i, d, v, largest)
			}
		}
	}
	return nil
}

// normalise returns n weights that sum to 1. logW is nil for equal ones.
func normalise(logW []float64, n int) []float64 {
	w := make([]float64, n)
	if logW == nil {
		vec.Fill(w, 1/float64(n))
		return w
	}
	vec.Affine(w, 1, logW, -vec.LogSumExp(logW))
	vec.Exp(w, w)
	return w
}

// shuffle is Fisher and Yates's, without the indirect calls of math/rand's: it
// runs on one core in every epoch.
func shuffle(order []int32, rng *vec.Rand) {
	var buffer [tile]float64
	for left := len(order); left > 1; {
		uniforms := buffer[:min(left-1, tile)]
		rng.Uniform(uniforms)
		for _, u := range uniforms {
			j := int(u * float64(left))
			left--
			order[left], order[j] = order[j], order[left]
		}
	}
}

func gather(values []float64, rows []int32) []float64 {
	picked := make([]float64, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}

func gatherBlock(x [][]float64, rows []int32) [][]float64 {
	picked := make([][]float64, len(x))
	for d, column := range x {
		picked[d] = gather(column, rows)
	}
	return picked
}

// ess returns the effective sample size 1/Σw².
func (c *class) ess() float64 {
	squares := 0.0
	for _, p := range c {
		squares += vec.Dot(p.w, p.w)
	}
	return 1 / squares
}

// seen returns the parts of group g that are data, and not mismatches made from it.
func (t *task) seen(g int) []part {
	if t.thetaDim > 0 {
		return t.parts[g][:1]
	}
	return t.parts[g]
}

// column returns a copy of coordinate d of all the data.
func (t *task) column(d int) []float64 {
	var pieces [][]float64
	for g := range groups {
		for _, p := range t.seen(g) {
			pieces = append(pieces, p.x[d])
		}
	}
	return slices.Concat(pieces...)
}

// window returns a view of points lo to hi of the block x.
func window(x [][]float64, lo, hi int) (view [][]float64) {
	for _, column := range x {
		view = append(view, column[lo:hi])
	}
	return view
}

// pointAt returns point i of the block x.
func pointAt(x [][]float64, i int) []float64 {
	point := make([]float64, len(x))
	for d, column := range x {
		point[d] = column[i]
	}
	return point
}
