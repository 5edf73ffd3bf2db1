package nest

import (
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
)

// A fixing is a factor that is linear-Gaussian in some ports once the others are fixed.
type fixing struct {
	factor.Factor
	kind  int32
	ports []int // by port: its place among the fixed variables, or none
	rows  int
	// program has, for each row, its coefficients, its offset and its variance; and then the log of the scale.
	program *tape.Program
}

// newFixing reads the factor's formula. It returns nil if that is not Gaussian.
func (w *sweeps) newFixing(kind int32, ports []int) *fixing {
	f := &fixing{Factor: w.block.Factors[kind], kind: kind, ports: ports}
	formula, ok := factor.FormulaOf(f.Factor)
	if !ok || formula.LogDensity == nil {
		return nil
	}
	g := tape.New()
	var inputs, variables []node
	var columns []int
	fixedLeaves, values, width := make([][]node, len(w.fixed)), make([][]node, len(ports)), 0
	for i, v := range w.fixed {
		fixedLeaves[i] = g.Leaves(w.block.Dim(v))
		inputs = append(inputs, fixedLeaves[i]...)
	}
	for port, p := range f.Ports() {
		if ports[port] != none {
			values[port] = fixedLeaves[ports[port]]
		} else {
			values[port] = g.Leaves(p.Dim)
			for d, leaf := range values[port] {
				variables, columns = append(variables, leaf), append(columns, width+d)
			}
		}
		width += p.Dim
	}
	recorder := expr.NewRecorder(g)
	terms := split(g, g.Sum(recorder.Record(formula.LogDensity, formula.Inputs, values)...))
	d := divide(g, terms, squaresOf(g, terms), variables, nil)
	if len(d.others) > 0 || len(recorder.Params) > 0 {
		return nil
	}
	logScale := total(g, slices.DeleteFunc(terms, func(t term) bool { return d.degree(t.n) != fixed }))
	var outputs []node
	for _, q := range d.squares {
		row, residual := make([]node, width), d.form(q.residual)
		for _, e := range residual.entries {
			row[columns[e.variable]] = e.coef
		}
		outputs = append(append(outputs, row...), g.Scale(-1, residual.offset), g.Unary(tape.Inv, q.weight))
		logScale = g.AddScaled(g.Add(logScale, g.Const(special.LogSqrt2Pi)), -0.5, g.Unary(tape.Log, q.weight))
	}
	f.rows, f.program = len(d.squares), g.Compile(append(outputs, logScale), inputs, nil)
	return f
}

// at returns the factor at some values of the fixed variables. Given none, it is one of the same shape.
func (f *fixing) at(values []float64) factor.Factor {
	numbers := slices.Repeat([]float64{1}, f.program.Outputs())
	if values != nil {
		m := f.program.Machine(1, nil)
		copy(m.Inputs(len(values)), values)
		m.Run()
		m.Gather(numbers, 0)
	}
	form := &belief.Form{Cov: make([]float64, f.rows*f.rows), LogScale: numbers[len(numbers)-1]}
	for _, p := range f.Ports() {
		form.Dim += p.Dim
	}
	for i := range f.rows {
		row := numbers[i*(form.Dim+2):]
		form.A, form.B, form.Cov[i*f.rows+i] = append(form.A, row[:form.Dim]...), append(form.B, row[form.Dim]), row[form.Dim+1]
	}
	return &linear{f.Factor, form}
}

type linear struct {
	factor.Factor
	form *belief.Form
}

func (l *linear) Name() string       { return factor.Name(l.Factor) }
func (l *linear) Form() *belief.Form { return l.form }
