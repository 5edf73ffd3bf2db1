package learn

import (
	"math"
	"slices"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

// A scatter draws starts for the search, given the best maximum so far.
type scatter struct {
	axes         []axis
	start, found []float64 // where the data do not determine an axis, found is the start too
	size         []float64 // of a draw on each axis
	locations    []int     // the unbounded axes
	determined   []int     // those of them that the data determine
}

// scatter gives a log or a logit a fixed spread. A location has units of its own,
// so its spread is how far it moved, or else its error from one reading.
func (o *objective) scatter(best summit, d graph.Diagnostics) *scatter {
	const spread = 1.5
	hidden := 1
	for _, part := range d.Parts {
		hidden += part.Variables
	}
	s := &scatter{axes: o.axes, size: slices.Repeat([]float64{spread}, len(o.axes))}
	var sizes []float64 // of the determined locations, in their own units
	for i, a := range o.axes {
		start := a.position(a.start)
		s.start, s.found = append(s.start, start), append(s.found, start)
		if !a.bounded() {
			s.locations = append(s.locations, i)
		}
		if !o.determines(best, i) {
			continue
		}
		s.found[i] = best.u[i]
		if !a.bounded() {
			s.determined = append(s.determined, i)
			s.size[i] = max(math.Abs(best.u[i]-start), best.scale[i]*math.Sqrt(float64(hidden)))
			sizes = append(sizes, s.size[i]*a.unit)
		}
	}
	slices.Sort(sizes)
	for _, i := range s.locations {
		if len(sizes) > 0 && !slices.Contains(s.determined, i) { // such as the mean of a component that has no readings
			s.size[i] = sizes[len(sizes)/2] / o.axes[i].unit
		}
	}
	return s
}

// determines reports whether a standard error either way on axis i costs about the ½ that it should.
func (o *objective) determines(best summit, i int) bool {
	if !best.measured() {
		return false
	}
	direction := make([]float64, len(o.axes))
	direction[i] = best.scale[i]
	for _, sign := range []float64{1, -1} {
		rise := o.height(moved(best.u, sign, direction)) - best.height
		if !(0.05 < rise && rise < 5) {
			return false
		}
	}
	return true
}

// draw returns start number n. The starts lie by turns around the caller's, around
// it with the locations kept close, and around the maximum.
func (s *scatter) draw(n int, rng *vec.Rand) []float64 {
	const closer = 0.2
	u, centre := make([]float64, len(s.axes)), s.start
	rng.Normal(u)
	vec.Mul(u, u, s.size)
	if n%3 > 0 {
		for _, i := range s.locations {
			u[i] *= closer
		}
	}
	if n%3 == 2 {
		centre = s.joined(n / 3)
	}
	vec.Add(u, u, centre)
	return u
}

// joined returns the maximum with one location moved onto another, for pair number
// k. So a component that is to spare can split one that is overstretched.
func (s *scatter) joined(k int) []float64 {
	u := slices.Clone(s.found)
	if len(s.determined) == 0 || len(s.locations) < 2 {
		return u
	}
	n := len(s.locations)
	i, j := s.locations[k%n], s.determined[(k+1+k/n)%len(s.determined)]
	u[i] = u[j] * s.axes[j].unit / s.axes[i].unit
	return u
}

// shape returns the curvature in whose round coordinates the draws have unit size.
func (s *scatter) shape() curvature {
	c := curvature{values: slices.Repeat([]float64{1}, len(s.size))}
	for i, size := range s.size {
		direction := make([]float64, len(s.size))
		direction[i] = size
		c.directions = append(c.directions, direction)
	}
	return c
}
