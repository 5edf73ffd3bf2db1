package expr

import (
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// A Projection is Offset + Σ Coef[i]·x[Index[i]], on the coordinates x of a
// program's inputs or a factor's ports.
type Projection struct {
	Index  []int
	Coef   []float64
	Offset float64
}

// At returns the projection of the point x.
func (p Projection) At(x []float64) float64 {
	sum := 0.0
	for i, d := range p.Index {
		sum += p.Coef[i] * x[d]
	}
	return sum + p.Offset
}

// A row is a projection whose numbers may depend on parameters.
type row struct {
	index  []int
	coef   []tape.Number
	offset tape.Number
}

// row returns offset + Σ terms, whose atoms are inputs.
func (r recording) row(numbers *tape.Numbers, offset tape.Multiple, terms []tape.Term) row {
	out := row{make([]int, len(terms)), make([]tape.Number, len(terms)), numbers.Add(offset)}
	for i, t := range terms {
		out.index[i], out.coef[i] = int(t.Atom-r.inputs[0]), numbers.Add(t.Coef)
	}
	return out
}

// countInputs returns how many of the terms are multiples of inputs. They come first.
func (r recording) countInputs(terms []tape.Term) int {
	n := 0
	for n < len(terms) && r.At(terms[n].Atom).Op == tape.Leaf {
		n++
	}
	return n
}

func projections(rows []row, numbers []float64) []Projection {
	out := make([]Projection, len(rows))
	for k, r := range rows {
		out[k] = Projection{slices.Clone(r.index), make([]float64, len(r.coef)), r.offset.At(numbers)}
		for i, c := range r.coef {
			out[k].Coef[i] = c.At(numbers)
		}
	}
	return out
}

// An affine program has a row for each element.
type affine struct {
	width   int
	rows    []row
	numbers *tape.Program
}

// expand returns the affine form of the code, or nil if it has none.
func (c *code) expand() *affine {
	r := c.record()
	defer r.Release()
	a := &affine{width: len(r.inputs), rows: make([]row, len(r.elements))}
	expander := r.Expander(r.inputs)
	var numbers tape.Numbers
	for k, n := range r.elements {
		offset, terms := expander.Expand(n)
		if r.countInputs(terms) < len(terms) {
			return nil
		}
		a.rows[k] = r.row(&numbers, offset, terms)
	}
	a.numbers = numbers.Compile(r.Graph, r.params)
	return a
}

// IsAffine reports whether the program computes A·x + b. That is the same at all
// values of the parameters.
func (p *Program) IsAffine() bool { return p.code.affine.get(p.code.expand) != nil }

// Affine returns A, row-major, and b if the program computes A·x + b.
func (p *Program) Affine() (a, b []float64, ok bool) {
	form := p.code.affine.get(p.code.expand)
	if form == nil {
		return nil, nil, false
	}
	numbers := form.numbers.Values(p.values)
	a, b = make([]float64, len(form.rows)*form.width), make([]float64, len(form.rows))
	for k, r := range form.rows {
		b[k] = r.offset.At(numbers)
		for i, d := range r.index {
			a[k*form.width+d] = r.coef[i].At(numbers)
		}
	}
	return a, b, true
}

// Projections returns the program's elements if it is affine. It is the sparse
// form of [Program.Affine].
func (p *Program) Projections() (elements []Projection, ok bool) {
	form := p.code.affine.get(p.code.expand)
	if form == nil {
		return nil, false
	}
	return projections(form.rows, form.numbers.Values(p.values)), true
}
