package ep

import "github.com/loupe/loupe/internal/special"

// A table's points are in standard deviations, evenly spaced about the mean.
const (
	tablePoints = 33
	tableStep   = 1.0 / 3
	tableMiddle = tablePoints / 2
)

// A table holds a function of one variable on a grid, and interpolates it by the
// parabola through the nearest three points. The slope of that is continuous.
type table [tablePoints]float32

// fill keeps the values, and reports whether all are finite.
func (t *table) fill(values []float64) bool {
	for i, x := range values {
		t[i] = float32(x)
		if !special.Finite(float64(t[i])) {
			return false
		}
	}
	return true
}

// locate returns the grid point nearest z, how far z is from it in steps, and
// whether that point has two neighbours.
func locate(z float64) (k int, d float64, ok bool) {
	x := z*(1/tableStep) + tableMiddle
	k = int(x + 0.5)
	return k, x - float64(k), x >= 0.5 && x < tablePoints-1.5
}

// values sets dst to the function at z, and reports whether all z are on the grid.
func (t *table) values(dst, z []float64) bool {
	for i, x := range z {
		k, d, ok := locate(x)
		if !ok {
			return false
		}
		left, middle, right := float64(t[k-1]), float64(t[k]), float64(t[k+1])
		dst[i] = middle + d*(right-left+d*(right+left-2*middle))/2
	}
	return true
}

// slopes is like values, for the derivative.
func (t *table) slopes(dst, z []float64) bool {
	for i, x := range z {
		k, d, ok := locate(x)
		if !ok {
			return false
		}
		left, middle, right := float64(t[k-1]), float64(t[k]), float64(t[k+1])
		dst[i] = ((right-left)/2 + d*(right+left-2*middle)) * (1 / tableStep)
	}
	return true
}
