package gauss_test

import "testing"

// L·Lᵀ, applied to the identity, must be the covariance. One variable is wider than a band.
func TestRoot(t *testing.T) {
	m := newModel(5)
	a, b, c, d := m.variable(2, false), m.variable(21, false), m.variable(3, false), m.variable(1, false)
	m.add(m.conditional(2, 0, 2, 64), a)
	m.add(m.conditional(21, 2, 21, 64), b, a)
	m.add(m.conditional(3, 2, 1, 64), c, a)
	m.add(m.conditional(1, 3, 1, 64), d, c)
	m.add(m.conditional(1, 3, 1, 64), m.variable(1, true), a, d)
	want := m.oracle().solve()
	sol, err := m.solve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, vars := range [][]int32{{a, b, c, d}, {d}, {b}} {
		root, err := sol.Root(vars)
		if err != nil {
			t.Fatal(err)
		}
		const lanes = 28
		x, scratch := make([]float64, root.Dim()*lanes), make([]float64, root.ScratchLen(lanes))
		var rows []int
		for _, v := range vars {
			for i := range m.Dim(v) {
				x[(root.Row(v)+i)*lanes+len(rows)] = 1
				rows = append(rows, root.Row(v)+i)
			}
		}
		root.MulTransposed(x, scratch, lanes)
		root.Mul(x, scratch, lanes)
		var got []float64
		for _, row := range rows {
			got = append(got, x[row*lanes:][:len(rows)]...)
		}
		near(t, "covariance", got, want.moments(m.freeColumns(vars...))[len(rows):], 1e-8)
	}
}
