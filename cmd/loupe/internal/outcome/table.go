package outcome

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/loupe/loupe/cmd/loupe/internal/format"
	"github.com/loupe/loupe/graph"
)

// A short table shows about maxRows variables, and maxItems elements or states of each.
const maxRows, maxItems = 40, 8

// WriteTable writes the verdict and the posteriors for a person to read. Unless
// all is set, it leaves out the middle of each long series.
func (o *Outcome) WriteTable(w io.Writer, all bool) error {
	t := table{Outcome: o, w: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), items: math.MaxInt}
	shown := o.Vars
	if !all {
		shown, t.items = o.excerpt(), maxItems
	}
	t.writeVerdict()
	for _, discrete := range []bool{false, true} {
		vars := slices.DeleteFunc(slices.Clone(shown), func(v graph.Var) bool { return v.NumStates() > 0 != discrete })
		if err := t.writeSection(vars); err != nil {
			return err
		}
	}
	if len(shown) < len(o.Vars) || t.cut {
		fmt.Fprintf(t.w, "\nShowing %d of %d variables, in short. For more: --only NAME, --all, --out FILE.csv or --json.\n", len(shown), len(o.Vars))
	}
	return t.w.Flush()
}

// excerpt picks the first and last few variables of each of the first few series.
func (o *Outcome) excerpt() []graph.Var {
	if len(o.Vars) <= maxRows {
		return o.Vars
	}
	var stems []string
	series := map[string][]graph.Var{}
	for _, v := range o.Vars {
		stem, _, _ := strings.Cut(v.Name(), "[")
		if _, seen := series[stem]; !seen {
			if len(stems) == maxRows {
				continue
			}
			stems = append(stems, stem)
		}
		if series[stem] = append(series[stem], v); len(series[stem]) > 2*maxRows {
			series[stem] = slices.Delete(series[stem], maxRows/2, maxRows+maxRows/2)
		}
	}
	var shown []graph.Var
	for _, stem := range stems {
		vars := series[stem]
		if each := max(1, min(10, maxRows/len(stems)/min(vars[0].Dim(), maxItems))); len(vars) > each {
			vars = slices.Delete(vars, (each+1)/2, len(vars)-each/2)
		}
		shown = append(shown, vars...)
	}
	return shown
}

type table struct {
	*Outcome
	w     *tabwriter.Writer
	items int
	cut   bool // some elements or states were left out
}

func (t *table) row(cells ...string) { fmt.Fprintln(t.w, strings.Join(cells, "\t")) }

func (t *table) writeVerdict() {
	d := &t.Diagnostics
	t.row(t.Verdict())
	t.row("method", t.Method())
	evidence := t.Evidence()
	if d.EvidenceKind == graph.Relative {
		evidence += " (relative: a flat prior or a paired ratio leaves a constant open)"
	}
	t.row("log evidence", evidence)
	if weighted := slices.DeleteFunc(slices.Clone(d.Parts), func(p graph.PartDiagnostics) bool { return p.ESS == 0 || p.Chains > 0 || p.Method == graph.Laplace }); len(weighted) > 0 {
		p := slices.MinFunc(weighted, func(a, b graph.PartDiagnostics) int { return cmp.Compare(a.ESS, b.ESS) })
		t.row("weights", fmt.Sprintf("at worst ESS %.0f of %d particles, Pareto k %s", p.ESS, p.Particles, format.Short(p.ParetoK, 2)))
	}
	if c := t.chains(); c != nil {
		t.row("chains", fmt.Sprintf("at worst ESS %.0f of %d draws, R̂ %.3f, %d divergences", c.ESS, c.Draws, c.RHat, c.Divergences))
	}
	for i, p := range t.Params {
		if i/maxRows >= t.items/maxItems {
			t.cut = true
			break
		}
		if text := format.Plain(p.Name) + " = " + format.Short(p.Value, 7); p.Learned {
			t.row("fitted", text+" ± "+format.Short(p.SE, 3))
		} else {
			t.row("param", text)
		}
	}
}

// Estimate returns x to as many digits as show that many of its spread.
func Estimate(x, spread float64, digits int) string {
	extra := math.Floor(math.Log10(math.Abs(x))) - math.Floor(math.Log10(spread))
	if math.IsNaN(extra) || spread == 0 {
		return format.Short(x, 7)
	}
	if extra < float64(-digits) {
		return "0"
	}
	return format.Short(x, int(max(1, min(float64(digits)+extra, 15))))
}

// writeSection writes variables that are all real, or all discrete.
func (t *table) writeSection(vars []graph.Var) error {
	if len(vars) == 0 {
		return nil
	}
	header, write := []string{"variable", "mean", "sd", "5%", "95%"}, t.writeReal
	if vars[0].NumStates() > 0 {
		header, write = []string{"variable", "probabilities"}, t.writeDiscrete
	}
	if t.MAP {
		header = slices.Insert(header, 1, "MAP")
	}
	t.row()
	t.row(header...)
	var p Posterior
	last := -1
	for _, v := range vars {
		at, _ := slices.BinarySearchFunc(t.Vars, v, func(a, b graph.Var) int { return a.Index() - b.Index() })
		if stem, _, _ := strings.Cut(v.Name(), "["); last >= 0 && t.skips(last, at, stem+"[") {
			t.row(slices.Repeat([]string{"…"}, len(header))...)
		}
		if err := t.Read(&p, v); err != nil {
			return err
		}
		write(&p)
		last = at
	}
	return nil
}

// skips reports whether positions from and to are in one series, with more of it between them.
func (t *table) skips(from, to int, prefix string) bool {
	inSeries := func(v graph.Var) bool { return strings.HasPrefix(v.Name(), prefix) }
	return from < to && inSeries(t.Vars[from]) && slices.ContainsFunc(t.Vars[from+1:to], inSeries)
}

func (t *table) writeReal(p *Posterior) {
	const digits = 4
	t.cut = t.cut || len(p.Mean) > t.items
	for d, mean := range p.Mean[:min(len(p.Mean), t.items)] {
		sd, low, high := p.SD(d), p.Quantile(d, 0.05), p.Quantile(d, 0.95)
		spread := sd
		if high > low {
			spread = min(sd, high-low) // a far tail must not round the row away
		}
		cells := []string{format.Plain(ElementName(p.Var, d))}
		if p.Mode != nil {
			cells = append(cells, Estimate(p.Mode[d], spread, digits))
		} else if t.MAP {
			cells = append(cells, "")
		}
		t.row(append(cells, Estimate(mean, spread, digits), format.Short(sd, digits), Estimate(low, spread, digits), Estimate(high, spread, digits))...)
	}
}

// writeDiscrete lists the states in order or, if they are too many, the likeliest.
func (t *table) writeDiscrete(p *Posterior) {
	states := p.Var.States()
	order := p.Likeliest(t.items)
	var list []string
	for _, k := range order {
		list = append(list, format.Plain(states[k])+": "+format.Short(p.Probs[k], 4))
	}
	if len(order) < len(states) {
		list, t.cut = append(list, "…"), true
	}
	cells := []string{format.Plain(p.Var.Name())}
	if p.Mode != nil {
		cells = append(cells, format.Plain(states[int(p.Mode[0])]))
	} else if t.MAP {
		cells = append(cells, "")
	}
	t.row(append(cells, strings.Join(list, "   "))...)
}
