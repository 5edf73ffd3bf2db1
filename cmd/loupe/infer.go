package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/loupe/loupe/cmd/loupe/internal/outcome"
	"github.com/loupe/loupe/cmd/loupe/internal/report"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/learn"
	"github.com/loupe/loupe/model"
	"github.com/loupe/loupe/vec"
)

type inferCommand struct {
	Model string `arg:"" help:"The model: a .star, .bif or .uai file."`

	Data     []string `group:"Input" sep:"none" placeholder:"FILE" help:"The table that a script reads as data[\"column\"]. Several give all their columns."`
	Set      []string `group:"Input" sep:"none" placeholder:"NAME=VALUE" help:"Override a setting or a param. Repeatable."`
	Observe  []string `group:"Input" sep:"none" placeholder:"VAR=STATE" help:"Clamp a variable to a state, or to numbers. Repeatable."`
	Evidence []string `group:"Input" sep:"none" placeholder:"FILE" help:"Clamp the variables in a UAI evidence file."`

	Fit           bool     `group:"Inference" help:"Learn the script's params, by maximising the evidence."`
	MAP           bool     `group:"Inference" name:"map" help:"Also find the most probable joint assignment."`
	Method        string   `group:"Inference" enum:"auto,exact,particles,hmc,laplace,ep,loopy" default:"auto" placeholder:"METHOD" help:"exact, particles, hmc, laplace, ep or loopy. By default each part of the model takes the first that fits and passes its test."`
	Precision     *float64 `group:"Inference" placeholder:"X" help:"Sample until the Monte Carlo error of every mean is under X posterior deviations (default 0.03)."`
	Particles     *int     `group:"Inference" placeholder:"N" help:"The number of particles."`
	Tolerance     *float64 `group:"Inference" placeholder:"X" help:"Stop ep or loopy at this estimated remaining error."`
	MaxIterations *int     `group:"Inference" placeholder:"N" help:"Give up on ep or loopy after this many sweeps."`
	Damping       *float64 `group:"Inference" placeholder:"X" help:"The share of each old message that ep or loopy keeps."`
	AcceptMisfit  bool     `group:"Inference" help:"Let ep answer, with a warning, where a Gaussian fits a factor badly."`
	Budget        *uint32  `group:"Inference" placeholder:"MB" help:"The memory that inference may use (default 4096)."`
	Explain       bool     `group:"Inference" help:"Say on standard error which method was chosen, why, and at what cost."`

	Only     []string `group:"Output" sep:"none" placeholder:"NAME" help:"Report only NAME and NAME[…]. Repeatable."`
	All      bool     `group:"Output" help:"Print the whole table, however long."`
	Out      string   `group:"Output" placeholder:"FILE.csv" help:"Write every mean, deviation, quantile and probability."`
	Draws    string   `group:"Output" placeholder:"FILE.csv" help:"Write equally weighted joint draws, one a row."`
	NumDraws int      `group:"Output" default:"10000" placeholder:"N" help:"The number of rows for --draws (default 10000)."`
	Report   string   `group:"Output" placeholder:"FILE.html" help:"Write a page with the verdict, the graph and pictures of the posteriors."`
	Dot      string   `group:"Output" placeholder:"FILE" help:"Write the graph for Graphviz."`
}

func (*inferCommand) Help() string {
	return `Examples:
  loupe infer nile.star --data nile.csv
  loupe infer nile.star --data nile.csv --fit --out levels.csv --report nile.html
  loupe infer asia.bif --observe dysp=yes --only lung --json
  loupe infer grid.uai --evidence grid.uai.evid --map
  loupe infer schools.star --only mu --only tau --draws draws.csv --seed 7`
}

func (c *inferCommand) Run(in *invocation) error {
	if c.NumDraws < 1 {
		return errors.New("--num-draws must be positive")
	}
	if err := checkOutputs([]string{c.Out, c.Draws, c.Report, c.Dot}, slices.Concat([]string{c.Model}, c.Data, c.Evidence)...); err != nil {
		return err
	}
	o, err := c.infer(in)
	if o == nil {
		return err
	}
	// A run that did not converge prints its last state, and then fails.
	return errors.Join(c.write(in, o), err)
}

// infer returns an outcome, an error, or both if the run did not converge.
func (c *inferCommand) infer(in *invocation) (*outcome.Outcome, error) {
	clock := time.Now()
	lap := func() float64 {
		start := clock
		clock = time.Now()
		return clock.Sub(start).Seconds()
	}
	m, err := c.load(in)
	if err != nil {
		return nil, err
	}
	in.warn(m.Warnings...)
	reclaim()
	o := &outcome.Outcome{Path: c.Model, Graph: m.Graph, MAP: c.MAP}
	if o.Vars, err = m.Select(c.Only...); err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	if len(o.Vars) == 0 && len(c.Only) > 0 {
		in.warn("--only selects only observed variables, which are not reported")
	}
	if c.Draws != "" {
		if err := outcome.CheckDraws(c.NumDraws, o.Vars, memoryBudget(math.MaxInt64)); err != nil {
			return nil, err
		}
	}
	o.Seconds.Load = lap()

	plan, err := m.Graph.Compile(c.options(in)...)
	if err != nil {
		return nil, m.Locate(err)
	}
	if c.Explain {
		in.progress.clear()
		fmt.Fprintln(in.stderr, strings.TrimSpace(plan.Explain()))
	}
	o.Seconds.Plan = lap()

	fit, err := c.solve(in, m, plan)
	if err = m.Locate(err); fit == nil || fit.Result == nil {
		return nil, err
	}
	o.Seconds.Run = lap()

	o.Result, o.Values, o.Failure = fit.Result, fit.Values, err
	for _, p := range m.Params {
		se, learned := fit.StdErr[p]
		o.Params = append(o.Params, outcome.Param{Name: p.Name(), Value: fit.Values.Of(p), Learned: learned, SE: se})
	}
	o.Vars = slices.DeleteFunc(o.Vars, func(v graph.Var) bool { return !o.Result.Inferred(v) })
	o.Diagnostics = o.Result.Diagnostics()
	in.warn(slices.Concat(o.Diagnostics.Warnings, fit.Warnings)...)
	o.Diagnostics.Converged = o.Diagnostics.Converged && err == nil
	o.Diagnostics.Warnings = in.warnings
	return o, err
}

// solve runs the plan once, or as often as --fit needs.
func (c *inferCommand) solve(in *invocation, m *model.Model, plan *graph.Plan) (*learn.Fitted, error) {
	if !c.Fit {
		res, err := plan.Run(in.ctx)
		return &learn.Fitted{Result: res}, err
	}
	used := plan.Params()
	if len(used) == 0 {
		return nil, errors.New("--fit: the model uses no param(name, start), so there is nothing to learn")
	}
	for _, p := range m.Params {
		if !slices.Contains(used, p) {
			in.warn(fmt.Sprintf("param %q is used by no distribution, so it is not learned", p.Name()))
		}
	}
	return learn.Fit(in.ctx, plan, graph.Progress(in.progress.report))
}

// load reads the model, and gives it its data, settings and readings.
func (c *inferCommand) load(in *invocation) (*model.Model, error) {
	opts := model.Options{
		Set: map[string]string{}, Print: in.stderr, Memory: memoryBudget(model.MaxMemory),
		Progress: func(variables int) { in.progress.report("variables made", variables, 0) },
	}
	for _, pair := range c.Set {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--set %s: write NAME=VALUE", pair)
		}
		opts.Set[strings.TrimSpace(name)] = value
	}
	for _, path := range c.Data {
		data, err := readData(path)
		if err != nil {
			return nil, err
		}
		opts.Data = append(opts.Data, data)
	}
	m, err := model.Load(in.ctx, c.Model, opts)
	if err != nil {
		return nil, err
	}
	for _, path := range c.Evidence {
		if err := m.ObserveEvidence(path); err != nil {
			return nil, err
		}
	}
	for _, pair := range c.Observe {
		if err := observe(m, pair); err != nil {
			return nil, fmt.Errorf("--observe %s: %w", pair, err)
		}
	}
	return m, nil
}

// observe applies VAR=STATE, where either side may itself hold "=".
func observe(m *model.Model, pair string) error {
	at := strings.IndexByte(pair, '=')
	if at < 0 {
		return errors.New("write VAR=STATE")
	}
	for i := at; i < len(pair); i++ {
		if _, ok := m.Graph.Lookup(pair[:i]); ok && pair[i] == '=' {
			at = i
			break
		}
	}
	return m.Observe(strings.TrimSpace(pair[:at]), strings.TrimSpace(pair[at+1:]))
}

func (c *inferCommand) options(in *invocation) []graph.Option {
	const defaultBudget = 4 << 30
	opts := []graph.Option{
		graph.Seed(in.seed), graph.Progress(in.progress.report), graph.Budget(memoryBudget(defaultBudget)),
		ifGiven(c.Budget, func(mb uint32) graph.Option { return graph.Budget(memoryBudget(int64(mb) << 20)) }),
		ifGiven(c.Precision, graph.Precision), ifGiven(c.Particles, graph.NumParticles), ifGiven(c.Tolerance, graph.Tolerance),
		ifGiven(c.MaxIterations, graph.MaxIterations), ifGiven(c.Damping, graph.Damping),
	}
	if c.Method != "auto" {
		opts = append(opts, graph.Using(graph.Method(c.Method)))
	}
	if c.MAP {
		opts = append(opts, graph.MAP())
	}
	if c.AcceptMisfit {
		opts = append(opts, graph.AcceptMisfit())
	}
	return opts
}

func ifGiven[T any](flag *T, option func(T) graph.Option) graph.Option {
	if flag == nil {
		return nil
	}
	return option(*flag)
}

// write writes the files and then prints. A CSV file cannot say that it holds no
// answer, so a run that did not converge writes none.
func (c *inferCommand) write(in *invocation, o *outcome.Outcome) error {
	const drawStream = 1 << 62 // apart from the streams of inference
	files := []product{
		{"--report", c.Report, func(w io.Writer) error { return report.Write(w, o) }},
		{"--dot", c.Dot, func(w io.Writer) error { return report.WriteDOT(w, o) }},
	}
	if o.Diagnostics.Converged {
		draws := func(w io.Writer) error { return o.WriteDraws(w, c.NumDraws, vec.NewRand(in.seed, drawStream)) }
		files = append(files, product{"--out", c.Out, o.WriteCSV}, product{"--draws", c.Draws, draws})
	}
	if printed, err := in.produce(files...); printed || err != nil {
		return err
	}
	if in.json {
		return o.WriteJSON(in.stdout)
	}
	return o.WriteTable(in.stdout, c.All)
}
