package property

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/vec"
)

// An Algebra is a way to combine values of any type. Only Values, Combine and
// Distance are required.
type Algebra[T any] struct {
	// Values generates operands, all over one space.
	Values *rapid.Generator[T]
	// Combine must not change its operands, and that is checked. A law holds where both of its sides
	// fail, and is broken where only one does. Dominance also allows an error that
	// wraps messages.ErrContradiction or ErrDegenerate.
	Combine func(a, b T) (T, error)
	// Distance is 0 for equal values; see [Gap] and [Exactly]. Values no further
	// apart than Tolerance count as equal.
	Distance  func(a, b T) float64
	Tolerance float64

	// Units and Clamps generate the special operand of [Unit] and of [Dominance].
	Units, Clamps *rapid.Generator[T]

	// Particles, if set, turns a generated value into one made of n particles.
	// Laws are then measured on those, at growing n.
	Particles func(v T, n int, rng *vec.Rand) (T, error)

	// Cases is how many cases a search tries: by default 10,000, or 1,000 with
	// Particles. Seed chooses them.
	Cases int
	Seed  uint64
}

func (alg Algebra[T]) check() error {
	if alg.Combine == nil || alg.Distance == nil || !(alg.Tolerance >= 0) || alg.Cases < 0 {
		return errors.New("the algebra needs a Combine and a Distance, and neither Tolerance nor Cases may be negative")
	}
	return nil
}

// Exactly turns a notion of equality into a distance of 0 or 1.
func Exactly[T any](equal func(a, b T) bool) func(a, b T) float64 {
	return func(a, b T) float64 {
		if equal(a, b) {
			return 0
		}
		return 1
	}
}

// A Verdict says what became of a law.
type Verdict string

// The verdicts.
const (
	Upheld Verdict = "holds" // within the tolerance
	Fading Verdict = "fades" // off only by noise, or by a gap that shrinks as particles grow
	Broken Verdict = "fails"
)

// A Size is how far apart the two sides of a law are.
type Size struct {
	Particles int     `json:"particles,omitempty"` // 0 for an algebra without them
	Gap       float64 `json:"gap"`                 // math.MaxFloat64 if only one side exists
	Noise     float64 `json:"noise,omitempty"`     // the gap between two runs of one side
}

// A Finding is a law, measured at some operands.
type Finding[T any] struct {
	Law     Law
	Verdict Verdict
	Cases   int // how many were tried to reach the verdict
	// Operands are a, b, c, or a and then the unit or the clamp. A search that
	// upholds the law leaves this and what follows empty.
	Operands []T
	Sizes    []Size // by growing number of particles

	sides [2]side[T] // of the last size
	empty bool       // neither side exists
}

// A side is the value of a term.
type side[T any] struct {
	term  *term
	value T
	err   error
}

// Example writes out the operands and the two sides, or is empty if there are none.
func (f Finding[T]) Example() string {
	s, err := f.Law.statement()
	if err != nil || len(f.Operands) != len(s.names) || f.sides[0].term == nil {
		return ""
	}
	var operands, sides []string
	for i, v := range f.Operands {
		operands = append(operands, fmt.Sprintf("%s = %v", s.names[i], v))
	}
	for _, side := range f.sides {
		if side.err != nil {
			sides = append(sides, fmt.Sprintf("%s fails (%v)", side.term.format(s.names), side.err))
		} else {
			sides = append(sides, fmt.Sprintf("%s = %v", side.term.format(s.names), side.value))
		}
	}
	return strings.Join(operands, ", ") + ": " + strings.Join(sides, ", ")
}

func (f Finding[T]) String() string { return f.cell().String() }

func (f Finding[T]) cell() Cell { return Cell{f.Law, f.Verdict, f.Cases, f.Example(), f.Sizes} }

// How laws are measured on particles.
var particleCounts = []int{100, 1000, 10_000}

const (
	replicates  = 4   // runs at each count
	clearance   = 3   // how many times the noise a real gap must be
	persistence = 0.7 // the share of it that must stay at the next count
)

// Measure tries a law at the given operands.
func (alg Algebra[T]) Measure(law Law, operands ...T) (Finding[T], error) {
	err := alg.check()
	if err != nil {
		return Finding[T]{Law: law}, err
	}
	specimens := make([]*specimen[T], len(operands))
	for i, v := range operands {
		specimens[i] = alg.newSpecimen(v, v)
	}
	return alg.measure(law, specimens, false)
}

// measure judges by the last count of particles. If hasty, it stops at the first
// count that does not show the law broken.
func (alg Algebra[T]) measure(law Law, operands []*specimen[T], hasty bool) (Finding[T], error) {
	f := Finding[T]{Law: law, Cases: 1, Operands: valuesOf(operands)}
	s, err := law.statement()
	switch {
	case err != nil:
		return f, err
	case len(operands) != len(s.names):
		return f, fmt.Errorf("%s has %d operands, not %d", law, len(s.names), len(operands))
	}
	counts := particleCounts
	if alg.Particles == nil {
		counts = []int{0}
	}
	var widest, previous float64
	for _, n := range counts {
		size, err := alg.size(&f, s, n)
		if err != nil {
			return f, err
		}
		f.Sizes, widest, f.Verdict = append(f.Sizes, size), max(widest, size.Gap), Broken
		if size.Gap <= alg.Tolerance+clearance*size.Noise || size.Gap < persistence*previous {
			if f.Verdict = Fading; hasty {
				break
			}
		}
		previous = size.Gap
	}
	if widest <= alg.Tolerance {
		f.Verdict = Upheld
	}
	return f, alg.checkUnchanged(operands)
}

// size measures a statement at n particles, as root mean squares over the
// replicates, and leaves the sides in f.
func (alg Algebra[T]) size(f *Finding[T], s statement, n int) (Size, error) {
	if n == 0 {
		return Size{Gap: alg.compare(f, s, f.Operands)}, nil
	}
	size := Size{Particles: n}
	var previous side[T]
	for r := range replicates {
		operands, err := alg.realise(f.Operands, n, r)
		if err != nil {
			return size, err
		}
		var watched []*specimen[T] // once a case is enough
		if r == 0 && n == particleCounts[0] {
			watched, err = alg.watch(operands, f.Operands, n)
		}
		size.Gap = math.Hypot(size.Gap, alg.compare(f, s, operands)/math.Sqrt(replicates))
		err = cmp.Or(err, alg.checkUnchanged(watched))
		if err != nil {
			return size, err
		}
		first := f.sides[0]
		if first.term != s.pairs[0][0] {
			first = alg.evaluate(s.pairs[0][0], operands)
		}
		if r > 0 {
			size.Noise = math.Hypot(size.Noise, alg.distance(first, previous)/math.Sqrt(replicates-1))
		}
		previous = first
	}
	size.Gap, size.Noise = min(size.Gap, math.MaxFloat64), min(size.Noise, math.MaxFloat64)
	return size, nil
}

// watch gives twins to the first replicate of some operands at n particles.
func (alg Algebra[T]) watch(made, operands []T, n int) ([]*specimen[T], error) {
	twins, err := alg.realise(operands, n, 0)
	specimens := make([]*specimen[T], len(twins))
	for i, twin := range twins {
		specimens[i] = alg.newSpecimen(made[i], twin)
	}
	return specimens, err
}

// realise makes each operand of n particles, from a random stream of its own.
func (alg Algebra[T]) realise(operands []T, n, replicate int) ([]T, error) {
	made := make([]T, len(operands))
	for i, v := range operands {
		var err error
		if made[i], err = alg.Particles(v, n, vec.NewRand(uint64(n+replicate), uint64(i))); err != nil {
			return nil, fmt.Errorf("making %d particles of %v: %w", n, v, err)
		}
	}
	return made, nil
}

// compare returns the widest gap among the statement's pairs, and leaves that pair in f.
func (alg Algebra[T]) compare(f *Finding[T], s statement, operands []T) float64 {
	widest := -1.0
	for _, pair := range s.pairs {
		left, right := alg.evaluate(pair[0], operands), alg.evaluate(pair[1], operands)
		if f.Law == Dominance && (errors.Is(left.err, fault.ErrContradiction) || errors.Is(left.err, fault.ErrDegenerate)) {
			right.err = left.err
		}
		if gap := alg.distance(left, right); gap > widest {
			widest, f.sides, f.empty = gap, [2]side[T]{left, right}, left.err != nil && right.err != nil
		}
	}
	return widest
}

func (alg Algebra[T]) evaluate(t *term, operands []T) side[T] {
	if t.left == nil {
		return side[T]{term: t, value: operands[t.index]}
	}
	left, right := alg.evaluate(t.left, operands), alg.evaluate(t.right, operands)
	result := side[T]{term: t, err: errors.Join(left.err, right.err)}
	if result.err == nil {
		result.value, result.err = alg.Combine(left.value, right.value)
	}
	return result
}

func (alg Algebra[T]) distance(a, b side[T]) float64 {
	if a.err != nil && b.err != nil {
		return 0
	}
	if a.err == nil && b.err == nil {
		if d := math.Abs(alg.Distance(a.value, b.value)); d <= math.MaxFloat64 {
			return d
		}
	}
	return math.MaxFloat64
}
