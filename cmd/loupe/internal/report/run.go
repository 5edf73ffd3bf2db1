package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot/plotter"

	"github.com/loupe/loupe/cmd/loupe/internal/format"
	"github.com/loupe/loupe/cmd/loupe/internal/outcome"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

// A run is an outcome on its way to a page.
type run struct {
	*outcome.Outcome
	*structure
	page page

	chosen     []bool // by variable: it was inferred, and asked for
	everything bool   // every inferred variable was asked for

	gauges   []gauge // by variable; nil if there are none
	gaugedBy map[element][]measurement
	overlaid map[element]bool // readings that are on the chart of what they measure

	p       outcome.Posterior
	rng     *vec.Rand
	ink     int  // bytes drawn so far
	full    bool // a chart did not fit
	omitted map[string]int
	err     error // the first posterior that could not be read
}

func newRun(o *outcome.Outcome) *run {
	r := &run{Outcome: o, structure: newStructure(o), rng: vec.NewRand(0, 0), overlaid: map[element]bool{}, omitted: map[string]int{}}
	r.chosen, r.everything = make([]bool, len(r.groupOf)), true
	for _, v := range o.Vars {
		r.chosen[v.Index()] = true
	}
	observed := 0
	for v := range o.Graph.Vars() {
		r.everything = r.everything && r.chosen[v.Index()] == o.Result.Inferred(v)
		if v.Reading() != nil {
			observed++
		}
	}
	r.page.Title = label(filepath.Base(o.Path))
	r.page.Subtitle = fmt.Sprintf("variables %s · observed %s · factors %s", count(len(r.groupOf)), count(observed), count(r.factors))
	return r
}

// Write writes the page for a run of inference, whether or not it converged.
func Write(w io.Writer, o *outcome.Outcome) error {
	r := newRun(o)
	r.judge()
	r.listParams()
	if len(r.groups) > 0 {
		r.page.Diagram = r.diagram()
	}
	r.drawPosteriors()
	r.listOmitted()
	r.diagnose()
	if r.err != nil {
		return r.err
	}
	return r.page.write(w)
}

// judge states the verdict, and the reasons for doubt.
func (r *run) judge() {
	p, d := &r.page, &r.Diagnostics
	p.Verdict, p.Trust = r.Verdict(), "fair"
	exact := "approximate"
	switch {
	case !d.Converged:
		p.Trust, exact = "bad", "not converged"
		p.Distrust = append(p.Distrust, "Every number and picture below. The run stopped before it had an answer.")
	case d.Exact:
		if exact = "exact"; len(d.Warnings) == 0 {
			p.Trust = "good"
		}
	}
	seconds := r.Seconds.Load + r.Seconds.Plan + r.Seconds.Run
	p.Facts = []fact{
		{"Method", strings.ReplaceAll(r.Method(), ",", ", "), "beliefs are " + exact},
		{"Log evidence", r.Evidence(), string(d.EvidenceKind)},
		{"Time", duration(seconds), "of which inference " + duration(r.Seconds.Run)},
	}
	if r.Failure != nil {
		reason, _, _ := strings.Cut(r.Failure.Error(), "\n")
		p.warn([]string{reason})
	}
	p.warn(d.Warnings)
	for _, doubt := range []struct {
		applies bool
		text    string
	}{
		{d.EvidenceKind == graph.Relative, "The evidence is relative: a flat prior or a paired ratio leaves a constant open. Compare it only between models that share those."},
		{slices.Contains(d.Methods, graph.Loopy), "Widths and probabilities: on a graph with loops, messages count the same evidence more than once."},
		{slices.Contains(d.Methods, graph.EP), "Skew, tails and second modes: expectation propagation gives each real variable a Gaussian."},
		{slices.Contains(d.Methods, graph.Laplace), "Skew, tails and second modes: Laplace's method gives the sampled variables a Gaussian."},
		{slices.Contains(d.Methods, graph.Particles) || slices.Contains(d.Methods, graph.HMC), "The last digits, and the far tails: they rest on a finite number of draws."},
		{r.estimated, "A learned ratio stands in for a density, so the posterior is only as good as its fit: see ratio fit --report."},
		{slices.ContainsFunc(r.Params, func(p outcome.Param) bool { return p.Learned }), "The bands take the fitted parameters as known, so they leave out the error of the fit."},
	} {
		if doubt.applies {
			p.Distrust = append(p.Distrust, doubt.text)
		}
	}
}

func duration(seconds float64) string {
	if seconds < 1 {
		return format.Short(1000*seconds, 2) + " ms"
	}
	return format.Short(seconds, 2) + " s"
}

func (r *run) listParams() {
	if len(r.Params) == 0 {
		return
	}
	t := &table{Header: []string{"parameter", "value", "standard error"}}
	for _, p := range r.Params[:min(len(r.Params), maxRows)] {
		se := "fixed"
		if p.Learned {
			se = "± " + format.Short(p.SE, 3)
		}
		t.Rows = append(t.Rows, []string{label(p.Name), format.Short(p.Value, 6), se})
	}
	if len(r.Params) > maxRows {
		t.Note = fmt.Sprintf("The first %d of %s. --json lists them all.", maxRows, count(len(r.Params)))
	}
	r.page.Params = t
}

func (r *run) listOmitted() {
	var list []string
	for _, what := range slices.Backward(slices.Sorted(maps.Keys(r.omitted))) {
		if n := r.omitted[what]; n > 0 {
			list = append(list, count(n)+" "+what)
		}
	}
	if list != nil {
		r.page.Omitted = "Not shown: " + strings.Join(list, ", ") + ". Choose some with --only NAME, or write them all with --out FILE.csv."
	}
}

// diagnose shows the parts that iterate or have weights, the worst first.
func (r *run) diagnose() {
	const listed, drawn = 8, 2
	parts := slices.DeleteFunc(slices.Clone(r.Diagnostics.Parts), func(p graph.PartDiagnostics) bool { return p.Method == graph.Exact })
	if len(parts) == 0 {
		return
	}
	health := func(p graph.PartDiagnostics) float64 {
		if !p.Converged {
			return -1
		}
		return cmp.Or(p.ESS, math.Inf(1))
	}
	slices.SortStableFunc(parts, func(a, b graph.PartDiagnostics) int { return cmp.Compare(health(a), health(b)) })
	t := &table{Header: []string{"part", "variables", "method", "converged", "iterations", "draws", "worst ESS", "worst Pareto k", "worst R̂", "divergences"}}
	var notes []string
	for i, p := range parts[:min(listed, len(parts))] {
		name, weights := label(p.First.Name()), slices.Repeat([]string{"–"}, 5)
		switch {
		case p.Chains > 0:
			weights = []string{count(p.Particles), count(int(p.ESS)), "–", fmt.Sprintf("%.3f", p.RHat), count(p.Divergences)}
			notes = append(notes, "ESS is the number of independent draws that the chains are worth. An R̂ near 1 means that they agree.")
		case p.Particles > 0:
			weights = []string{count(p.Particles), count(int(p.ESS)), format.Short(p.ParetoK, 2), "–", "–"}
			notes = append(notes, "ESS is the number of equally weighted particles that the weights are worth. A Pareto k above 0.7 means that a few of them dominate.")
		}
		if p.Tested != "" {
			notes = append(notes, fmt.Sprintf("The part of %s was tested by %s.", name, p.Tested))
		}
		if p.Nesting != "" {
			notes = append(notes, fmt.Sprintf("The part of %s is %s.", name, p.Nesting))
		}
		converged := map[bool]string{true: "yes", false: "no"}[p.Converged]
		t.Rows = append(t.Rows, append([]string{name, count(p.Variables), string(p.Method), converged, count(p.Iterations)}, weights...))
		if i < drawn && len(p.Trace) > 1 {
			r.page.Diagnostics = append(r.page.Diagnostics, trace(p))
		}
	}
	if len(parts) > listed {
		notes = append(notes, fmt.Sprintf("These are the worst %d of %s parts.", listed, count(len(parts))))
	}
	slices.Sort(notes)
	t.Note = strings.Join(slices.Compact(notes), " ")
	r.page.Checks = t
}

// trace draws the remaining error by sweep, or the ESS by stage. A long one
// shows the worst of each stretch.
func trace(p graph.PartDiagnostics) figure {
	c, title := newChart(), "Estimated remaining error"
	worst := func(x []float64) float64 { return math.Log10(slices.Max(x)) }
	c.X.Label.Text, c.Y.Label.Text = "sweep", "log10 of the error"
	if p.Particles > 0 {
		title, worst = "Effective sample size", slices.Min
		c.X.Label.Text, c.Y.Label.Text, c.Y.Min, c.Y.Max = "reweighting", "ESS", 0, float64(p.Particles)
	}
	if p.Chains > 0 {
		c.X.Label.Text = "check"
	}
	var points plotter.XYs
	each := (len(p.Trace) + maxSteps - 1) / maxSteps
	for step := range slices.Chunk(p.Trace, each) {
		points = append(points, plotter.XY{X: float64(1 + each*len(points)), Y: worst(step)})
	}
	if c.line(points, blue, 1.7); len(points) <= 60 {
		c.dots(points, blue, 5)
	}
	c.X.Tick.Marker = wholeTicks{}
	return c.figure(title, "in the part of "+label(p.First.Name()), full, 190)
}
