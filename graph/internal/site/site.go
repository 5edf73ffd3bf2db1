package site

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

const (
	// MaxDim is the most projections on which a site may depend.
	MaxDim = 12
	// A few terms that are not all scalar make one site. A range alone is a ring,
	// but with its bearing it is nearly Gaussian.
	jointTerms, jointDim = 16, 4
)

// A Site is a function of u, a few linear projections of the free coordinates.
// It is immutable, and serves every node with the same factor and columns.
type Site struct {
	// Basis gives u. Its rows are independent, and have no offset.
	Basis []expr.Projection

	terms []factor.Term
	known []expr.Projection // by argument: its part on the ports' observed coordinates
	slope [][]float64       // by argument: its part on u
	// closed reports that the site is one term with a closed form, and that u moves
	// only its last argument, with slope 1.
	closed bool
}

// Of returns the sites whose product is f. Coordinate d of f's ports is free
// coordinate columns[d], or is observed if that is negative. The error is
// fault.ErrUnsupported.
func Of(f factor.Density, columns []int) ([]*Site, error) {
	terms := termsOf(f, len(columns))
	sites, scalar := make([]*Site, len(terms)), true
	for k := range terms {
		if sites[k] = newSite(terms[k:k+1], columns); sites[k] == nil {
			return nil, fmt.Errorf("%w: it depends on more than %d combinations of its variables, too many to integrate over", fault.ErrUnsupported, MaxDim)
		}
		scalar = scalar && sites[k].Dim() <= 1
	}
	if !scalar && len(terms) > 1 && len(terms) <= jointTerms {
		if joint := newSite(terms, columns); joint != nil && joint.Dim() <= jointDim {
			return []*Site{joint}, nil
		}
	}
	return sites, nil
}

func termsOf(f factor.Density, width int) []factor.Term {
	if f, ok := f.(factor.Separable); ok {
		if _, estimated := f.(factor.Estimated); !estimated {
			return f.Terms()
		}
	}
	whole := factor.Term{LogDensity: f.LogDensity}
	for d := range width {
		whole.Args = append(whole.Args, expr.Projection{Index: []int{d}, Coef: []float64{1}})
	}
	return []factor.Term{whole}
}

// Variant returns the site of a factor.Estimated, with one of its variants in its place.
func (s *Site) Variant(f factor.Density) *Site {
	v := *s
	v.terms = []factor.Term{{Args: s.terms[0].Args, LogDensity: f.LogDensity}}
	return &v
}

// newSite returns the product of the terms, or nil if it is too wide.
func newSite(terms []factor.Term, columns []int) *Site {
	s := &Site{terms: terms}
	var free []expr.Projection
	var used []int
	for _, term := range terms {
		for _, arg := range term.Args {
			known, rest := expr.Projection{Offset: arg.Offset}, expr.Projection{}
			for i, d := range arg.Index {
				if columns[d] < 0 {
					known.Index, known.Coef = append(known.Index, d), append(known.Coef, arg.Coef[i])
				} else {
					rest.Index, rest.Coef = append(rest.Index, columns[d]), append(rest.Coef, arg.Coef[i])
				}
			}
			s.known, free, used = append(s.known, known), append(free, rest), append(used, rest.Index...)
		}
	}
	slices.Sort(used)
	if !s.span(free, slices.Compact(used)) {
		return nil
	}
	moves := func(slope []float64) bool { return slope[0] != 0 }
	s.closed = len(terms) == 1 && terms[0].Tilted != nil && s.Dim() == 1 && slices.IndexFunc(s.slope, moves) == len(free)-1
	return s
}

// span picks the basis from among the rows, and writes each row in it. It is
// Gaussian elimination on [row | how it is made of the basis].
func (s *Site) span(rows []expr.Projection, used []int) bool {
	var reduced [][]float64
	var pivots []int
	n := len(used)
	for _, p := range rows {
		row := make([]float64, n+MaxDim)
		for i, d := range p.Index {
			j, _ := slices.BinarySearch(used, d)
			row[j] += p.Coef[i]
		}
		for k, other := range reduced {
			c := row[pivots[k]] / other[pivots[k]]
			for j, x := range other {
				row[j] = dense.Sum(row[j], -c*x)
			}
		}
		pivot, largest := -1, 0.0
		for j, x := range row[:n] {
			if math.Abs(x) > largest {
				pivot, largest = j, math.Abs(x)
			}
		}
		slope := make([]float64, MaxDim)
		switch {
		case pivot < 0:
			vec.Affine(slope, -1, row[n:], 0)
		case s.Dim() == MaxDim:
			return false
		default:
			slope[s.Dim()], row[n+s.Dim()] = 1, 1
			s.Basis, reduced, pivots = append(s.Basis, p), append(reduced, row), append(pivots, pivot)
		}
		s.slope = append(s.slope, slope)
	}
	for i, slope := range s.slope {
		s.slope[i] = slices.Clone(slope[:s.Dim()])
	}
	return true
}

// Dim returns the length of u. It is 0 if the site is a constant.
func (s *Site) Dim() int { return len(s.Basis) }

// Bind appends the site's base: its arguments at u = 0, where point holds the
// coordinates of all the factor's ports. Only the observed ones are read.
func (s *Site) Bind(dst, point []float64) []float64 {
	for _, p := range s.known {
		dst = append(dst, p.At(point))
	}
	return dst
}

// Interval reports whether the site is 1 for low ≤ u ≤ high and 0 elsewhere. It
// knows such a term by its closed form, which is that of a truncated normal.
func (s *Site) Interval(base []float64) (low, high float64, ok bool) {
	if !s.closed || len(base) != 3 {
		return 0, 0, false
	}
	logZ, mean, variance := s.terms[0].Tilted(base, 1)
	wantLogZ, wantMean, wantVariance := special.Truncated(base[2], 1, base[0], base[1])
	return base[0] - base[2], base[1] - base[2], logZ == wantLogZ && mean == wantMean && variance == wantVariance
}

// Project sets the mean and row-major covariance of u from those of the free coordinates.
func (s *Site) Project(uMean, uCov, mean, cov []float64) {
	n, r := len(mean), s.Dim()
	for i, p := range s.Basis {
		uMean[i] = p.At(mean)
		for j, q := range s.Basis[:i+1] {
			sum := 0.0
			for a, d := range p.Index {
				sum += p.Coef[a] * q.At(cov[d*n:][:n])
			}
			uCov[i*r+j], uCov[j*r+i] = sum, sum
		}
	}
}

// A StandIn is exp(Shift·d − ½·dᵀ·Precision·d), where d = u − Centre. The
// precision is row-major, and may be indefinite.
type StandIn struct{ Centre, Shift, Precision []float64 }

// at returns the logarithm of the stand-in at u, and sets its gradient.
func (g StandIn) at(gradient, u []float64) (log float64) {
	r := len(u)
	for i := range r {
		pull := 0.0
		for j := range r {
			pull += g.Precision[i*r+j] * (u[j] - g.Centre[j])
		}
		gradient[i] = g.Shift[i] - pull
		log += (g.Shift[i] - pull/2) * (u[i] - g.Centre[i])
	}
	return log
}

// Recentre moves the centre to u, which changes the stand-in by a constant factor.
func (g StandIn) Recentre(u []float64) {
	var gradient [MaxDim]float64
	g.at(gradient[:], u)
	copy(g.Shift, gradient[:])
	copy(g.Centre, u)
}

// Lift adds the stand-in g to a shift and a precision on the free coordinates,
// about their own centre. It returns the log of the constant that is left over.
func (s *Site) Lift(shift, precision, centre []float64, g StandIn) float64 {
	var u, gradient [MaxDim]float64
	n, r := len(centre), s.Dim()
	for i, p := range s.Basis {
		u[i] = p.At(centre)
	}
	log := g.at(gradient[:], u[:r])
	for i, p := range s.Basis {
		for a, d := range p.Index {
			shift[d] += gradient[i] * p.Coef[a]
			row := precision[d*n:][:n]
			for j, q := range s.Basis {
				c := g.Precision[i*r+j] * p.Coef[a]
				for b, e := range q.Index {
					row[e] += c * q.Coef[b]
				}
			}
		}
	}
	return log
}
