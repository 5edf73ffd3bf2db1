package outer

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/vec"
)

// A value with a heavy tail has its variance where chains seldom go, so a run
// that looks precise most often gives too small a deviation. Umbrella sampling
// (Torrie and Valleau, 1977) sends them there: they draw from the density times a
// tilt that rises towards those tails, and weights undo the tilt.

// An umbrella is the tilt 1 + Σ 1/(1/mostTilt + exp(level − slope·x)).
type umbrella []struct {
	slope []float64
	level float64
}

const (
	mostTilt      = 50
	mostTails     = 4
	heavyKurtosis = 12
	tiltPerSD     = 2 // the log of the tilt's growth over one deviation
)

// at returns the tilt at x, and adds the gradient of its logarithm to grad, unless that is nil.
func (u umbrella) at(grad, x []float64) float64 {
	var terms [mostTails]float64
	for k, tail := range u {
		terms[k] = 1 / (1.0/mostTilt + math.Exp(tail.level-vec.Dot(tail.slope, x)))
	}
	tilt := 1 + vec.Sum(terms[:])
	for k := 0; k < len(u) && grad != nil; k++ {
		vec.AddScaled(grad, grad, terms[k]*(1-terms[k]/mostTilt)/tilt, u[k].slope)
	}
	return tilt
}

// tilted returns the oracle of the density times the tilt.
func (u umbrella) tilted(score oracle) oracle {
	if len(u) == 0 {
		return score
	}
	return func(grad, x []float64) float64 {
		logP := score(grad, x)
		return logP + math.Log(u.at(grad, x))
	}
}

// standardised returns the draws of a value, in deviations from its mean.
func (d *Draws) standardised(v int) []float64 {
	z, own := make([]float64, len(d.Points)), d.Errors[v]
	vec.Affine(z, 1/own.SD, d.Values[v], -own.Mean/own.SD)
	return z
}

// heavyTails returns the few values with the heaviest tails, if any are heavy.
func heavyTails(draws *Draws) (heavy []int) {
	kurtosis := make([]float64, len(draws.Values))
	for v := range draws.Values {
		z := draws.standardised(v)
		vec.Mul(z, z, z)
		if kurtosis[v] = vec.Dot(z, z) / float64(len(z)); kurtosis[v] > heavyKurtosis {
			heavy = append(heavy, v)
		}
	}
	slices.SortStableFunc(heavy, func(a, b int) int { return cmp.Compare(kurtosis[b], kurtosis[a]) })
	return heavy[:min(len(heavy), mostTails)]
}

// newUmbrella aims at the heaviest tails.
func (e *ensemble) newUmbrella(draws *Draws) umbrella {
	heavy, n := heavyTails(draws), float64(len(draws.Points))
	u := make(umbrella, len(heavy))
	for k := range u {
		u[k].slope = e.towardsTail(draws.Points, draws.standardised(heavy[k]))
		along := make([]float64, len(draws.Points))
		for i, x := range draws.Points {
			along[i] = vec.Dot(u[k].slope, x)
		}
		scale := tiltPerSD / momentsOf(along).SD
		vec.Affine(u[k].slope, scale, u[k].slope, 0)
		vec.Affine(along, scale, along, 0)
		u[k].level = vec.LogSumExp(along) - math.Log(n/float64(len(u))) // the tails get half the draws
	}
	return u
}

// towardsTail returns the slope of a regression, on whitened points, of a standardised
// value or of its size, whichever they explain better. It points to where the value is large.
func (e *ensemble) towardsTail(points [][]float64, z []float64) []float64 {
	const clip = 3
	side := 1.0
	if low, high := vec.MinMax(z); -low > high {
		side = -1
	}
	var best []float64
	for _, f := range []func(float64) float64{func(z float64) float64 { return side * z }, math.Abs} {
		response := make([]float64, len(z))
		for i := range z {
			response[i] = max(-clip, min(f(z[i]), clip))
		}
		own := momentsOf(response)
		slope, y := make([]float64, e.Dim()), make([]float64, e.Dim())
		for i, x := range points {
			e.metric.distance(x, y)
			vec.AddScaled(slope, slope, (response[i]-own.Mean)/own.SD, y)
		}
		if best == nil || vec.Dot(slope, slope) > vec.Dot(best, best) {
			best = slope
		}
	}
	// From whitened coordinates to the target's: T⁻ᵀ.
	vec.Mul(best, best, e.metric.scale)
	e.metric.at(make([]float64, e.Dim())).distance(best, best)
	vec.Div(best, best, e.metric.scale)
	return best
}

// coverTails adds n iterations under an umbrella to draws that have heavy tails.
// The errors stay those of the plain draws, which the others can only improve on.
func (e *ensemble) coverTails(draws *Draws, n int) error {
	const settling, mostDiverged = 20, 0.15 // iterations; a share of them
	if e.umbrella = e.newUmbrella(draws); len(e.umbrella) == 0 || e.checkSize(len(draws.Points)+n*chains) != nil {
		return nil
	}
	e.report("sampling the tails", 0, n*chains)
	var s stretch
	if err := e.tune(new(stretch), settling); err != nil {
		return e.ctx.Err()
	}
	if err := e.advance(&s, n, false); err != nil || float64(s.divergences) > mostDiverged*float64(n*chains) {
		return err
	}
	plain, points := float64(len(draws.Points)), slices.Concat(s.points[:]...)
	draws.Points = append(draws.Points, points...)
	tilts, weights := make([]float64, len(draws.Points)), make([]float64, len(draws.Points))
	for i, x := range draws.Points {
		tilts[i] = e.umbrella.at(nil, x)
	}
	// The weights are those of the two densities' mixture. They and the tilt's mean determine each other.
	meanTilt := 2.0
	for range 20 {
		for i, tilt := range tilts {
			weights[i] = 1 / (plain + float64(len(points))*tilt/meanTilt)
		}
		vec.Affine(weights, 1/vec.Sum(weights), weights, 0)
		meanTilt = vec.Dot(weights, tilts)
	}
	for v, row := range e.Report(points) {
		draws.Values[v] = append(draws.Values[v], row...)
	}
	draws.Weights = weights
	for v, all := range weightedErrors(draws.Values, weights) {
		draws.Errors[v].Mean, draws.Errors[v].SD = all.Mean, all.SD
	}
	return nil
}
