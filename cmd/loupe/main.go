// Loupe runs inference on model files, estimates divergences from log-weights,
// and fits density ratios.
//
//	loupe infer MODEL            posteriors and evidence for a .star, .bif or .uai model
//	loupe divergence FILE        log Z, KL and α-divergences from log-weights
//	loupe ratio fit | score      learn a density ratio from samples, and apply it
//	loupe laws                   which ways of combining beliefs obey which laws
//
// The exit status is 0 for an answer, 1 when there is no trustworthy answer,
// and 2 for bad usage or a bad file. "loupe COMMAND --help" has examples.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/loupe/loupe/internal/fault"
)

const (
	exitAnswer      = 0
	exitNoAnswer    = 1
	exitBadInput    = 2
	exitInterrupted = 130
)

type commandLine struct {
	Infer      inferCommand      `cmd:"" help:"Infer the variables of a .star, .bif or .uai model."`
	Divergence divergenceCommand `cmd:"" help:"Estimate log Z and divergences from log-weights."`
	Ratio      ratioCommand      `cmd:"" help:"Learn a density ratio from samples, or apply one."`
	Laws       lawsCommand       `cmd:"" help:"Test which ways of combining beliefs obey which laws."`

	Seed    uint64           `placeholder:"N" help:"Seed of all randomness (default 0)."`
	JSON    bool             `help:"Print JSON in place of a table."`
	Version kong.VersionFlag `help:"Print the version."`
}

const description = `Loupe is a factor-graph engine. Every answer says how it was obtained, and how far to trust it.

Examples:
  loupe infer examples/nile/nile.star --data examples/nile/nile.csv
  loupe divergence weights.csv --alpha 0.5
  loupe ratio fit --theta theta.csv --x x.csv --out simulator.ratio

Exit status: 0 for an answer, 1 for no trustworthy answer, 2 for bad usage or a bad file.`

// An invocation is what every command is run with.
type invocation struct {
	ctx      context.Context
	seed     uint64
	json     bool
	stdout   io.Writer
	stderr   io.Writer
	progress *progress
	warnings []string // so far, for JSON
}

func (in *invocation) warn(warnings ...string) {
	const shown = 10
	in.warnings = append(in.warnings, warnings...)
	in.progress.clear()
	for _, w := range warnings[:min(len(warnings), shown)] {
		fmt.Fprintln(in.stderr, "loupe: warning:", w)
	}
	if len(warnings) > shown {
		fmt.Fprintf(in.stderr, "loupe: and %d more warnings\n", len(warnings)-shown)
	}
}

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Some steps, such as reading a pipe, cannot be cancelled. Files being
	// written are removed at once (see atomicfile), so there is no need to wait.
	context.AfterFunc(ctx, func() {
		time.Sleep(200 * time.Millisecond)
		os.Exit(exitInterrupted)
	})
	os.Exit(withinMemory(ctx, func() int { return run(ctx, os.Args[1:], os.Stdout, os.Stderr) }))
}

// run carries out a command line, and returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var cli commandLine
	answered := false // by --help or --version
	parser := kong.Must(&cli, kong.Name("loupe"), kong.Description(description), kong.Vars{"version": version()},
		kong.Writers(stdout, stderr), kong.Exit(func(int) { answered = true }),
		kong.WithHyphenPrefixedParameters(true), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	if len(args) == 0 {
		parser.Stdout = stderr
		_, _ = parser.Parse([]string{"--help"})
		return exitBadInput
	}
	command, err := parser.Parse(args)
	if answered {
		return exitAnswer
	}
	if err != nil {
		fmt.Fprintf(stderr, "loupe: %v\nSee \"loupe --help\" or \"loupe COMMAND --help\".\n", err)
		return exitBadInput
	}
	out := bufio.NewWriterSize(cancellable{ctx, stdout}, 1<<16)
	in := &invocation{ctx: ctx, seed: cli.Seed, json: cli.JSON, stdout: out, stderr: stderr, progress: newProgress(stderr), warnings: []string{}}
	err = command.Run(in)
	in.progress.clear()
	if flushErr := out.Flush(); err == nil {
		err = flushErr
	}
	switch {
	case err == nil:
		return exitAnswer
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "loupe: interrupted")
		return exitInterrupted
	}
	fmt.Fprintln(stderr, "loupe:", err)
	return statusOf(err)
}

func statusOf(err error) int {
	reasons := []error{fault.ErrContradiction, fault.ErrImproper, fault.ErrDegenerate, fault.ErrNotConverged, fault.ErrTooLarge, fault.ErrUnsupported}
	if slices.ContainsFunc(reasons, func(reason error) bool { return errors.Is(err, reason) }) {
		return exitNoAnswer
	}
	return exitBadInput
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "loupe (unknown version)"
	}
	return fmt.Sprintf("loupe %s, built with %s", info.Main.Version, info.GoVersion)
}
