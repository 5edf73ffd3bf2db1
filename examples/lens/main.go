// Lens infers the power of a heater from one thermometer reading, through three
// lenses: a prior, a room that settles at an equilibrium, and the thermometer.
// It then swaps in a careless inversion, and the free energy shows the cost.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/lens"
)

const reading = 9 // degrees above the outside

var (
	power = lens.Trivial(belief.MeanVar(2, 1)).Play(lens.Game{Name: "power"})

	// The room warms by 5 degrees a kilowatt, less a draught that grows with its warmth.
	room = lens.Solver(lens.Equilibrium{In: 1, Out: 1, Variance: 0.25, G: func(dst, warmth, power []float64) {
		dst[0] = 5*power[0] - 0.002*warmth[0]*warmth[0]*warmth[0]
	}}).Play(lens.Game{Name: "room"})

	thermometer = lens.Open(factor.Normal(expr.Arg(0, 1), expr.Const(1)))
)

// overconfident takes the reading at its word.
func overconfident(_ belief.Belief, y []float64) (belief.Belief, error) {
	return belief.MeanVar(y[0], 0.01), nil
}

// An answer is what one choice of inversions makes of the reading.
type answer struct {
	mean, variance float64 // of the power
	lens.FreeEnergy
}

func infer(ctx context.Context, l lens.Lens) (answer, error) {
	posterior, err := l.Invert(ctx, nil, []float64{reading}, lens.NumParticles(2048))
	if err != nil {
		return answer{}, err
	}
	b, err := posterior.Latent(0)
	if err != nil {
		return answer{}, err
	}
	mean, cov, err := belief.Moments(b)
	if err != nil {
		return answer{}, err
	}
	f, err := posterior.FreeEnergy(ctx)
	return answer{mean[0], cov.At(0, 0), f}, err
}

func run(ctx context.Context, w io.Writer) ([]answer, error) {
	careless := lens.Compose(power, room, lens.New(thermometer, overconfident).Play(lens.Game{Name: "thermometer"}))
	var answers []answer
	for _, c := range []struct {
		name string
		lens lens.Lens
	}{
		{"Bayes' rule on the whole model", lens.Exact(careless.Model)},
		{"a solver, and an overconfident thermometer", careless},
	} {
		a, err := infer(ctx, c.lens)
		if err != nil {
			return nil, err
		}
		answers = append(answers, a)
		var report strings.Builder
		fmt.Fprintf(&report, "%s\n  power ~ N(%.2f, %.3f), F = %.2f ± %.2f\n", c.name, a.mean, a.variance, a.Value, a.SE)
		for _, t := range a.Terms {
			fmt.Fprintf(&report, "  %-12s energy %5.2f  entropy %5.2f\n", t.Name, t.Energy, t.Entropy)
		}
		if _, err := io.WriteString(w, report.String()); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func main() {
	if _, err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}
