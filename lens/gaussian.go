package lens

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/internal/points"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// A hasForm belief is Gaussian, in the wide sense that takes in Flat and Dirac.
type hasForm interface{ Form() *belief.Form }

// form returns b as a Gaussian function, or nil if it is none.
func (b *block) form() *belief.Form {
	if b.isPoint() {
		return belief.Point(points.At(nil, b.x, 0)...).Form()
	}
	if g, ok := b.law.(hasForm); ok {
		return g.Form()
	}
	return nil
}

// fixed returns the number of real directions along which b is certain.
func (b *block) fixed() (n int) {
	if b.isList() {
		reals, _ := b.wires.split(func(w *wire) bool { return w.States == 0 })
		return reals.dim()
	}
	var rows sqrtinfo.Rows
	if f := b.form(); f != nil && rows.Whiten(f.Dim, f.A, f.B, f.Cov) == nil {
		for _, v := range rows.Var {
			if v == 0 {
				n++
			}
		}
	}
	return n
}

// A piece is a Gaussian function of some wires, which may repeat.
type piece struct {
	form  *belief.Form
	wires wires
}

// piecesOf returns the blocks as pieces, if they are all Gaussian.
func piecesOf(blocks []*block) (pieces []piece, ok bool) {
	for _, b := range blocks {
		form := b.form()
		if form == nil {
			return nil, false
		}
		pieces = append(pieces, piece{form, b.wires})
	}
	return pieces, true
}

// coords returns the positions of the coordinates of some wires, among those of all.
func coords(some, all wires) (at []int) {
	first, n := make(map[*wire]int, len(all)), 0
	for _, w := range all {
		first[w], n = n, n+w.Dim
	}
	for _, w := range some {
		for d := range w.Dim {
			at = append(at, first[w]+d)
		}
	}
	return at
}

// maxDense bounds the coordinates of a joint Gaussian.
const maxDense = 4096

// multiply returns the product of the pieces, scale included, on the wires ws.
func multiply(ws wires, pieces ...piece) (*belief.Gaussian, error) {
	n, m := ws.dim(), 0
	if n > maxDense {
		return nil, fmt.Errorf("%w: a joint Gaussian of %d coordinates is over %d", ErrTooLarge, n, maxDense)
	}
	for _, p := range pieces {
		m += len(p.form.B)
	}
	all := &belief.Form{Dim: n, A: make([]float64, m*n), Cov: make([]float64, m*m)}
	for _, p := range pieces {
		f, cols, first := p.form, coords(p.wires, ws), len(all.B)
		for i := range f.B {
			for j, c := range cols {
				all.A[(first+i)*n+c] += f.A[i*f.Dim+j]
			}
			copy(all.Cov[(first+i)*m+first:], f.Cov[i*len(f.B):][:len(f.B)])
		}
		if len(f.Tilt) > 0 && all.Tilt == nil {
			all.Tilt = make([]float64, n)
		}
		for j, t := range f.Tilt {
			all.Tilt[cols[j]] += t
		}
		all.B, all.LogScale = append(all.B, f.B...), all.LogScale+f.LogScale
	}
	return belief.GaussianFromForm(all)
}

func gaussianMarginal(b *block, ws wires) (*block, error) {
	g, ok := b.law.(*belief.Gaussian)
	var err error
	if !ok {
		if g, err = belief.GaussianFromForm(b.form()); err != nil {
			return nil, err
		}
	}
	once := distinct(ws)
	if g, err = g.Marginal(coords(once, b.wires)...); err == nil && len(once) < len(ws) {
		copies := mat.NewDense(ws.dim(), once.dim(), nil)
		for i, j := range coords(ws, once) {
			copies.Set(i, j, 1)
		}
		g, err = g.Push(copies, nil)
	}
	return &block{wires: ws, law: g}, err
}

// A formFactor is a Gaussian function as a factor.
type formFactor struct {
	ports Space
	form  *belief.Form
}

func (f *formFactor) Name() string         { return "Gaussian lens" }
func (f *formFactor) Ports() []factor.Port { return f.ports }
func (f *formFactor) Form() *belief.Form   { return f.form }

// A regression is a conditional whose form has unit upper triangular rows: each
// coordinate that it draws is noise plus a linear function of the later ones.
type regression struct{ formFactor }

// regress returns Bayes' rule for a joint Gaussian: the conditional of the drawn
// wires given the rest. The joint may be singular.
func regress(joint piece, drawn, given wires) (*regression, error) {
	f, all := joint.form, slices.Concat(drawn, given)
	var rows sqrtinfo.Rows
	if err := rows.Whiten(f.Dim, f.A, f.B, f.Cov); err != nil {
		return nil, err
	}
	cols := make([]int32, f.Dim)
	for j, c := range coords(joint.wires, all) {
		cols[j] = int32(c)
	}
	k, n := drawn.dim(), f.Dim
	var t sqrtinfo.Gaussian
	t.Reset(n)
	t.AddRows(&rows, cols)
	t.AddTilt(f.Tilt, cols)
	if _, err := t.Eliminate(k); err != nil {
		return nil, fmt.Errorf("%w: neither the prior nor the output gives every input a scale", err)
	}
	form := &belief.Form{Dim: n, A: make([]float64, k*n), B: t.B[:k], Cov: make([]float64, k*k)}
	for i := range k {
		form.A[i*n+i], form.Cov[i*k+i] = 1, t.Var[i]
		for j := i + 1; j < n; j++ {
			form.A[i*n+j] = -t.R[i*t.Stride+j]
		}
	}
	return &regression{formFactor{all.space(), form}}, nil
}

// Draw fills dst, a block of all the drawn wires.
func (c *regression) Draw(dst, given [][]float64, rng *vec.Rand) {
	for _, row := range dst {
		rng.Normal(row)
	}
	c.push(dst, given)
}

// push turns standard normal noise into draws, in place.
func (c *regression) push(x, given [][]float64) {
	f, all := c.form, slices.Concat(x, given)
	for i, v := range slices.Backward(x) {
		vec.Affine(v, math.Sqrt(f.Cov[i*len(x)+i]), v, f.B[i])
		for j := i + 1; j < f.Dim; j++ {
			if a := f.A[i*f.Dim+j]; a != 0 {
				vec.AddScaled(v, v, -a, all[j])
			}
		}
	}
}

// sigmaPoints returns 2n points with the mean and covariance of a Gaussian
// block. The mean of any quadratic over them is its exact expectation.
func sigmaPoints(b *block) (*block, error) {
	c, err := regress(piece{b.form(), b.wires}, b.wires, nil)
	if err != nil {
		return nil, err
	}
	n := b.wires.dim()
	x := belief.NewBlock(n, 2*n)
	for d, row := range x {
		row[2*d], row[2*d+1] = math.Sqrt(float64(n)), -math.Sqrt(float64(n))
	}
	c.push(x, nil)
	return evenly(b.wires, x, 2*n, 0), nil
}

// softened returns g without its exact constraints.
func softened(g *belief.Gaussian) (*belief.Gaussian, error) {
	f := g.Form()
	var soft []int
	for i := range f.B {
		if f.Cov[i*len(f.B)+i] > 0 {
			soft = append(soft, i)
		}
	}
	s := &belief.Form{Dim: f.Dim, Tilt: f.Tilt, LogScale: f.LogScale}
	for _, i := range soft {
		s.A, s.B = append(s.A, f.A[i*f.Dim:][:f.Dim]...), append(s.B, f.B[i])
		for _, j := range soft {
			s.Cov = append(s.Cov, f.Cov[i*len(f.B)+j])
		}
	}
	return belief.GaussianFromForm(s)
}
