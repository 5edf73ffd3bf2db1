package ratio

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/vec"
)

// maxLandmarks bounds the cost of asking whether a point is in range.
const maxLandmarks = 128

// An extent is the region in which a fit saw data: their box, less any large
// holes and empty corners. Distances are measured with the box as the unit
// cube, after heavy tails have been drawn in.
type extent struct {
	cube      scaler
	low, high []float64 // the box, in the data's own units
	landmarks []float32 // row-major; every point of the data is within radius of one
	radius    float64
	// margin is how far past the data the ratio is still trusted. For a large
	// normal sample it is about two deviations; a small one shows less of its tails.
	margin float64
}

// The margins of a large sample, as shares of the data's range. A fit is followed
// some way down a slope that it has seen, so a posterior gets the wide one. It
// cannot know of another peak just past its data, so a prior gets the narrow one.
const posteriorMargin, priorMargin = 0.25, 0.05

func newExtent(t *task, scale scaler) *extent {
	e := &extent{cube: slices.Clone(scale), margin: posteriorMargin + 10/t.ess}
	for d := range e.cube {
		column := t.column(d)
		ends := []float64{floats.Min(column), vec.Max(column)}
		e.low, e.high = append(e.low, ends[0]), append(e.high, ends[1])
		if a := &e.cube[d]; a.gain > 0 {
			ends = a.warp(ends, ends)
			a.centre, a.gain = ends[0], 1/(ends[1]-ends[0])
		}
	}
	rows := newTable(t, e.cube).rows
	// With many points to a landmark, a fresh point is no farther from one than the data are.
	most := min(maxLandmarks, len(rows)/t.dim/16)
	for e.radius = 0.125; !e.place(rows, most); {
		e.radius *= 1.25
	}
	return e
}

// forPrior returns the region that a prior on the first dim coordinates must keep
// to: the shadow of e on them, with the narrow margin.
func (e *extent) forPrior(dim int) *extent {
	shadow := &extent{
		cube: e.cube[:dim], low: e.low[:dim], high: e.high[:dim],
		radius: e.radius, margin: e.margin - posteriorMargin + priorMargin,
	}
	for landmark := range slices.Chunk(e.landmarks, len(e.cube)) {
		shadow.landmarks = append(shadow.landmarks, landmark[:dim]...)
	}
	return shadow
}

// place makes a landmark of each row that has none within the radius, and says
// whether few enough sufficed.
func (e *extent) place(rows []float32, most int) bool {
	e.landmarks = e.landmarks[:0]
	for z := range slices.Chunk(rows, len(e.cube)) {
		if e.near(z, e.radius) {
			continue
		}
		if len(e.landmarks) == most*len(z) {
			return false
		}
		e.landmarks = append(e.landmarks, z...)
	}
	return true
}

// near says whether some landmark is within the given distance of z.
func (e *extent) near(z []float32, distance float64) bool {
	limit := float32(distance * distance)
	for rest := e.landmarks; len(rest) >= len(z); rest = rest[len(z):] {
		var squares float32
		for d, l := range rest[:len(z)] {
			squares += (z[d] - l) * (z[d] - l)
		}
		if squares <= limit {
			return true
		}
	}
	return false
}

// strayColumn returns a coordinate in which point i of x, which is z in the
// cube, is far outside the box; or −1.
func (e *extent) strayColumn(x [][]float64, i int, z []float32) int {
	for d, a := range e.cube {
		if !(math.Abs(float64(z[d])-0.5) <= 0.5+e.margin) {
			return d
		}
		// A constant may have been through a text file, or single precision.
		if a.gain == 0 && math.Abs(x[d][i]-e.low[d]) > 1e-6*math.Abs(e.low[d]) {
			return d
		}
	}
	return -1
}

// outside says whether point i of x is out of range. z is scratch space.
func (e *extent) outside(x [][]float64, i int, z []float32) bool {
	e.cube.rows(z, x, i, i+1)
	return e.strayColumn(x, i, z) >= 0 || !e.near(z, e.radius+e.margin)
}

// firstOutside returns the first point of x that is out of range, or −1.
func (e *extent) firstOutside(x [][]float64) int {
	const chunk = 16 * tile
	n := len(x[0])
	first := slices.Repeat([]int{n}, n/chunk+1)
	par.For(len(first), func(_, c int) {
		z := make([]float32, len(x))
		for i := c * chunk; i < min((c+1)*chunk, n); i++ {
			if e.outside(x, i, z) {
				first[c] = i
				return
			}
		}
	})
	if i := slices.Min(first); i < n {
		return i
	}
	return -1
}

// shareOutside estimates how much of the weight w is out of range, from points
// evenly spaced in cumulative weight. It also returns one such point.
func (e *extent) shareOutside(x [][]float64, w []float64) (share float64, example int) {
	const probes = 1024
	z := make([]float32, len(x))
	sum, taken := 0.5, 0
	for i := range w {
		sum += w[i] * probes
		if hits := int(sum) - taken; hits > 0 {
			taken += hits
			if e.outside(x, i, z) {
				share, example = share+float64(hits)/probes, i
			}
		}
	}
	return share, example
}

// explain says why point i of x is out of range.
func (e *extent) explain(x [][]float64, i int, names []string) string {
	z := make([]float32, len(x))
	e.cube.rows(z, x, i, i+1)
	d := e.strayColumn(x, i, z)
	if d < 0 {
		return fmt.Sprintf("no point of the data is near %.4g", pointAt(x, i))
	}
	name := strconv.Itoa(d)
	if names != nil {
		name = strconv.Quote(names[d])
	}
	return fmt.Sprintf("column %s is %.4g, and the data run from %.4g to %.4g", name, x[d][i], e.low[d], e.high[d])
}
