package special

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"
)

// LogGammaVariate returns the logarithm of a draw of Gamma(shape, 1), which at a
// small shape would itself underflow. It is NaN unless shape is finite and positive.
func LogGammaVariate(shape float64, src rand.Source) float64 {
	if !(shape > 0 && Finite(shape)) {
		return math.NaN()
	}
	boosted := distuv.Gamma{Alpha: shape + 1, Beta: 1, Src: src}.Rand()
	return math.Log(boosted) - rand.New(src).ExpFloat64()/shape
}
