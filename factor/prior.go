package factor

import (
	"math"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/vec"
)

// Prior returns the factor that is the belief b, on one variable: a discrete
// one for a Categorical, and otherwise a real one. Any of gonum's distributions
// becomes a belief through package belief's adapters.
//
// A Sample that does not know its target can only be reweighted: its kernel
// estimate is not offered as a density, so no method moves its particles.
func Prior(b belief.Belief) Factor {
	const name = "prior"
	if err := belief.Check(b); err != nil {
		return invalid(name, err)
	}
	h := &header{name: name, ports: []Port{Real("x", b.Dim())}}
	switch b := b.(type) {
	case interface {
		belief.Belief
		Form() *belief.Form
	}:
		return gaussianPrior(h, b, b.Form())
	case *belief.Categorical:
		h.ports[0].States = b.Len()
		values := make([]float64, b.Len())
		belief.LogProbs(values, b, [][]float64{indices(b.Len())})
		vec.Exp(values, values)
		if !isNormalised(b) {
			return &struct {
				table
				source
			}{table{h, values}, source{b}}
		}
		return &struct {
			conditionalTable
			source
		}{conditionalTable{table{h, values}}, source{b}}
	case *belief.Sample:
		if b.Estimated() {
			return &drawnPrior{h, source{b}}
		}
	case *belief.Dirichlet: // a step in space would leave the simplex
		if isNormalised(b) {
			return &drawnPrior{h, source{b}}
		}
	}
	if _, ok := b.(belief.Drawer); ok && isNormalised(b) {
		return &densePrior{drawnPrior{h, source{b}}}
	}
	return &struct {
		custom
		source
	}{custom{h, b}, source{b}}
}

func indices(n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = float64(i)
	}
	return x
}

func isNormalised(b belief.Belief) bool {
	_, logZ, err := belief.Normalise(b)
	return err == nil && math.Abs(logZ) < 1e-12
}

func gaussianPrior(h *header, b belief.Belief, form *belief.Form) Factor {
	if isConditionalForm(form, form.Dim) {
		return &struct {
			conditional
			source
		}{conditional{header: h, form: form}, source{b}}
	}
	if isNormalised(b) {
		if mean, cov, err := belief.Moments(b); err == nil {
			if g, err := belief.NewGaussian(mean, cov); err == nil && isConditionalForm(g.Form(), g.Dim()) {
				return gaussianPrior(h, b, g.Form())
			}
		}
	}
	return &struct {
		linear
		source
	}{linear{header: h, form: form}, source{b}}
}

// isConditionalForm reports whether the form is a normal distribution of its first dim coordinates, with no more to it.
func isConditionalForm(f *belief.Form, dim int) bool {
	if len(f.B) != dim || f.Tilt != nil || f.LogScale != 0 {
		return false
	}
	for i := range dim {
		for j, a := range f.A[i*f.Dim:][:dim] {
			if i == j && a != 1 || i != j && a != 0 {
				return false
			}
		}
	}
	return true
}

type source struct{ belief belief.Belief }

func (s source) Belief() belief.Belief { return s.belief }

type drawnPrior struct {
	*header
	source
}

func (p *drawnPrior) Draw(dst, _ [][]float64, rng *vec.Rand) {
	if err := p.belief.(belief.Drawer).Draw(dst, rng); err != nil {
		for _, column := range dst {
			vec.Fill(column, math.NaN())
		}
	}
}

type densePrior struct{ drawnPrior }

func (p *densePrior) LogDensity(dst []float64, x [][]float64) { belief.LogProbs(dst, p.belief, x) }
