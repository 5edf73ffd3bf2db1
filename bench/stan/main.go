// Stan times whole default runs of the loupe command beside CmdStan's.
//
//	go run ./bench/stan [-patience 30s] LOUPE CASES
//
// Each folder of CASES that has a peer.stan and a peer.json is timed on its
// model.star and data.csv. CmdStan runs four chains of 1,000 + 1,000 draws, as many at
// a time as there are cores, and its compiling is not counted. It is installed from
// conda-forge on first use, which needs micromamba.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/loupe/loupe/internal/par"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	cache := must(os.UserCacheDir())
	prefix := flag.String("prefix", filepath.Join(cache, "loupe-stan"), "where CmdStan is installed")
	built := flag.String("build", filepath.Join(cache, "loupe", "stan"), "where its programs are built")
	patience := flag.Duration("patience", 30*time.Second, "stop CmdStan after so long, and count that as its time")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() != 2 {
		log.Fatal("usage: stan [flags] LOUPE CASES")
	}
	loupe := must(filepath.Abs(flag.Arg(0)))
	if _, err := os.Stat(*prefix); err != nil {
		must(exec.Command("micromamba", "create", "-y", "-p", *prefix, "--override-channels", "-c", "conda-forge", "cmdstan").Output())
	}

	fmt.Println("| model | Loupe | CmdStan | times faster |\n|---|--:|--:|--:|")
	sources, logs := must(filepath.Glob(filepath.Join(flag.Arg(1), "*", "peer.stan"))), 0.0
	for _, source := range sources {
		dir := filepath.Dir(source)
		peer := build(*prefix, source, filepath.Join(*built, filepath.Base(dir)))
		own := median(func() { infer(loupe, dir) })
		other := median(func() { sample(peer, filepath.Join(dir, "peer.json"), *patience) })
		over := ""
		if other >= *patience {
			over = "over "
		}
		ratio := other.Seconds() / own.Seconds()
		logs += math.Log(ratio)
		fmt.Printf("| %s | %.3g s | %s%.3g s | %s%.3g |\n", filepath.Base(dir), own.Seconds(), over, other.Seconds(), over, ratio)
	}
	fmt.Printf("\nThe geometric mean of the %d ratios is %.3g.\n", len(sources), math.Exp(logs/float64(len(sources))))
}

// median times a quick run five times, and a slow one once.
func median(run func()) time.Duration {
	var times []time.Duration
	for len(times) == 0 || len(times) < 5 && times[0] < time.Second {
		start := time.Now()
		run()
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// build compiles a Stan program in dir, unless that has been done, and returns its path.
func build(prefix, source, dir string) string {
	program := filepath.Join(dir, "peer")
	if _, err := os.Stat(program); err != nil {
		must(0, os.MkdirAll(dir, 0o750))
		must(0, os.WriteFile(program+".stan", must(os.ReadFile(source)), 0o600))
		must(exec.Command("micromamba", "run", "-p", prefix, "make", "-C", filepath.Join(prefix, "bin", "cmdstan"), "STANCFLAGS=--O1", program).Output())
	}
	return program
}

func infer(loupe, dir string) {
	command := exec.Command(loupe, "infer", "model.star", "--data", "data.csv", "--json")
	command.Dir = dir
	must(command.Output())
}

func sample(program, data string, patience time.Duration) {
	const chains = 4
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	par.For(chains, func(_, chain int) {
		id := strconv.Itoa(chain + 1)
		err := exec.CommandContext(ctx, program, "sample", "id="+id, "data", "file="+data, "random", "seed=1", "output", "file="+program+id+".csv").Run()
		if ctx.Err() == nil {
			must(0, err)
		}
	})
}
