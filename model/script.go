package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/internal/spell"
	"github.com/loupe/loupe/ratio"
)

// A script is the state of one run of a Starlark file.
type script struct {
	Model
	Options
	path   string
	thread *starlark.Thread
	limits *supervisor

	numVars, numFactors int
	whole               []bool // by variable: it is discrete, or a count

	declared map[string]declaration    // settings and parameters
	ratios   map[string]*ratio.Fitted  // by path
	priors   map[string]factor.Factor  // from files of samples, by path
	factors  map[string]factor.Factor  // by the key of the statement that made them
	keyBytes int                       // the size of those keys
	columns  map[string]starlark.Value // of Data, as far as they were asked for
	used     map[*Data]bool
	frozen   map[*starlark.List]bool // the lists in columns
	tables   map[*starlark.List]knownTable

	// Scratch space for one statement.
	key   []byte
	ids   []int
	scope []graph.Var
}

var dialect = &syntax.FileOptions{TopLevelControl: true, GlobalReassign: true, While: true, Set: true, Recursion: true}

func loadScript(ctx context.Context, path string, opts Options) (*Model, error) {
	text, err := readText(path, MaxScriptSize)
	if err != nil {
		return nil, err
	}
	s := &script{
		Graph: graph.New(), origin: origin{path: path, source: string(text)}, Options: opts, path: path, limits: newSupervisor(opts.Memory),
		declared: map[string]declaration{}, ratios: map[string]*ratio.Fitted{}, priors: map[string]factor.Factor{},
		factors: map[string]factor.Factor{}, columns: map[string]starlark.Value{}, used: map[*Data]bool{},
		frozen: map[*starlark.List]bool{}, tables: map[*starlark.List]knownTable{},
	}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(opts.Set)) {
		if _, ok := s.declared[name]; !ok {
			known := slices.Sorted(maps.Keys(s.declared))
			return nil, fmt.Errorf("%s: no setting or param is called %q%s: the script has [%s]",
				path, name, spell.Hint(name, slices.Values(known)), spell.List(known))
		}
	}
	if s.numVars == 0 {
		return nil, fmt.Errorf("%s: the script makes no variables", path)
	}
	for _, d := range opts.Data {
		s.Warnings = append(s.Warnings, d.Warnings...)
		if !s.used[d] {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s reads no column of %s", path, d.path))
		}
	}
	m := s.Model // a copy, so that the script's own state can be freed
	return &m, nil
}

func (s *script) run(ctx context.Context) error {
	const treePerByte = 100 // a syntax tree outweighs its source by up to this
	if err := s.limits.reserve(treePerByte * int64(len(s.origin.source))); err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	names := s.builtins()
	file, err := dialect.Parse(s.path, s.origin.source, 0)
	if err != nil {
		return s.explain(err, names)
	}
	err = s.checkOperators(file, names)
	if err != nil {
		return err
	}
	names[loopName] = guardLoops(file)
	hoistLoopGlobals(file, func(name string) bool { return names.Has(name) || starlark.Universe.Has(name) })
	program, err := starlark.FileProgram(file, names.Has)
	if err != nil {
		return s.explain(err, names)
	}
	s.thread = &starlark.Thread{Print: func(_ *starlark.Thread, text string) {
		if s.Print != nil {
			fmt.Fprintln(s.Print, text)
		}
	}}
	progress := func() {
		if s.Progress != nil {
			s.Progress(s.numVars)
		}
	}
	err = s.limits.run(ctx, s.thread, progress, func() error {
		_, err := program.Init(s.thread, names)
		return err
	})
	if err == nil {
		return nil
	}
	var failed *starlark.EvalError
	if !errors.As(err, &failed) {
		return s.trace(nil, err)
	}
	return s.trace(failed.CallStack, cmp.Or(s.limits.stopped, err))
}

// explain points at the first mistake that was found before the script ran.
func (s *script) explain(err error, builtins starlark.StringDict) error {
	if bad := (syntax.Error{}); errors.As(err, &bad) {
		message := bad.Msg
		if strings.Contains(message, "got '**'") {
			message += ": write pow(x, y) for a power"
		}
		return s.at(bad.Pos, errors.New(message))
	}
	var list resolve.ErrorList
	if !errors.As(err, &list) {
		return err
	}
	message := list[0].Msg
	if name, ok := strings.CutPrefix(message, "undefined: "); ok {
		// The resolver suggests only the script's own names.
		name, own, _ := strings.Cut(name, " (did you mean ")
		known := slices.Concat([]string{strings.TrimSuffix(own, "?)")}, builtins.Keys(), starlark.Universe.Keys())
		known = slices.DeleteFunc(known, func(name string) bool { return strings.HasPrefix(name, hiddenPrefix) })
		message = "undefined: " + name + spell.Hint(name, slices.Values(known))
	}
	return s.at(list[0].Pos, errors.New(message))
}

// trace points at the line that was running, and at the calls that led there.
func (s *script) trace(stack starlark.CallStack, err error) error {
	const shown = 4
	stack = slices.DeleteFunc(stack, func(f starlark.CallFrame) bool { return f.Pos.Filename() != s.path })
	if len(stack) == 0 {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	err = s.at(stack.At(0).Pos, err)
	for i := 1; i < min(len(stack), shown); i++ {
		err = fmt.Errorf("%w\n    called from line %d", err, stack.At(i).Pos.Line)
	}
	return err
}

// at gives err a position, and quotes the line.
func (s *script) at(pos syntax.Position, err error) error {
	return s.origin.quote(pos.String(), int(pos.Line), err)
}
