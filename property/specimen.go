package property

import (
	"fmt"
	"math"
)

// A specimen is an operand, with the means to tell whether Combine changed it.
type specimen[T any] struct {
	value T
	twin  T       // made in the same way, and never combined; it may share memory with value
	text  string  // how value printed at first
	gap   float64 // how far it was from its twin at first: not 0 if values have an identity
}

func (alg Algebra[T]) newSpecimen(value, twin T) *specimen[T] {
	gap := alg.Distance(value, twin)
	return &specimen[T]{value: value, twin: twin, text: fmt.Sprint(value), gap: gap}
}

func valuesOf[T any](specimens []*specimen[T]) []T {
	values := make([]T, len(specimens))
	for i, v := range specimens {
		values[i] = v.value
	}
	return values
}

// checkUnchanged returns an error if an operand has moved away from its twin.
// If the twin shares its memory, the two move together, and only print differently.
// A cache that fills in the operand alone is no change.
func (alg Algebra[T]) checkUnchanged(operands []*specimen[T]) error {
	for _, v := range operands {
		now := fmt.Sprint(v.value)
		moved := math.Abs(alg.Distance(v.value, v.twin)-v.gap) > alg.Tolerance
		if moved || now != v.text && now == fmt.Sprint(v.twin) {
			return fmt.Errorf("the combine function changed its operand %.200s to %.200s: have it return a new value", v.text, now)
		}
	}
	return nil
}
