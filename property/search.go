package property

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/vec"
)

// TB is the part of testing.TB that the assertions use.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
}

// Holds fails the test if a search breaks any of the laws.
func Holds[T any](t TB, alg Algebra[T], laws ...Law) {
	t.Helper()
	if len(laws) == 0 {
		t.Errorf("no law to check")
	}
	for _, law := range laws {
		f, err := alg.Search(law)
		if err != nil {
			t.Errorf("%s: %v", law, err)
		} else if f.Verdict == Broken {
			t.Errorf("%v", f)
		}
	}
}

// Fails fails the test unless a search breaks the law, and returns the smallest
// counterexample that it reached.
func Fails[T any](t TB, alg Algebra[T], law Law) Finding[T] {
	t.Helper()
	f, err := alg.Search(law)
	if err != nil {
		t.Errorf("%s: %v", law, err)
	} else if f.Verdict != Broken {
		t.Errorf("found no counterexample: %v", f)
	}
	return f
}

// The numbers of cases that a search tries by default. Half are as the generators
// draw them, so a law that fails on 1% of those passes with probability
// 0.99^5000 = 1e-22, or 0.99^500 = 0.7% on particles.
const (
	plainCases    = 10_000
	particleCases = 1000
)

// Search looks for operands that break the law, and shrinks them. Failing that,
// it looks for some at which the law is off by a gap that fades. It is an error
// if Combine changes an operand, or panics.
//
// A search is repeatable, works outside go test, and neither reads nor sets
// rapid's flags.
func (alg Algebra[T]) Search(law Law) (f Finding[T], err error) {
	defer func() {
		r := recover() // from Combine, or from a generator that gave up
		if r != nil {
			f, err = Finding[T]{Law: law}, fmt.Errorf("the search panicked: %v", r)
		}
	}()
	s, err := alg.newSearch(law)
	if err == nil {
		f, err = s.run()
	}
	if err != nil {
		return Finding[T]{Law: law}, err
	}
	return f, nil
}

// A search tries one law on operands from stocks.
type search[T any] struct {
	alg    Algebra[T]
	law    Law
	cases  int
	rng    *vec.Rand
	stocks []*stock[T] // by operand
}

var errNotApplicable = errors.New("the algebra has no generator for an operand of this law")

func (alg Algebra[T]) newSearch(law Law) (*search[T], error) {
	statement, err := law.statement()
	if err != nil {
		return nil, err
	}
	generators := make([]*rapid.Generator[T], len(statement.names))
	for i, name := range statement.names {
		generators[i] = alg.generator(name)
	}
	if slices.Contains(generators, nil) {
		return nil, errNotApplicable
	}
	err = alg.check()
	if err != nil {
		return nil, err
	}
	s := &search[T]{alg: alg, law: law, cases: cmp.Or(alg.Cases, plainCases), rng: vec.NewRand(alg.Seed, 0)}
	if alg.Particles != nil {
		s.cases = cmp.Or(alg.Cases, particleCases)
	}
	stocks := map[*rapid.Generator[T]]*stock[T]{}
	for _, g := range generators {
		if stocks[g] == nil {
			stocks[g] = alg.newStock(g, (s.cases+1)/2, s.rng)
		}
		s.stocks = append(s.stocks, stocks[g])
	}
	return s, nil
}

func (alg Algebra[T]) generator(operand string) *rapid.Generator[T] {
	switch operand {
	case "1":
		return alg.Units
	case "δ":
		return alg.Clamps
	}
	return alg.Values
}

func (s *search[T]) run() (Finding[T], error) {
	tested := false            // some side of the law has had a value
	var suspect []*specimen[T] // the fading case whose gap most exceeded its noise
	var excess float64
	for i := range s.cases {
		operands := s.pick(i)
		f, err := s.alg.measure(s.law, operands, true)
		if err != nil {
			return f, err
		}
		if f.Verdict == Broken {
			return s.report(operands, Broken, true, i+1)
		}
		tested = tested || !f.empty
		over := f.Sizes[0].Gap - f.Sizes[0].Noise
		if f.Verdict == Fading && (suspect == nil || over > excess) {
			suspect, excess = operands, over
		}
	}
	if !tested {
		return Finding[T]{}, errors.New("every product failed, so the law was never tested")
	}
	if suspect == nil {
		return Finding[T]{Law: s.law, Verdict: Upheld, Cases: s.cases}, nil
	}
	// Noise may hide a small gap at few particles, so try the likeliest case at many.
	f, err := s.alg.measure(s.law, suspect, false)
	if err != nil {
		return f, err
	}
	return s.report(suspect, f.Verdict, f.Verdict != Broken, s.cases)
}

// pick returns the operands of case i. rapid favours small values, and so would
// seldom reach a failure that needs three large ones. The first half of the cases
// are as it draws them. The rest take turns between values that are merely
// distinct, and values that are far apart.
func (s *search[T]) pick(i int) []*specimen[T] {
	operands := make([]*specimen[T], len(s.stocks))
	for j, st := range s.stocks {
		var among []*specimen[T]
		switch {
		case i < len(st.drawn) && j == 0:
			among = st.drawn[i : i+1]
		case i < len(st.drawn):
			among = st.drawn
		case i%2 == 0:
			among = st.distinct
		default:
			among = st.spread(s.alg.Distance)
		}
		operands[j] = among[int(s.rng.Float64()*float64(len(among)))]
	}
	return operands
}

// report shrinks operands that have a verdict, and measures the result in full.
func (s *search[T]) report(operands []*specimen[T], verdict Verdict, hasty bool, cases int) (Finding[T], error) {
	var failure error
	smallest := shrink(operands, s.stocks, func(candidate []*specimen[T]) bool {
		f, err := s.alg.measure(s.law, candidate, hasty)
		failure = cmp.Or(failure, err)
		return failure != nil || f.Verdict == verdict
	})
	f, err := s.alg.measure(s.law, smallest, false)
	f.Cases = cases
	return f, cmp.Or(failure, err)
}
