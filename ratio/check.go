package ratio

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/vec"
)

// Check tests a ratio that was learned elsewhere, on samples of p and q that it
// was not trained on. One that is untrained or miscalibrated is [ErrMisfit].
//
// The result has r's scores and the samples' range. Its error is whatever
// low-degree correction to log r the samples suggest, or are too few to rule out.
func Check(ctx context.Context, r Ratio, p, q *belief.Sample, opts ...Option) (*Fitted, error) {
	s := newSettings(opts)
	cp, cq, err := sampleClasses(p, q, s)
	if err != nil {
		return nil, err
	}
	return check(ctx, r, twoSamples(cp, cq), s)
}

// CheckPairs is [Check] for a ratio over (θ, x), on pairs as in [FitPairs].
func CheckPairs(ctx context.Context, r Ratio, theta, x [][]float64, opts ...Option) (*Fitted, error) {
	s := newSettings(opts)
	t, err := pairs(theta, x, s)
	if err != nil {
		return nil, err
	}
	return check(ctx, r, t, s)
}

// A Classifier returns the probability that x came from p, with p and q equally
// likely beforehand. It must be safe for concurrent use, and neither keep nor change x.
type Classifier func(x []float64) float64

// Check reads the classifier as a ratio, by way of [Check].
func (c Classifier) Check(ctx context.Context, p, q *belief.Sample, opts ...Option) (*Fitted, error) {
	if c == nil || p == nil {
		return nil, errors.New("ratio: the classifier or a sample is nil")
	}
	return Check(ctx, Func(p.Dim(), c.logit), p, q, opts...)
}

// CheckPairs reads a classifier of true against mismatched pairs as a ratio, by
// way of [CheckPairs]. Its argument holds θ and then x.
func (c Classifier) CheckPairs(ctx context.Context, theta, x [][]float64, opts ...Option) (*Fitted, error) {
	if c == nil {
		return nil, errors.New("ratio: the classifier is nil")
	}
	return CheckPairs(ctx, Func(len(theta)+len(x), c.logit), theta, x, opts...)
}

// logit takes a probability that was rounded to 1 as the largest below it.
func (c Classifier) logit(x []float64) float64 {
	d := c(x)
	if d == 1 {
		d = math.Nextafter(1, 0)
	}
	return math.Log(d) - math.Log1p(-d)
}

func check(ctx context.Context, r Ratio, t *task, s *settings) (*Fitted, error) {
	if err := scorable(r, t); err != nil {
		return nil, err
	}
	scale := newScaler(t, true)
	ladder, err := regression{task: t, offset: r}.climb(ctx, scale, 2)
	if err != nil {
		return nil, err
	}
	c := &candidate{name: "checked", model: r}
	correction := ladder[len(ladder)-1]
	for g, v := range correction.jackknife(correction.coefficients) {
		// Alternate signs keep the variants centred on r.
		vec.Affine(v.coefficients, float64(1-2*(g%2)), v.coefficients, 0)
		c.heldOut[g], c.variants = r, append(c.variants, product{r, v})
	}
	return newFitted(t, scale, []*candidate{c}, s)
}

// scorable returns an error unless r takes t's points, and gives each a number.
func scorable(r Ratio, t *task) error {
	if err := usable(r); err != nil {
		return err
	}
	if r.Dim() != t.dim {
		return fmt.Errorf("ratio: the data have %d columns and the ratio takes %d", t.dim, r.Dim())
	}
	if p, ok := r.(Paired); ok && p.ThetaDim() > 0 && p.ThetaDim() != t.thetaDim {
		return fmt.Errorf("ratio: the ratio takes θ of %d columns and the data have %d", p.ThetaDim(), t.thetaDim)
	}
	for _, p := range slices.Concat(t.parts[:]...) {
		if i := slices.IndexFunc(boundedScores(r, p.x), math.IsNaN); i >= 0 {
			return fmt.Errorf("ratio: log r is NaN at %v: a classifier must return a probability", pointAt(p.x, i))
		}
	}
	return nil
}
