// Package outcome holds what one run of "loupe infer" found, and writes it as a
// table, JSON or CSV.
package outcome

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/cmd/loupe/internal/format"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/internal/par"
)

// An Outcome is everything that is reported about a run.
type Outcome struct {
	Path        string // of the model
	Graph       *graph.Graph
	Result      *graph.Result
	Diagnostics graph.Diagnostics // with the warnings from reading files too
	Vars        []graph.Var       // the inferred variables that were asked for
	Params      []Param
	Values      expr.Values // of the params
	Failure     error       // why the run did not converge
	MAP         bool        // the result has modes
	Seconds     Seconds
}

// A Param is the value that a parameter had.
type Param struct {
	Name    string
	Value   float64
	Learned bool
	SE      float64 // if learned; +∞ where the data do not determine it
}

// Seconds are the times that the stages of a run took.
type Seconds struct {
	Load float64 `json:"load"`
	Plan float64 `json:"plan"`
	Run  float64 `json:"run"`
}

// Method lists the methods used, joined by commas.
func (o *Outcome) Method() string {
	var names []string
	for _, m := range o.Diagnostics.Methods {
		names = append(names, string(m))
	}
	return strings.Join(names, ",")
}

// Verdict says in a sentence how far the answer can be trusted.
func (o *Outcome) Verdict() string {
	switch d := &o.Diagnostics; {
	case !d.Converged:
		return "Not converged: this is the last state, not an answer."
	case d.Exact:
		return "Exact."
	case strings.Contains(o.Method(), string(graph.Loopy)):
		return "Approximate: with loops, propagation is overconfident, and variances are too small."
	case slices.Contains(d.Methods, graph.Laplace):
		return "Approximate: the Gaussian at the mode, which was not tested."
	case slices.ContainsFunc(d.Parts, func(p graph.PartDiagnostics) bool { return p.Tested != "" }):
		return "Approximate: a Gaussian that passed a test against the joint density."
	case slices.Contains(d.Methods, graph.EP):
		return "Approximate: each non-Gaussian factor is replaced by a Gaussian that was checked against it."
	}
	return "Monte Carlo: another --seed gives slightly different numbers."
}

// Evidence gives the log evidence, with its error if it has one.
func (o *Outcome) Evidence() string {
	switch d, logZ := &o.Diagnostics, o.Result.LogEvidence(); {
	case d.EvidenceKind == graph.Unavailable:
		return "unavailable"
	case d.LogEvidenceSE > 0:
		return Estimate(logZ, d.LogEvidenceSE, 2) + " ± " + format.Short(d.LogEvidenceSE, 2)
	default:
		return format.Short(math.Round(logZ*1e9)/1e9, 9)
	}
}

// A Posterior summarises one variable.
type Posterior struct {
	Var  graph.Var
	Kind string // gaussian, categorical, sample, or the name of a conjugate family

	Mean, Cov []float64 // of a real variable; Cov by rows
	Probs     []float64 // of a discrete one
	Mode      []float64 // nil if it has none

	numbers []float64
	result  *graph.Result
	part    *graph.PartDiagnostics // nil for a prediction
	belief  belief.Belief          // made when first needed
}

// Read sets p to the posterior of v, reusing its storage.
func (o *Outcome) Read(p *Posterior, v graph.Var) error {
	numbers, err := o.Result.Marginal(p.numbers[:0], v)
	if err != nil {
		return err
	}
	*p = Posterior{Var: v, numbers: numbers, result: o.Result}
	if part := o.Result.Part(v); part >= 0 {
		p.part = &o.Diagnostics.Parts[part]
	}
	if slices.ContainsFunc(numbers, math.IsNaN) {
		return fmt.Errorf("%w: variable %q: its posterior is not defined", graph.ErrDegenerate, v.Name())
	}
	if o.MAP {
		p.Mode, _ = o.Result.Mode(v) // a prediction has none
	}
	if v.NumStates() > 0 {
		p.Kind, p.Probs = "categorical", numbers
		return nil
	}
	p.Kind, p.Mean, p.Cov = "gaussian", numbers[:v.Dim()], numbers[v.Dim():]
	if p.part != nil && p.part.Gaussian {
		return nil
	}
	if p.nested() {
		p.Kind = "sample"
		return nil
	}
	switch b := o.Result.Belief(v).(type) {
	case *belief.Gaussian, *belief.Dirac:
	default:
		p.Kind, p.belief = strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", b), "*belief.")), b
		return belief.Check(b)
	}
	return nil
}

// nested reports whether the posterior is of a part that summarises its own draws.
func (p *Posterior) nested() bool { return p.part != nil && p.part.Nesting != "" }

// Gaussian reports whether the mean and covariance say it all.
func (p *Posterior) Gaussian() bool { return p.Kind == "gaussian" }

// Belief returns the whole posterior.
func (p *Posterior) Belief() belief.Belief {
	if p.belief == nil {
		p.belief = p.result.Belief(p.Var)
	}
	return p.belief
}

// Sample returns the posterior if it is one.
func (p *Posterior) Sample() (s *belief.Sample, ok bool) {
	if !p.Gaussian() {
		s, ok = p.Belief().(*belief.Sample)
	}
	return s, ok
}

// SD returns the standard deviation of element d.
func (p *Posterior) SD(d int) float64 { return math.Sqrt(max(0, p.Cov[d*len(p.Mean)+d])) }

// Quantile returns a quantile of element d, or NaN if the belief has none.
func (p *Posterior) Quantile(d int, level float64) float64 {
	if p.nested() || p.part != nil && p.part.Method == graph.EP {
		q, err := p.result.Quantiles(p.Var, d, level)
		if err != nil {
			return math.NaN()
		}
		return q[0]
	}
	if p.Gaussian() {
		return p.Mean[d] + p.SD(d)*distuv.UnitNormal.Quantile(level)
	}
	q, err := belief.Quantile(p.Belief(), d, level)
	if err != nil {
		return math.NaN()
	}
	return q
}

// Likeliest lists a discrete variable's states in order or, if there are more than n, the n likeliest.
func (p *Posterior) Likeliest(n int) []int {
	order := make([]int, len(p.Probs))
	for k := range order {
		order[k] = k
	}
	if len(order) > n {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(p.Probs[b], p.Probs[a]) })
	}
	return order[:min(n, len(order))]
}

// ElementName names element d of v.
func ElementName(v graph.Var, d int) string {
	if v.Dim() == 1 {
		return v.Name()
	}
	return v.Name() + "[" + strconv.Itoa(d) + "]"
}

// writeEach writes what appendOne makes of each variable's posterior, in order.
func (o *Outcome) writeEach(w io.Writer, appendOne func(b []byte, p *Posterior) []byte) error {
	const chunk = 512
	return writeChunks(w, len(o.Vars), chunk, func(b []byte, lo, hi int) ([]byte, error) {
		var p Posterior
		for _, v := range o.Vars[lo:hi] {
			if err := o.Read(&p, v); err != nil {
				return b, err
			}
			b = appendOne(b, &p)
		}
		return b, nil
	})
}

// writeChunks writes n items in order, a few chunks at a time. Printing numbers
// takes longer than inferring them, so the chunks are made on all cores.
func writeChunks(w io.Writer, n, chunk int, appendItems func(b []byte, lo, hi int) ([]byte, error)) error {
	texts, errs := make([][]byte, 8*par.Workers()), make([]error, 8*par.Workers())
	for start := 0; start < n; start += len(texts) * chunk {
		chunks := min(len(texts), (n-start+chunk-1)/chunk)
		par.For(chunks, func(_, k int) {
			lo := start + k*chunk
			texts[k], errs[k] = appendItems(texts[k][:0], lo, min(lo+chunk, n))
		})
		if err := cmp.Or(errs...); err != nil {
			return err
		}
		for _, text := range texts[:chunks] {
			if _, err := w.Write(text); err != nil {
				return err
			}
		}
	}
	return nil
}
