package ratio

import (
	"math"
	"slices"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/nn"
	"github.com/loupe/loupe/vec"
)

func TestGradientsMatchCentralDifferences(t *testing.T) {
	rng := vec.NewRand(1, 0)
	scale := scaler{{centre: 0.3, gain: 0.5}, {pivot: 0.2, knee: 0.7, centre: -0.1, gain: 0.8}, {gain: 0.6}}
	poly := func(degree int) polynomial {
		p := polynomial{basis: newBasis(scale, degree)}
		p.coefficients = make([]float64, p.size())
		rng.Normal(p.coefficients)
		return p
	}
	networks := func(shape nn.Shape) blend {
		shape.Inputs, shape.Hidden = 3, []int{20, 12}
		b := blend{scaler: scale}
		for range folds {
			b.nets = append(b.nets, nn.New(shape, rng))
		}
		return b
	}
	fitted := &Fitted{dim: 3, thetaDim: 1, links: []link{networkLink(networks(nn.Shape{})), {poly(2), []Ratio{poly(3)}}}}
	fitted.assemble()
	p := belief.GaussianFromMoments([]float64{1, 0, -1}, []float64{2, 0.5, 0, 0.5, 1, 0.2, 0, 0.2, 3})
	q := belief.GaussianFromMoments([]float64{0, 2, 0}, []float64{4, 0, 1, 0, 4, 0, 1, 0, 4})

	// Networks score in single precision, so they need a longer step.
	type accuracy struct{ step, tolerance float64 }
	double, single := accuracy{1e-5, 1e-7}, accuracy{4e-3, 1e-3}
	for name, c := range map[string]struct {
		Ratio
		accuracy
	}{
		"constant":  {poly(0), double},
		"linear":    {poly(1), double},
		"quadratic": {poly(2), double},
		"cubic":     {poly(3), double},
		"gaussians": {Gaussians(p, q), double},
		"smooth":    {networks(nn.Shape{}), single},
		"rectified": {networks(nn.Shape{Units: nn.Rectified}), single},
		"squares":   {networks(nn.Shape{Units: nn.SquaresFirst}), single},
		"separable": {networks(nn.Shape{Units: nn.SquaresFirst, Split: 1, Rank: 5}), single},
		"chain":     {fitted, single},
		"variant":   {fitted.Variants()[1], single},
	} {
		const n = tile + 45
		r, ok := GradientOf(c.Ratio)
		if !ok {
			t.Fatalf("%s has no gradient", name)
		}
		x, grad := belief.NewBlock(3, n), belief.NewBlock(3, n)
		for d := range x {
			rng.Normal(x[d])
			vec.Fill(grad[d], math.NaN())
		}
		at := func(d int, step float64) []float64 {
			moved, logR := slices.Clone(x), make([]float64, n)
			moved[d] = make([]float64, n)
			vec.Affine(moved[d], 1, x[d], step)
			c.LogRatios(logR, moved)
			return logR
		}
		logF := make([]float64, n)
		r.Gradient(logF, grad, x)
		if !slices.Equal(logF, at(0, 0)) {
			t.Errorf("%s: the values differ from those of LogRatios", name)
		}
		for d := range x {
			up, down, kinks := at(d, c.step), at(d, -c.step), 0
			for i, got := range grad[d] {
				want := (up[i] - down[i]) / (2 * c.step)
				bend := math.Abs(up[i]+down[i]-2*logF[i]) / c.step
				switch {
				case math.Abs(got-want) <= c.tolerance*(1+math.Abs(want)):
				case name == "rectified" && bend > c.tolerance:
					kinks++
				default:
					t.Fatalf("%s: coordinate %d of point %d has the slope %v, want %v", name, d, i, got, want)
				}
			}
			if kinks > n/4 {
				t.Errorf("%s: %d of %d points straddle a kink", name, kinks, n)
			}
		}
	}
}

func TestAFunctionClaimsNoGradient(t *testing.T) {
	f := Func(1, func(x []float64) float64 { return x[0] })
	checked := &Fitted{dim: 1, links: []link{{f, []Ratio{product{f, f}}}}}
	checked.assemble()
	for k, r := range []Ratio{nil, f, checked, checked.Variants()[0], Densities(belief.Point(0), belief.MeanVar(0, 1)), Gaussians(nil, nil)} {
		_, claims := r.(Differentiable)
		_, has := GradientOf(r)
		if claims || has {
			t.Errorf("ratio %d claims a gradient", k)
		}
	}
}
