package ep

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/vec"
)

// A watch is a projection z of the variables, standard normal under q, whose true
// distribution is to be compared with that.
type watch struct {
	z          expr.Projection // on the residual's rows
	coordinate int             // z is this coordinate, or its lead if it is a leaf
	// correlation is that of z with the coordinate. An error in the mean of z reaches
	// the coordinate in proportion to it, and one in the shape to its square or less.
	correlation float64
}

// Four statistics of z give the four things that an answer must have right.
const (
	statMean  = iota // z
	statSD           // z²
	statLower        // ramp(−z)
	statUpper        // ramp(z)
	numStats
)

// The errors that an answer may have, in standard deviations, and their names.
var (
	allowed   = [numStats]float64{0.1, 0.1, 0.2, 0.2}
	statNames = [numStats]string{"mean", "deviation", "5% point", "95% point"}
)

// rampStart places the ramp so that the root mean square of z along it is the 95% point.
const rampStart = 1.27

// ramp rises from 0 to 1 over one standard deviation. It tells what the share of
// draws beyond the 95% point would, with far less noise. Near the allowance it
// understates a long tail by about a tenth, and overstates a short one by as much.
func ramp(z float64) float64 {
	return (math.Abs(z-rampStart) - math.Abs(z-(rampStart+1)) + 1) / 2
}

// The ramp's mean under q, and the derivative of that in a shift of z.
var (
	rampMean  = normalLoss(rampStart) - normalLoss(rampStart+1)
	rampSlope = distuv.UnitNormal.CDF(rampStart+1) - distuv.UnitNormal.CDF(rampStart)
)

// normalLoss returns E[max(z − a, 0)].
func normalLoss(a float64) float64 {
	return distuv.UnitNormal.Prob(a) - a*distuv.UnitNormal.Survival(a)
}

// A gap sums terms whose mean is E_p − E_q of each statistic of one watch.
type gap struct{ sum, squares [numStats]float64 }

func (g *gap) add(stat int, terms []float64) {
	g.sum[stat] += vec.Sum(terms)
	g.squares[stat] += vec.Dot(terms, terms)
}

// addPairs adds draws of z from p, each with its twin from q. It overwrites them,
// and uses the last two slices as scratch space.
func (g *gap) addPairs(fromP, fromQ, lowers, uppers []float64) {
	for i, a := range fromP {
		b := fromQ[i]
		lowers[i], uppers[i] = ramp(-a)-ramp(-b), ramp(a)-ramp(b)
	}
	g.add(statLower, lowers)
	g.add(statUpper, uppers)
	difference, product := fromP, fromQ
	vec.Sub(difference, fromP, fromQ)
	g.add(statMean, difference)
	vec.AddScaled(product, difference, 2, fromQ)
	vec.Mul(product, product, difference)
	g.add(statSD, product)
}

// addWeighted adds draws of z from q, each with its importance weight less 1.
func (g *gap) addWeighted(fromQ, excess []float64) {
	for i, z := range fromQ {
		for stat, centred := range [numStats]float64{z, z*z - 1, ramp(-z) - rampMean, ramp(z) - rampMean} {
			term := excess[i] * centred
			g.sum[stat] += term
			g.squares[stat] += term * term
		}
	}
}

func (g *gap) merge(other *gap) {
	for k := range numStats {
		g.sum[k] += other.sum[k]
		g.squares[k] += other.squares[k]
	}
}

// errors returns how far q is off in each respect, and the standard errors of that. A
// tail's error is positive if p reaches further out. The terms have the total
// weight given, and are correlated over tau draws.
func (g *gap) errors(weight, tau float64) (off, se [numStats]float64) {
	for k := range numStats {
		off[k] = g.sum[k] / weight
		se[k] = math.Sqrt(tau*max(g.squares[k]-weight*off[k]*off[k], 0)) / weight
	}
	sd := math.Sqrt(max(1+off[statSD]-off[statMean]*off[statMean], 0))
	off[statSD], se[statSD] = sd-1, se[statSD]/2
	for _, k := range [...]int{statLower, statUpper} {
		off[k], se[k] = off[k]/rampSlope, se[k]/rampSlope
	}
	return off, se
}
