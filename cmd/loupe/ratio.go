package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/cmd/loupe/internal/format"
	"github.com/loupe/loupe/cmd/loupe/internal/report"
	"github.com/loupe/loupe/internal/spell"
	"github.com/loupe/loupe/model"
	"github.com/loupe/loupe/ratio"
)

type ratioCommand struct {
	Fit   fitCommand   `cmd:"" help:"Fit log p − log q from two samples, or a simulator's likelihood from paired rows."`
	Score scoreCommand `cmd:"" help:"Print log r for each row of a file."`
}

type fitCommand struct {
	P         string `group:"Two samples" placeholder:"P.csv" help:"Draws of the numerator, one a row."`
	Q         string `group:"Two samples" placeholder:"Q.csv" help:"Draws of the denominator, with the same columns."`
	LogWeight string `group:"Two samples" placeholder:"COLUMN" help:"The column, in either file or both, that holds log-weights."`
	Theta     string `group:"Pairs" placeholder:"T.csv" help:"The simulator's parameters, one run a row."`
	X         string `group:"Pairs" placeholder:"X.csv" help:"What it put out, in the same order."`

	Layers []int `group:"A network of your choice" placeholder:"N" help:"The widths of its hidden layers. By default the model is chosen on held-out data."`
	Epochs int   `group:"A network of your choice" placeholder:"N" help:"Passes over the data."`
	Batch  int   `group:"A network of your choice" placeholder:"N" help:"Rows in each step."`

	Out          string `required:"" placeholder:"FILE" help:"Where to save the ratio."`
	Report       string `placeholder:"FILE.html" help:"Write a page with the verdict, the calibration and the training curve."`
	AcceptMisfit bool   `help:"Save a ratio that fails its held-out tests, with a warning."`
}

func (*fitCommand) Help() string {
	return `Examples:
  loupe ratio fit --p target.csv --q source.csv --out shift.ratio
  loupe ratio fit --theta theta.csv --x x.csv --out simulator.ratio`
}

func (c *fitCommand) Run(in *invocation) error {
	var read func(*invocation) (fitter, error)
	switch {
	case c.P != "" && c.Q != "" && c.Theta+c.X == "":
		read = c.readSamples
	case c.Theta != "" && c.X != "" && c.P+c.Q+c.LogWeight == "":
		read = c.readPairs
	default:
		return errors.New("give either --p and --q, or --theta and --x")
	}
	if err := checkOutputs([]string{c.Out, c.Report}, c.P, c.Q, c.Theta, c.X); err != nil {
		return err
	}
	opts := []ratio.Option{ratio.Seed(in.seed), ratio.Progress(in.progress.report)}
	if c.AcceptMisfit {
		opts = append(opts, ratio.AcceptMisfit())
	}
	if c.Layers != nil || c.Epochs != 0 || c.Batch != 0 {
		opts = append(opts, ratio.Network(ratio.MLP{Layers: c.Layers, Epochs: c.Epochs, Batch: c.Batch}))
	}
	fit, err := read(in)
	if err != nil {
		return err
	}
	r, err := fit(opts...)
	if errors.Is(err, ratio.ErrMisfit) && c.Report != "" {
		// A refused fit is the one most worth seeing. The same seed gives it again.
		if r, again := fit(append(opts, ratio.AcceptMisfit())...); again == nil {
			_, again = in.produce(c.page(r, slices.Concat(in.warnings, r.Diagnostics().Warnings), err))
			return errors.Join(err, again)
		}
	}
	if err != nil {
		return err
	}
	if err := r.Save(c.Out); err != nil {
		return err
	}
	d := r.Diagnostics()
	in.warn(d.Warnings...)
	if printed, err := in.produce(c.page(r, in.warnings, nil)); printed || err != nil {
		return err
	}
	if in.json {
		return format.WriteJSON(in.stdout, newFitJSON(r, in.warnings))
	}
	d.Warnings = nil
	_, err = fmt.Fprintf(in.stdout, "%s\nsaved to        %s\n", d, c.Out)
	return err
}

func (c *fitCommand) page(r *ratio.Fitted, warnings []string, misfit error) product {
	return product{"--report", c.Report, func(w io.Writer) error { return report.WriteRatio(w, c.Out, r, warnings, misfit) }}
}

// A fitter fits a ratio to data that have been read.
type fitter func(...ratio.Option) (*ratio.Fitted, error)

func (c *fitCommand) readSamples(in *invocation) (fitter, error) {
	var samples [2]*belief.Sample
	var names []string
	var first *model.Data
	weighted := false
	for i, path := range []string{c.P, c.Q} {
		d, err := readData(path)
		if err != nil {
			return nil, err
		}
		columns := d.Names()
		var logW []float64
		if j := indexFold(columns, c.LogWeight); c.LogWeight != "" && j >= 0 {
			if logW, err = d.Numbers(columns[j]); err != nil {
				return nil, err
			}
			columns, weighted = slices.Delete(columns, j, j+1), true
		}
		if i == 0 {
			first, names = d, columns
		}
		if len(columns) != len(names) {
			return nil, fmt.Errorf("%s: it has %d columns (%s), but %s has %d", path, len(columns), spell.List(columns), c.P, len(names))
		}
		columns, err = align(columns, names, d.HasHeader() && first.HasHeader(), c.P)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		x, err := in.block(d, columns)
		if err != nil {
			return nil, err
		}
		if samples[i], err = belief.NewSample(x, logW); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if c.LogWeight != "" && !weighted {
		return nil, fmt.Errorf("--log-weight: neither file has a column %q%s", c.LogWeight, spell.Hint(c.LogWeight, slices.Values(names)))
	}
	if err := c.checkMemory(samples[0].Len()+samples[1].Len(), len(names)); err != nil {
		return nil, err
	}
	named := first.HasHeader()
	return func(opts ...ratio.Option) (*ratio.Fitted, error) {
		if named {
			opts = append(opts, ratio.Names(names...))
		}
		return ratio.Fit(in.ctx, samples[0], samples[1], opts...)
	}, nil
}

func (c *fitCommand) readPairs(in *invocation) (fitter, error) {
	var blocks [2][][]float64
	var names []string
	named := true
	for i, path := range []string{c.Theta, c.X} {
		d, err := readData(path)
		if err != nil {
			return nil, err
		}
		if blocks[i], err = in.block(d, d.Names()); err != nil {
			return nil, err
		}
		names, named = append(names, d.Names()...), named && d.HasHeader()
	}
	if n, m := len(blocks[0][0]), len(blocks[1][0]); n != m {
		return nil, fmt.Errorf("%s has %d rows and %s has %d: each row of one must pair with the same row of the other", c.Theta, n, c.X, m)
	}
	if err := c.checkMemory(2*len(blocks[0][0]), len(names)); err != nil {
		return nil, err
	}
	return func(opts ...ratio.Option) (*ratio.Fitted, error) {
		if named && len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names) {
			opts = append(opts, ratio.Names(names...))
		}
		return ratio.FitPairs(in.ctx, blocks[0], blocks[1], opts...)
	}, nil
}

// checkMemory refuses a fit that would pass "ulimit -v". The costs are rough: the
// budget leaves room for three times as much.
func (c *fitCommand) checkMemory(rows, columns int) error {
	const perRow, perCell, perWeight, perUnit = 48, 24, 128, 32 // bytes; a unit is one of a batch
	need, before := float64(rows)*float64(perRow+perCell*columns), float64(columns)
	for _, layer := range c.Layers {
		width := float64(layer)
		need, before = need+width*(perWeight*max(before, width)+perUnit*float64(min(c.Batch, rows))), width
	}
	if budget := memoryBudget(math.MaxInt64); need > float64(budget) {
		return fmt.Errorf("%w: the fit needs about %.0f MB, and this process may give it %d MB: use fewer rows or a smaller network", model.ErrTooLarge, need/(1<<20), budget>>20)
	}
	return nil
}

// block returns some columns as points, and passes on the reader's warnings.
func (in *invocation) block(d *model.Data, columns []string) ([][]float64, error) {
	if len(columns) == 0 {
		return nil, errors.New("a file holds weights, but no points")
	}
	x, err := d.Block(columns...)
	in.warn(d.Warnings...)
	return x, err
}

func indexFold(names []string, name string) int {
	if j := slices.Index(names, name); j >= 0 {
		return j
	}
	return slices.IndexFunc(names, func(s string) bool { return strings.EqualFold(s, name) })
}

// align returns those of a file's columns that stand for those wanted by source, in their
// order: by name if it has them all, whatever else it has, and otherwise by
// position, unless a name objects.
func align(columns, want []string, named bool, source string) ([]string, error) {
	place := map[string]int{}
	for j, name := range columns {
		place[strings.ToLower(name)] = j
	}
	found, moved := 0, false
	for k, name := range want {
		j, ok := place[strings.ToLower(name)]
		if named && ok {
			found++
			moved = moved || j != k
		}
	}
	switch {
	case found == len(want):
		return want, nil
	case len(columns) != len(want):
		return nil, fmt.Errorf("it has %d columns (%s), but %s has %d", len(columns), spell.List(columns), source, len(want))
	case moved:
		return nil, fmt.Errorf("its columns are %s, but those of %s are %s: give them the same names", spell.List(columns), source, spell.List(want))
	}
	return columns, nil
}

type fitJSON struct {
	Model       string        `json:"model"`
	Dim         int           `json:"dim"`
	ThetaDim    int           `json:"theta_dim"`
	N           format.Number `json:"n"`
	Loss        format.Number `json:"loss"`
	LossSE      format.Number `json:"loss_se"`
	Chance      format.Number `json:"chance_loss"`
	MeanRatio   format.Number `json:"mean_ratio"`
	MeanRatioSE format.Number `json:"mean_ratio_se"`
	KL          format.Number `json:"kl"`
	KLSE        format.Number `json:"kl_se"`
	Error       format.Number `json:"log_ratio_error"`
	Calibration testJSON      `json:"calibration"`
	TwoSample   testJSON      `json:"two_sample"`
	Warnings    []string      `json:"warnings"`
}

type testJSON struct {
	PValue format.Number `json:"p_value"`
	Misfit format.Number `json:"misfit"`
	Failed bool          `json:"failed"`
}

func newFitJSON(r *ratio.Fitted, warnings []string) fitJSON {
	type n = format.Number
	d := r.Diagnostics()
	test := func(t ratio.Test) testJSON { return testJSON{n(t.PValue), n(t.Misfit), t.Failed} }
	return fitJSON{
		d.Model, r.Dim(), r.ThetaDim(), n(d.N), n(d.Loss), n(d.LossSE), ratio.Chance, n(d.MeanRatio), n(d.MeanRatioSE),
		n(d.KL), n(d.KLSE), n(d.Error), test(d.Calibration), test(d.TwoSample), warnings,
	}
}

type scoreCommand struct {
	Ratio       string `arg:"" help:"A file from \"loupe ratio fit\"."`
	File        string `arg:"" help:"Points, one a row. For a paired ratio, θ's columns and then x's."`
	Extrapolate bool   `help:"Score points far outside the data that the fit saw."`
}

func (*scoreCommand) Help() string {
	return `Examples:
  loupe ratio score shift.ratio source.csv > weights.txt
  loupe ratio score shift.ratio source.csv | loupe divergence -`
}

func (c *scoreCommand) Run(in *invocation) error {
	r, err := model.ReadRatio(c.Ratio)
	if err != nil {
		return err
	}
	if c.Extrapolate {
		r = r.Extrapolating()
	}
	d, err := readData(c.File)
	if err != nil {
		return err
	}
	want := append(r.Names(), make([]string, r.Dim()-len(r.Names()))...)
	columns, err := align(d.Names(), want, d.HasHeader() && r.Names() != nil, c.Ratio)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	x, err := in.block(d, columns)
	if err != nil {
		return err
	}
	scores, err := r.Score(x)
	if err != nil {
		return fmt.Errorf("%s: %w (rows count from 0; --extrapolate scores them all)", c.File, err)
	}
	if in.json {
		_, err = in.stdout.Write(append(format.AppendJSONNumbers([]byte(`{"log_ratios":`), scores), "}\n"...))
		return err
	}
	var line []byte
	for _, score := range scores {
		line = append(format.AppendExact(line[:0], score), '\n')
		if _, err := in.stdout.Write(line); err != nil {
			return err
		}
	}
	return nil
}
