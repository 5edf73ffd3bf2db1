package energy

import (
	"slices"
	"sync"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/tape"
)

// Derivatives keeps the compiled derivatives of a plan's factors in their
// parameters. The zero value is ready, and is safe for concurrent use.
type Derivatives struct {
	mu     sync.Mutex
	byKind map[int]*derivative
}

// A derivative is a program with an output for each of a factor's parameters.
//
// That of a density gives ∂ log f at a point. A linear or tabular factor is a list
// of entries: the coefficients of its mean and its covariance, or the logs of its
// table. Its program gives Σ weight·∂ entry, in one reverse sweep.
type derivative struct {
	program *tape.Program // nil if the factor has no formula to differentiate
	params  []*expr.Param
	entries []int // those that depend on parameters
}

func (ds *Derivatives) of(kind int, f factor.Parametric) *derivative {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.byKind == nil {
		ds.byKind = map[int]*derivative{}
	}
	if ds.byKind[kind] == nil {
		ds.byKind[kind] = differentiate(f)
	}
	return ds.byKind[kind]
}

// A sheet is a tape on which one factor is written out.
type sheet struct {
	*tape.Graph
	*expr.Recorder
}

func differentiate(f factor.Factor) *derivative {
	g := tape.Borrow()
	defer g.Release()
	s := sheet{g, expr.NewRecorder(g)}
	mean, cov, ok := factor.MomentsOf(f)
	if ok {
		return s.weighted(s.normalEntries(mean, cov))
	}
	formula, ok := factor.FormulaOf(f)
	if !ok || formula.LogDensity == nil {
		return &derivative{}
	}
	logF, inputs := s.write(expr.Sum(formula.LogDensity), formula.Inputs)
	if table, ok := f.(factor.Tabular); ok {
		return s.weighted(s.tableEntries(table, logF[0], inputs))
	}
	params := s.Recorder.Leaves
	return &derivative{program: s.Compile(s.Gradient(logF[0], params), inputs, params), params: s.Params}
}

// write returns the elements of e, and the leaves of its inputs' coordinates.
func (s sheet) write(e expr.Expr, inputs []expr.Input) (elements, leaves []tape.Node) {
	values := make([][]tape.Node, len(inputs))
	for i, in := range inputs {
		values[i] = s.Graph.Leaves(in.Dim)
	}
	return slices.Clone(s.Record(e, inputs, values)), slices.Concat(values...)
}

// normalEntries returns the rows of [Cov G b] end to end, for y ~ N(G·x + b, Cov).
func (s sheet) normalEntries(mean, cov expr.Expr) []tape.Node {
	inputs, _ := expr.Inputs(mean)
	means, x := s.write(mean, inputs)
	covs, _ := s.write(cov, nil)
	dim, expander := len(means), s.Expander(x)
	width := dim + len(x) + 1
	entries := make([]tape.Node, dim*width)
	for k, element := range means {
		row := entries[k*width:][:width]
		if len(covs) == dim {
			row[k] = covs[k]
		} else {
			copy(row, covs[k*dim:][:dim])
		}
		offset, terms := expander.Expand(element)
		for _, t := range terms {
			row[dim+int(t.Atom-x[0])] = s.Scale(t.Coef.K, t.Coef.Of)
		}
		row[width-1] = s.Scale(offset.K, offset.Of)
	}
	return entries
}

// tableEntries returns logF at each joint state of the ports, whose leaves are states.
func (s sheet) tableEntries(f factor.Tabular, logF tape.Node, states []tape.Node) []tape.Node {
	entries, r := make([]tape.Node, len(f.Table())), s.Rewriter()
	for cell := range entries {
		rest := cell
		for i, port := range slices.Backward(f.Ports()) {
			r.Replace(states[i], s.Const(float64(rest%port.States)))
			rest /= port.States
		}
		entries[cell] = r.Of(logF)
		r.Reset()
	}
	return entries
}

func (s sheet) weighted(entries []tape.Node) *derivative {
	d, params := &derivative{params: s.Params}, s.Recorder.Leaves
	leaves, sum := slices.Clone(params), tape.Zero
	for i, n := range entries {
		if s.At(n).Op != tape.Const {
			weight := s.Leaf()
			d.entries, leaves = append(d.entries, i), append(leaves, weight)
			sum = s.AddProduct(sum, weight, n)
		}
	}
	d.program = s.Compile(s.Gradient(sum, params), nil, leaves)
	return d
}

func (d *derivative) paramsAt(values expr.Values) []float64 {
	at := make([]float64, len(d.params), len(d.params)+len(d.entries))
	for i, p := range d.params {
		at[i] = values.Of(p)
	}
	return at
}

// pullBack returns Σ weight·∂ entry in each parameter, given a weight for every entry.
func (d *derivative) pullBack(values expr.Values, weights []float64) []float64 {
	at := d.paramsAt(values)
	for _, i := range d.entries {
		at = append(at, weights[i])
	}
	return d.program.Values(at)
}
