package site

import (
	"math"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/vec"
)

// Skewness returns the largest skewness, in size, of any coordinate of f's output
// when its inputs have the law c. It is infinite if f is not finite there.
func (w *Worker) Skewness(f factor.Generative, c Component) (largest float64) {
	const points = 512
	sg := &w.sigma
	w.belief.factor(c.Cov, len(c.Mean))
	k := w.belief.k
	rule := ruleOf(k+f.NoiseDim(), [productDim + 1]int{}, max(points, 8*(k+f.NoiseDim())))
	count := len(rule.w)
	x, y := sg.x.Size(len(c.Mean), count), sg.y.Size(f.Ports()[0].Dim, count)
	w.belief.place(x, c.Mean, rule.z)
	f.Push(y, x, rule.z[k:])
	sg.t = sized(sg.t, count)
	for _, column := range y {
		vec.Affine(column, 1, column, -column[0]) // so that a constant has no variance at all
		vec.Affine(column, 1, column, -vec.Dot(rule.w, column))
		vec.Mul(sg.t, column, column)
		variance := vec.Dot(rule.w, sg.t)
		vec.Mul(sg.t, sg.t, column)
		switch {
		case math.IsNaN(variance):
			return math.Inf(1)
		case variance > 0:
			largest = max(largest, math.Abs(vec.Dot(rule.w, sg.t))/math.Pow(variance, 1.5))
		}
	}
	return largest
}
