package ratio

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/vec"
)

// A Fitted ratio has passed tests on held-out data, and knows its error and its
// range. It is [Ranged] and [Paired], and immutable.
type Fitted struct {
	dim, thetaDim int
	names         []string
	links         []link
	extent        *extent // nil when extrapolating
	diagnostics   Diagnostics

	product  product // of the links' models
	variants []Ratio
}

// A link is one factor of a fitted ratio.
type link struct {
	model    Ratio
	variants []Ratio
}

func networkLink(b blend) link { return link{b, b.variants()} }

// newFitted tests a chain on t, and returns it as a ratio.
func newFitted(t *task, scale scaler, chain []*candidate, s *settings) (*Fitted, error) {
	f := &Fitted{dim: t.dim, thetaDim: t.thetaDim, names: s.names, extent: newExtent(t, scale)}
	for _, c := range chain {
		f.links = append(f.links, c.link)
	}
	f.assemble()
	f.diagnostics = diagnose(t, scale, join(chain), s)
	f.diagnostics.Error = f.spread(t.parts[0][0].points)
	if err := f.diagnostics.verdict(); err != nil {
		if !s.acceptMisfit {
			return nil, err
		}
		f.diagnostics.Warnings = append(f.diagnostics.Warnings, err.Error())
	}
	return f, nil
}

// assemble multiplies the links, and their k-th variants.
func (f *Fitted) assemble() {
	count := 0
	for _, l := range f.links {
		f.product = append(f.product, l.model)
		count = max(count, len(l.variants))
	}
	for k := range count {
		var variant product
		for _, l := range f.links {
			variant = append(variant, l.variants[k%len(l.variants)])
		}
		f.variants = append(f.variants, paired{variant, f.thetaDim})
	}
}

// spread returns the root mean square distance of the variants from f, over p.
func (f *Fitted) spread(p points) float64 {
	n := min(len(p.w), 1024)
	x, w := window(p.x, 0, n), p.w[:n]
	centre, d := make([]float64, n), make([]float64, n)
	f.LogRatios(centre, x)
	squares := 0.0
	for _, v := range f.variants {
		v.LogRatios(d, x)
		for i := range d {
			if d[i] != centre[i] { // both may be infinite
				squares += w[i] * (d[i] - centre[i]) * (d[i] - centre[i])
			}
		}
	}
	return math.Sqrt(squares / vec.Sum(w) / float64(max(len(f.variants), 1)))
}

// Dim returns the number of coordinates, those of θ included.
func (f *Fitted) Dim() int { return f.dim }

// ThetaDim returns the number of coordinates of θ, or 0 if f was fitted to two samples.
func (f *Fitted) ThetaDim() int { return f.thetaDim }

// Names returns the names of the coordinates, or nil if none were given.
func (f *Fitted) Names() []string { return slices.Clone(f.names) }

// Diagnostics returns what held-out data said of f.
func (f *Fitted) Diagnostics() Diagnostics {
	d := f.diagnostics
	d.Bins, d.History, d.Warnings = slices.Clone(d.Bins), slices.Clone(d.History), slices.Clone(d.Warnings)
	return d
}

// LogRatios scores a block of points, with no checks: see [Fitted.Score].
func (f *Fitted) LogRatios(dst []float64, x [][]float64) { f.product.LogRatios(dst, x) }

// Score returns log r at each point of the block x. It fails with
// [ErrOutOfRange] if any lies far outside the data that f saw.
func (f *Fitted) Score(x [][]float64) ([]float64, error) {
	if err := f.checkShape(x); err != nil {
		return nil, err
	}
	if err := checkBlock(x); err != nil {
		return nil, fmt.Errorf("ratio: %w", err)
	}
	if f.extent != nil {
		if row := f.extent.firstOutside(x); row >= 0 {
			return nil, fmt.Errorf("%w: row %d: %s", ErrOutOfRange, row, f.extent.explain(x, row, f.names))
		}
	}
	scores := make([]float64, len(x[0]))
	f.LogRatios(scores, x)
	if row := slices.IndexFunc(scores, math.IsNaN); row >= 0 {
		return nil, fmt.Errorf("%w: row %d has no score", ErrOutOfRange, row)
	}
	return scores, nil
}

// Variants returns versions of f that are centred on it, and whose spread is its
// estimation error. They are [Paired] as f is.
func (f *Fitted) Variants() []Ratio { return slices.Clone(f.variants) }

// mostOutside is the share of a distribution that may lie outside a fit's range.
const mostOutside = 0.01

// Covers fails with [ErrOutOfRange] if over 1% of the weight of the block x lies
// far outside the data that f saw. logW is nil for equal weights.
func (f *Fitted) Covers(x [][]float64, logW []float64) error {
	err := f.checkWeighted(x, logW)
	if err != nil || f.extent == nil {
		return err
	}
	share, row := f.extent.shareOutside(x, normalise(logW, len(x[0])))
	if share > mostOutside {
		return fmt.Errorf("%w: %.0f%% of the weight is where the ratio has no data (%s): fit it on data that reach there",
			ErrOutOfRange, 100*share, f.extent.explain(x, row, f.names))
	}
	return nil
}

// CoversPrior is [Fitted.Covers] for the belief that f is about to multiply.
// Where f saw no data it may be low when the true ratio is high, and then the
// product shows no sign of the mass that it has lost. For a paired ratio only θ
// is judged: a θ that was simulated, and never gave this x, is known to be unlikely.
func (f *Fitted) CoversPrior(x [][]float64, logW []float64) error {
	err := f.checkWeighted(x, logW)
	if err != nil || f.extent == nil {
		return err
	}
	x = x[:cmp.Or(f.thetaDim, f.dim)]
	seen := f.extent.forPrior(len(x))
	share, row := seen.shareOutside(x, normalise(logW, len(x[0])))
	// A fresh draw of the data's own law is past each end of each column with chance 1/n.
	unlucky := 2 * float64(len(x)) / f.diagnostics.N
	if share > mostOutside+unlucky {
		return fmt.Errorf("%w: %.0f%% of the prior is where the ratio has no data (%s): narrow the prior, or fit the ratio on data that reach there",
			ErrOutOfRange, 100*share, seen.explain(x, row, f.names))
	}
	return nil
}

// Extrapolating returns f without its range, so that it accepts any point.
func (f *Fitted) Extrapolating() *Fitted {
	free := *f
	free.extent = nil
	return &free
}

func (f *Fitted) checkShape(x [][]float64) error {
	if len(x) != f.dim {
		return fmt.Errorf("ratio: the points have %d columns and the ratio takes %d", len(x), f.dim)
	}
	return checkRectangle(x)
}

func (f *Fitted) checkWeighted(x [][]float64, logW []float64) error {
	err := f.checkShape(x)
	if err == nil && logW != nil && len(logW) != len(x[0]) {
		return fmt.Errorf("ratio: %d weights for %d points", len(logW), len(x[0]))
	}
	return err
}

func (f *Fitted) String() string { return "ratio (" + f.diagnostics.Model + ")" }
