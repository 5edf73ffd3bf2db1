// Package points works on blocks of points, which are stored by dimension:
// x[d][i] is coordinate d of point i.
package points

import (
	"slices"

	"encoding/binary"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/loupe/loupe/vec"
)

// New returns a block of n points with dim coordinates, all zero.
func New(dim, n int) [][]float64 {
	data := make([]float64, dim*n)
	x := make([][]float64, dim)
	for d := range x {
		x[d] = data[d*n : (d+1)*n : (d+1)*n]
	}
	return x
}

// One views a point as a block.
func One(point []float64) [][]float64 {
	x := make([][]float64, len(point))
	for d := range x {
		x[d] = point[d : d+1 : d+1]
	}
	return x
}

// At returns point i of x, in the storage of dst.
func At(dst []float64, x [][]float64, i int) []float64 {
	dst = dst[:0]
	for _, row := range x {
		dst = append(dst, row[i])
	}
	return dst
}

// Pick returns the points of x at the given positions.
func Pick(x [][]float64, at []int) [][]float64 {
	picked := New(len(x), len(at))
	for d, row := range x {
		for k, i := range at {
			picked[d][k] = row[i]
		}
	}
	return picked
}

// Key returns a map key for a point, in the storage of dst.
func Key(dst []byte, point []float64) []byte {
	dst = dst[:0]
	for _, v := range point {
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v+0)) // −0 + 0 is 0
	}
	return dst
}

// Centre sets dst to one coordinate less its mean, which it returns, for weights
// that sum to one. Measuring from the heaviest point makes a constant come out as exactly zero.
func Centre(dst, row, w []float64) float64 {
	from := row[floats.MaxIdx(w)]
	vec.Affine(dst, 1, row, -from)
	shift := vec.Dot(dst, w)
	vec.Affine(dst, 1, dst, -shift)
	return from + shift
}

// Moments returns the mean and the row-major covariance, for weights that sum to one.
func Moments(x [][]float64, w []float64) (mean, cov []float64) {
	n := len(x)
	mean, cov = make([]float64, n), make([]float64, n*n)
	centred, weighted := New(n, len(w)), make([]float64, len(w))
	for i := range x {
		mean[i] = Centre(centred[i], x[i], w)
		vec.Mul(weighted, centred[i], w)
		for j := range i + 1 {
			cov[i*n+j] = vec.Dot(weighted, centred[j])
			cov[j*n+i] = cov[i*n+j]
		}
	}
	return mean, cov
}

// Transpose turns a block by dimension into one by point, or back.
func Transpose(rows [][]float64) [][]float64 {
	out := slices.Collect(slices.Chunk(make([]float64, len(rows)*len(rows[0])), len(rows)))
	for i, row := range rows {
		for j, x := range row {
			out[j][i] = x
		}
	}
	return out
}
