// Calibration tests Loupe's default answers on generated models, against oracles
// that use none of its code, and prints the failures and a Markdown table.
//
//	go run ./bench/calibration -n 200              # 200 models of each family
//	go run ./bench/calibration -only trend -from 17 -n 1 -save DIR
//
// A model is named by its family and seed, as trend/17. Each is a Starlark script
// in a random size, spelling, unit, prior and order of statements. Its answer is
//
//	right    if each mean is within 0.1 posterior deviations, each deviation within 10%,
//	         the 5% and 95% points within 0.2 deviations, and the log evidence within
//	         0.1 plus three of its reported errors, or unavailable
//	wrong    if any of those is not
//	refused  if there is an error or a panic in its place
//	slow     if it takes over 10 s
//
// The oracles integrate over one or two unknowns (quadrature.go), and eliminate the
// rest in closed form, by a Kalman filter or on a grid. The exit status is 1 if any
// answer is wrong.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var families = []family{
	{"hierarchy", hierarchy},
	{"autoregression", autoregression},
	{"trend", trend},
	{"regression", regression},
	{"mixture", mixture},
	{"markov", markov},
	{"counts", counts},
	{"volatility", volatility},
	{"tails", tails},
	{"mirror", mirror},
	{"boundary", boundary},
}

var (
	count   = flag.Int("n", 20, "the number of models of each family")
	from    = flag.Int("from", 0, "the first seed")
	only    = flag.String("only", "", "a `regexp` that picks families by the start of their names")
	except  = flag.String("except", "^$", "a `regexp` that leaves out the models whose description it matches")
	largest = flag.Int("largest", 3000, "cut larger models down to this size")
	verbose = flag.Bool("v", false, "print the time that each right answer took")
	save    = flag.String("save", "", "write each model's script, headed by its right answer, to this `directory`")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	err := calibrate(context.Background())
	if err != nil {
		log.Fatal(err)
	}
}

func calibrate(ctx context.Context) error {
	picked, err := regexp.Compile("^(?:" + *only + ")")
	if err != nil {
		return err
	}
	left, err := regexp.Compile(*except)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "calibration")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	rows, wrongs := "\n| family | right | wrong | refused | slow |\n|---|--:|--:|--:|--:|\n", 0
	for _, f := range families {
		if !picked.MatchString(f.name) {
			continue
		}
		tally := map[verdict]int{}
		for i := range *count {
			t := f.trial(*from+i, *largest)
			if left.MatchString(t.description) {
				continue
			}
			if *save != "" {
				err = t.save(*save)
			}
			if err != nil {
				return err
			}
			v, why, err := t.run(ctx, dir)
			if err != nil {
				return err
			}
			tally[v]++
			if v != right || *verbose {
				fmt.Printf("%s %s (%s)\n\t%s\n", t.name, v, t.description, why)
			}
		}
		rows += fmt.Sprintf("| %s | %d | %d | %d | %d |\n", f.name, tally[right], tally[wrong], tally[refused], tally[slow])
		wrongs += tally[wrong]
	}
	fmt.Print(rows)
	if wrongs > 0 {
		return fmt.Errorf("wrong answers: %d", wrongs)
	}
	return nil
}

// save writes the script to dir, under comments that give its right answer.
func (t trial) save(dir string) error {
	want := t.oracle()
	text := fmt.Appendf(nil, "# %s: %s\n# log evidence %.3f\n", t.name, t.description, want.logEvidence)
	for _, m := range want.marginals {
		text = fmt.Appendf(text, "# %s: mean %.9g, sd %.4g, 5%% and 95%% points %.9g\n", m.name, m.mean, m.sd, m.points)
	}
	name := strings.ReplaceAll(t.name, "/", "-") + ".star"
	return os.WriteFile(filepath.Join(dir, name), append(text, t.text...), 0o600)
}
