package loupebeam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/reflectx"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/loupe/loupe/graph"
)

func init() {
	register.DoFn5x1[context.Context, string, func(*Reading) bool, func(string, Posterior), func(Failure), error](&inferFn{})
	register.Iter1[Reading]()
	register.Emitter2[string, Posterior]()
}

// A Reading is one record of a key. Its time and name together identify it.
type Reading struct {
	Time  int64 // in any unit
	Name  string
	Value []float64
}

// A Model runs one key's inference, and ends with [Report]. The readings are
// distinct, and ordered by time and then name.
//
// Workers find it by name, so it must be a top-level function that an init
// function passes to register.Function3x2. What a closure has captured would not reach them.
type Model = func(ctx context.Context, key string, readings []Reading) (Posterior, error)

// A Posterior is the answer for one key.
type Posterior struct {
	Beliefs []Named // of the reported variables, in order

	Exact                      bool
	LogEvidence, LogEvidenceSE float64
	EvidenceKind               string // a graph.EvidenceKind
	Warnings                   []string
}

// Report returns a result's evidence and diagnostics, with the beliefs about vars.
func Report(res *graph.Result, vars ...graph.Var) (Posterior, error) {
	d := res.Diagnostics()
	p := Posterior{Exact: d.Exact, LogEvidence: res.LogEvidence(), LogEvidenceSE: d.LogEvidenceSE, EvidenceKind: string(d.EvidenceKind), Warnings: d.Warnings}
	for _, v := range vars {
		named, err := Name(v.Name(), res.Belief(v))
		if err != nil {
			return Posterior{}, fmt.Errorf("variable %q: %w", v.Name(), err)
		}
		p.Beliefs = append(p.Beliefs, named)
	}
	return p, nil
}

// InferPerKey runs the model on each key of a PCollection<KV<string, Reading>>,
// and returns a PCollection<KV<string, Posterior>>. A reading that is delivered
// twice counts once. One key's readings must fit in a worker's memory.
//
// The second output is a PCollection<Failure>: the keys with two different
// readings of one time and name, and those whose model returns an error or panics.
//
// Like Beam's own transforms, it panics if the pipeline is built wrongly: here,
// with a model that is not a top-level function.
func InferPerKey(s beam.Scope, model Model, readings beam.PCollection) (posteriors, failed beam.PCollection) {
	err := checkTopLevel(model)
	if err != nil {
		panic(err)
	}
	s = s.Scope("loupe.InferPerKey")
	return beam.ParDo2(s, &inferFn{beam.EncodedFunc{Fn: reflectx.MakeFunc(model)}}, beam.GroupByKey(s, readings))
}

// captures matches the compiler's names for functions that may carry values:
// literals, method values, instances of generic functions, and reflect.MakeFunc's.
var captures = regexp.MustCompile(`\.func\d+(\.\d+)*$|-fm$|\[\.\.\.\]|^reflect\.`)

func checkTopLevel(model Model) error {
	if model == nil {
		return errors.New("loupe.InferPerKey: the model is nil")
	}
	name := reflectx.FunctionName(model)
	if captures.MatchString(name) {
		return fmt.Errorf("loupe.InferPerKey: the model %s is not a top-level function, so workers would lack its values: "+
			"declare it with func at the top level, and send what varies as readings", name)
	}
	return nil
}

type inferFn struct{ Model beam.EncodedFunc }

func (f *inferFn) ProcessElement(ctx context.Context, key string, next func(*Reading) bool, emit func(string, Posterior), fail func(Failure)) error {
	var readings []Reading
	for r := (Reading{}); next(&r); r = (Reading{}) {
		readings = append(readings, r)
	}
	posterior, err := f.infer(ctx, key, readings)
	switch {
	case ctx.Err() != nil: // the key is not at fault, so let the runner retry it
		return ctx.Err()
	case err != nil:
		fail(Failure{key, err.Error()})
	default:
		emit(key, posterior)
	}
	return nil
}

func (f *inferFn) infer(ctx context.Context, key string, readings []Reading) (p Posterior, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the model panicked: %v", r)
		}
	}()
	if readings, err = distinct(readings); err != nil {
		return p, err
	}
	out := f.Model.Fn.Call([]any{ctx, key, readings})
	err, _ = out[1].(error)
	return out[0].(Posterior), err
}

// distinct sorts the readings, and drops those that were delivered again.
func distinct(readings []Reading) ([]Reading, error) {
	order := func(a, b Reading) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(readings, order)
	for i := 1; i < len(readings); i++ {
		if a, b := readings[i-1], readings[i]; order(a, b) == 0 && slices.Compare(a.Value, b.Value) != 0 {
			return nil, fmt.Errorf("reading %q at time %d is both %v and %v", a.Name, a.Time, a.Value, b.Value)
		}
	}
	return slices.CompactFunc(readings, func(a, b Reading) bool { return order(a, b) == 0 }), nil
}
