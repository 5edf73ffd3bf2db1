package factor

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

// A Formula is a factor written out as expressions, with its parameters left in.
// From it a method reads whatever is true of the factor once some ports are
// fixed: that it is Gaussian, a table, or conjugate.
type Formula struct {
	// Inputs has one input for each port, and then one for the noise if there is any.
	Inputs []expr.Input
	// LogDensity is the sum of these elements. It is nil for a singular factor.
	LogDensity expr.Expr
	// Output is set for a singular factor: port 0 as a function of the other
	// ports and of standard normal noise.
	Output expr.Expr
	// Simplex says that port 0 sums to 1. The density is that of all its elements but one.
	Simplex bool
}

// FormulaOf writes out one of this package's factors, or any that is [Linear]
// or [Tabular]. It returns false for a factor that is opaque, such as a [Custom] one.
func FormulaOf(f Factor) (Formula, bool) {
	var w Formula
	parametric, _ := f.(Parametric)
	switch o := originOf(f); {
	case o != nil:
		w = o.formula()
	case parametric != nil && len(parametric.Params()) > 0:
		w = ownFormula(f)
	default:
		w = constantFormula(f)
	}
	return w, w.Inputs != nil
}

// MomentsOf returns the mean and the covariance of port 0, for one of this
// package's [Linear] factors that has parameters. The mean's inputs are the other
// ports. The covariance is the rows of a matrix end to end, or only its diagonal.
func MomentsOf(f Factor) (mean, cov expr.Expr, ok bool) {
	o := originOf(f)
	if o == nil || o.mean == nil {
		return nil, nil, false
	}
	return o.mean, o.cov, true
}

func originOf(f Factor) *origin {
	h, ok := f.(interface{ recorded() *origin })
	if !ok {
		return nil
	}
	return h.recorded()
}

func (h *header) recorded() *origin { return h.origin }

// ownFormula returns the expressions that a factor was built from, if it has kept them.
func ownFormula(f Factor) Formula {
	switch f := f.(type) {
	case interface{ density() *formula }:
		return Formula{Inputs: f.density().inputs, LogDensity: f.density().elements}
	case *generator:
		return generated(f.inputs, f.output, f.noiseDim)
	}
	return Formula{}
}

func (f *formula) density() *formula { return f }

func generated(inputs []expr.Input, output expr.Expr, noiseDim int) Formula {
	if noiseDim > 0 {
		inputs = append(slices.Clip(inputs), expr.Input{ID: noiseID, Dim: noiseDim})
	}
	return Formula{Inputs: inputs, Output: output}
}

// constantFormula writes out a factor that has no parameters.
func constantFormula(f Factor) Formula {
	switch f := f.(type) {
	case Linear:
		return linearFormula(f)
	case Tabular:
		inputs, choices := portInputs(f.Ports())
		return Formula{Inputs: inputs, LogDensity: lookUp(choices, func(cell int) expr.Expr { return expr.Const(math.Log(f.Table()[cell])) }, 0)}
	case Source:
		return beliefFormula(f.Belief())
	}
	return ownFormula(f)
}

// portInputs returns inputs numbered as the ports are, and their expressions.
func portInputs(ports []Port) (inputs []expr.Input, args []expr.Expr) {
	for i, p := range ports {
		arg := expr.Arg(i, p.Dim)
		if p.States > 0 {
			arg = expr.Choice(i, p.States)
		}
		inputs, args = append(inputs, expr.Input{ID: i, Dim: p.Dim, States: p.States}), append(args, arg)
	}
	return inputs, args
}

// lookUp returns the entry at the joint state of the choices, of which the last runs fastest.
func lookUp(choices []expr.Expr, entry func(cell int) expr.Expr, cell int) expr.Expr {
	if len(choices) == 0 {
		return entry(cell)
	}
	inputs, _ := expr.Inputs(choices[0])
	options := make([]expr.Expr, inputs[0].States)
	for k := range options {
		options[k] = lookUp(choices[1:], entry, cell*len(options)+k)
	}
	return expr.Select(choices[0], options...)
}

// rowsFormula writes out a [Categorical] whose rows are in probs.
func rowsFormula(probs expr.Expr, ports []Port) Formula {
	inputs, choices := portInputs(ports)
	states := ports[0].States
	logs := make([]expr.Expr, 0, probs.Dim())
	for first := 0; first < probs.Dim(); first += states {
		row := make([]expr.Expr, states)
		for k := range row {
			row[k] = expr.Index(probs, first+k)
		}
		logSum := expr.Log(expr.Sum(expr.Stack(row...)))
		for _, p := range row {
			logs = append(logs, expr.Sub(expr.Log(p), logSum))
		}
	}
	outLast := append(choices[1:], choices[0])
	return Formula{Inputs: inputs, LogDensity: lookUp(outLast, func(cell int) expr.Expr { return logs[cell] }, 0)}
}

func linearFormula(f Linear) Formula {
	form := f.Form()
	inputs, args := portInputs(f.Ports())
	var x []expr.Expr
	for _, arg := range args {
		for d := range arg.Dim() {
			x = append(x, expr.Index(arg, d))
		}
	}
	affine := func(c float64, a []float64, x []expr.Expr) expr.Expr {
		var sum expr.Expr = expr.Const(c)
		for j, k := range a {
			if k != 0 {
				sum = expr.Add(sum, expr.Mul(expr.Const(k), x[j]))
			}
		}
		return sum
	}
	var rows sqrtinfo.Rows
	if rows.Whiten(form.Dim, form.A, form.B, form.Cov) != nil {
		return Formula{}
	}
	if !slices.Contains(rows.Var, 0) {
		terms := []expr.Expr{affine(form.LogScale, form.Tilt, x)}
		for i, v := range rows.Var {
			residual := affine(-rows.B[i], rows.A[i*form.Dim:][:form.Dim], x)
			terms = append(terms, normalLogDensity(expr.Div(expr.Mul(residual, residual), expr.Const(v)), expr.Const(special.Log(v))))
		}
		return Formula{Inputs: inputs, LogDensity: expr.Stack(terms...)}
	}
	dim := len(form.B)
	root, rank, err := rootOf(form.Cov, dim)
	if _, ok := f.(Generative); !ok || err != nil || !isConditionalForm(form, inputs[0].Dim) {
		return Formula{}
	}
	mean := make([]expr.Expr, dim)
	for i := range mean {
		mean[i] = expr.Neg(affine(-form.B[i], form.A[i*form.Dim+dim:(i+1)*form.Dim], x[dim:]))
	}
	return generated(inputs, withNoise(expr.Stack(mean...), expr.Vector(root...), rank), rank)
}

// beliefFormula writes out the conjugate distributions.
func beliefFormula(b belief.Belief) Formula {
	if !isNormalised(b) {
		return Formula{}
	}
	switch b := b.(type) {
	case *belief.Beta:
		alpha, beta := b.Params()
		return ownFormula(Beta(expr.Const(alpha), expr.Const(beta)))
	case *belief.Gamma:
		shape, rate := b.Params()
		return ownFormula(Gamma(expr.Const(shape), expr.Const(rate)))
	case *belief.Dirichlet:
		alpha := expr.Vector(b.Params()...)
		logScale := expr.Sub(expr.LogGamma(expr.Sum(alpha)), expr.Sum(expr.LogGamma(alpha)))
		inputs, args := portInputs([]Port{Real("x", b.Dim())})
		return Formula{Inputs: inputs, LogDensity: expr.Stack(logScale, expr.XLogY(expr.Sub(alpha, one), args[0])), Simplex: true}
	}
	return Formula{}
}
