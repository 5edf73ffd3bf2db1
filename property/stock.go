package property

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/loupe/loupe/vec"
)

// A stock holds values from one generator, for a search to pick among.
type stock[T any] struct {
	drawn    []*specimen[T]
	distinct []*specimen[T] // those that print differently, simplest first
	apart    []*specimen[T] // see spread
}

func (alg Algebra[T]) newStock(g *rapid.Generator[T], n int, rng *vec.Rand) *stock[T] {
	s := &stock[T]{}
	looks := map[*specimen[T]]string{}
	seen := map[string]bool{}
	for range n {
		seed := int(rng.Float64() * math.MaxInt32)
		v := alg.newSpecimen(g.Example(seed), g.Example(seed))
		s.drawn = append(s.drawn, v)
		if !seen[v.text] {
			seen[v.text] = true
			looks[v] = address.ReplaceAllString(v.text, "")
			s.distinct = append(s.distinct, v)
		}
	}
	slices.SortStableFunc(s.distinct, func(a, b *specimen[T]) int {
		return cmp.Or(cmp.Compare(len(looks[a]), len(looks[b])), cmp.Compare(looks[a], looks[b]))
	})
	return s
}

// address matches a printed pointer, which would make the order differ between runs.
var address = regexp.MustCompile(`0x[0-9a-f]+`)

// spread returns a few values, each as far as can be from those before it: the
// farthest-first traversal of Gonzalez (1985).
func (s *stock[T]) spread(distance func(a, b T) float64) []*specimen[T] {
	const most = 32
	if s.apart != nil {
		return s.apart
	}
	nearest := slices.Repeat([]float64{math.Inf(1)}, len(s.distinct))
	for next := 0; len(s.apart) < most && nearest[next] > 0; next = floats.MaxIdx(nearest) {
		chosen := s.distinct[next]
		s.apart = append(s.apart, chosen)
		for i, v := range s.distinct {
			d := math.Abs(distance(chosen.value, v.value))
			if d < nearest[i] {
				nearest[i] = d
			}
		}
		nearest[next] = 0
	}
	return s.apart
}

// shrink returns the simplest operands that it can reach, from the stocks, that
// are still wanted. It tries every choice of the few simplest values, and then
// replaces one operand at a time.
func shrink[T any](operands []*specimen[T], stocks []*stock[T], wanted func([]*specimen[T]) bool) []*specimen[T] {
	simple := simplestWanted(nil, stocks, wanted)
	if simple != nil {
		return simple
	}
	for changed := true; changed; {
		changed = false
		for j, s := range stocks {
			for _, v := range s.distinct {
				if v.text == operands[j].text {
					break
				}
				candidate := slices.Clone(operands)
				candidate[j] = v
				if wanted(candidate) {
					operands, changed = candidate, true
					break
				}
			}
		}
	}
	return operands
}

// simplestWanted completes some operands with the few simplest values of the other stocks, or returns nil.
func simplestWanted[T any](chosen []*specimen[T], stocks []*stock[T], wanted func([]*specimen[T]) bool) []*specimen[T] {
	const few = 3
	if len(chosen) == len(stocks) {
		if wanted(chosen) {
			return chosen
		}
		return nil
	}
	values := stocks[len(chosen)].distinct
	for _, v := range values[:min(few, len(values))] {
		found := simplestWanted(append(chosen, v), stocks, wanted)
		if found != nil {
			return found
		}
	}
	return nil
}
