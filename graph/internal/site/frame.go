package site

import (
	"math"

	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/vec"
)

// A frame is the Cholesky factorisation of an n×n covariance of rank k, as a
// change of coordinates: x = rootᵀ·z and z = whiten·x, where z is standard.
type frame struct {
	n, k         int
	root, whiten []float64 // both k×n
	logDet       float64   // of the root, when k = n
	rest         []float64
}

// factor skips each coordinate that those before it determine.
func (f *frame) factor(cov []float64, n int) {
	const determined = 1e-13 // the share of a variance that rounding may leave
	f.n, f.k, f.logDet = n, 0, 0
	f.root, f.whiten, f.rest = dense.Zeros(f.root, n*n), dense.Zeros(f.whiten, n*n), append(f.rest[:0], cov...)
	for i := range n {
		pivot := f.rest[i*n+i]
		if !(pivot > determined*math.Abs(cov[i*n+i])) {
			continue
		}
		sd := math.Sqrt(pivot)
		root, whiten := f.root[f.k*n:][:n], f.whiten[f.k*n:][:n]
		whiten[i] = 1 / sd
		for p := range f.k {
			addScaled(whiten, -f.root[p*n+i]/sd, f.whiten[p*n:])
		}
		addScaled(root[i:], 1/sd, f.rest[i*n+i:])
		for j := i + 1; j < n; j++ {
			addScaled(f.rest[j*n+j:(j+1)*n], -root[j], root[j:])
		}
		f.k++
		f.logDet += math.Log(sd)
	}
	f.root, f.whiten = f.root[:f.k*n], f.whiten[:f.k*n]
}

// inverse returns the inverse of the matrix that was factored, in dst.
func (f *frame) inverse(dst []float64) []float64 {
	dst = dense.Zeros(dst, f.n*f.n)
	for p := range f.k {
		row := f.whiten[p*f.n:][:f.n]
		for i, x := range row {
			addScaled(dst[i*f.n:][:f.n], x, row)
		}
	}
	return dst
}

// place sets the block x to mean + rootᵀ·z, for the block z.
func (f *frame) place(x [][]float64, mean []float64, z [][]float64) {
	for d, column := range x {
		vec.Fill(column, mean[d])
		for p := range f.k {
			if c := f.root[p*f.n+d]; c != 0 {
				vec.AddScaled(column, column, c, z[p])
			}
		}
	}
}

// The matrices here are a few numbers wide, too small for a kernel to repay its call.

func addScaled(y []float64, a float64, x []float64) {
	for i := range y {
		y[i] += a * x[i]
	}
}

func dot(x, y []float64) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

// times returns A·x in dst, where A is k×len(x).
func times(dst, a []float64, k int, x []float64) []float64 {
	dst = dst[:0]
	for p := range k {
		dst = append(dst, dot(x, a[p*len(x):]))
	}
	return dst
}

// addTransposed adds Aᵀ·z to y, where A is len(z)×len(y).
func addTransposed(y, a, z []float64) {
	for p, c := range z {
		addScaled(y, c, a[p*len(y):])
	}
}

// narrow returns A·S·Aᵀ in dst, where A is k×n and S is symmetric.
func (w *Worker) narrow(dst, a []float64, k, n int, s []float64) []float64 {
	dst = dense.Zeros(dst, k*k)
	for p := range k {
		w.row = times(w.row, s, n, a[p*n:][:n])
		for q := range p + 1 {
			dst[p*k+q] = dot(w.row, a[q*n:])
			dst[q*k+p] = dst[p*k+q]
		}
	}
	return dst
}

// addWidened adds Aᵀ·S·A to dst, where A is k×n and S is symmetric.
func (w *Worker) addWidened(dst, a []float64, k, n int, s []float64) {
	for p := range k {
		w.row = dense.Zeros(w.row, n)
		addTransposed(w.row, a, s[p*k:][:k])
		for i, c := range a[p*n:][:n] {
			addScaled(dst[i*n:][:i+1], c, w.row)
		}
	}
	for i := range n {
		for j := range i {
			dst[j*n+i] = dst[i*n+j]
		}
	}
}

func addDiagonal(a []float64, k int, c float64) {
	for i := range k {
		a[i*k+i] += c
	}
}

// A Block is reusable room for points, by dimension.
type Block struct {
	store   []float64
	columns [][]float64
}

// Size returns n points with dim coordinates, of any value. It overwrites the last ones.
func (b *Block) Size(dim, n int) [][]float64 {
	b.store, b.columns = sized(b.store, dim*n), b.columns[:0]
	for d := range dim {
		b.columns = append(b.columns, b.store[d*n:][:n])
	}
	return b.columns
}

// sized returns n numbers of any value, in buf if it has room.
func sized(buf []float64, n int) []float64 {
	if cap(buf) < n {
		return make([]float64, n, 2*n)
	}
	return buf[:n]
}
