package factor

import (
	"errors"
	"fmt"
	"sync"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/ratio"
)

// A RatioFactor multiplies a graph by a density ratio r = p/q. Its energy is
// −log r, whose mean under q is KL(q‖p).
//
// Its message is r itself, a likelihood, and never the posterior. So it is
// right on a variable of any degree: the reweighting happens at the variable,
// and counts every other factor once.
type RatioFactor struct {
	header
	ratio    ratio.Ratio
	data     int
	variants func() []Density
}

// NewRatioFactor returns the factor of r. It has one port, or one for each of
// dims, which then divide the ratio's coordinates among several variables.
//
// For a paired ratio those are the coordinates of θ, and one more port holds x.
// It must be observed: where it is not, the graph drops the factor. The evidence
// is then only relative.
func NewRatioFactor(r ratio.Ratio, dims ...int) *RatioFactor {
	f := &RatioFactor{name: "ratio", ratio: r, data: -1}
	if isNil(r) {
		f.err = errors.New("its ratio is nil")
		return f
	}
	if r, ok := r.(interface{ Err() error }); ok && r.Err() != nil {
		f.err = r.Err()
		return f
	}
	free := r.Dim()
	if paired, ok := r.(ratio.Paired); ok && paired.ThetaDim() > 0 {
		free = paired.ThetaDim()
	}
	if len(dims) == 0 {
		dims = []int{free}
	}
	for i, dim := range dims {
		f.ports = append(f.ports, Real(inputName(i), dim))
	}
	if width(f.ports) != free {
		f.err = fmt.Errorf("its ratio takes %d coordinates to infer, but its variables have %d", free, width(f.ports))
	}
	if free < r.Dim() {
		f.data, f.ports = len(f.ports), append(f.ports, Real("data", r.Dim()-free))
	}
	f.variants = sync.OnceValue(func() (variants []Density) {
		if fitted, ok := r.(ratio.Estimated); ok {
			for _, v := range fitted.Variants() {
				variants = append(variants, &RatioFactor{f.header, v, f.data, nil})
			}
		}
		return variants
	})
	return f
}

// Ratio returns the factor's ratio.
func (f *RatioFactor) Ratio() ratio.Ratio { return f.ratio }

// LogDensity sets dst to log r.
func (f *RatioFactor) LogDensity(dst []float64, x [][]float64) { f.ratio.LogRatios(dst, x) }

// Energy returns −log r at one point.
func (f *RatioFactor) Energy(x ...float64) float64 {
	return -belief.NewBlockPotential(width(f.ports), f.LogDensity).LogProb(x)
}

// DataPort implements [Likelihood].
func (f *RatioFactor) DataPort() int { return f.data }

// Variants implements [Estimated].
func (f *RatioFactor) Variants() []Density {
	if f.variants == nil {
		return nil
	}
	return f.variants()
}

// Covers implements [Estimated].
func (f *RatioFactor) Covers(x [][]float64, logW []float64) error {
	if fitted, ok := f.ratio.(ratio.Estimated); ok {
		return fitted.Covers(x, logW)
	}
	return nil
}

// A Ranged factor was fitted on a region, and knows nothing outside it. There it
// may be low where the truth is high, which the posterior cannot show. So a method
// that asks Covers about the posterior asks CoversPrior about the prior.
type Ranged interface {
	Estimated
	// CoversPrior returns an error if the weighted points, which are draws of what
	// the model says without its fitted factors, have mass outside the region.
	// A flat prior has all its mass at infinity. logW may be nil.
	CoversPrior(x [][]float64, logW []float64) error
}

// CoversPrior implements [Ranged].
func (f *RatioFactor) CoversPrior(x [][]float64, logW []float64) error {
	if fitted, ok := f.ratio.(ratio.Ranged); ok {
		return fitted.CoversPrior(x, logW)
	}
	return nil
}
