package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A script is a model being written, with the random choices that all families share.
// Its statements come in three groups: data, priors in any order, and the body.
type script struct {
	*rand.Rand
	size         int     // roughly, the number of latent variables or readings
	unit, offset float64 // the scale and the origin of the readings
	spelling     string  // of latent normal variables

	notes, data, priors, body []string
}

// The spellings of a latent normal variable.
const (
	centred    = "centred"
	nonCentred = "non-centred"
	additive   = "additive"
)

func newScript(rng *rand.Rand, largest int) *script {
	s := &script{Rand: rng}
	s.size = min(pick(s, 3, 5, 8, 12, 20, 30, 60, 100, 300, 1000, 3000), largest)
	s.unit = pick(s, 1, 1, 1, 1e-6, 1e-3, 1e3, 1e6)
	s.offset = s.unit * pick(s, 0.0, 0, 0, 100, -1e4, 1e6)
	s.spelling = pick(s, centred, centred, nonCentred, additive)
	return s
}

func pick[T any](s *script, options ...T) T { return options[s.IntN(len(options))] }

func (s *script) coin() bool { return s.IntN(2) == 0 }

// choose picks one of the options, and notes it in the script's description.
func (s *script) choose(options ...string) string {
	option := pick(s, options...)
	s.note("%s", option)
	return option
}

func (s *script) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

func (s *script) prior(format string, args ...any) {
	s.priors = append(s.priors, fmt.Sprintf(format, args...))
}

func (s *script) line(format string, args ...any) {
	s.body = append(s.body, fmt.Sprintf(format, args...))
}

// column writes a list of numbers, in which NaN is a missing one.
func (s *script) column(name string, values []float64) {
	list := strings.NewReplacer(" ", ", ", "NaN", "None").Replace(fmt.Sprint(values))
	s.data = append(s.data, name+" = "+list)
}

// each writes a loop in which i runs over the readings y, forwards or backwards.
func (s *script) each(statements ...string) {
	s.line("for i in %s:", pick(s, "range(len(y))", "reversed(range(len(y)))"))
	for _, statement := range statements {
		s.line("    %s", statement)
	}
}

// latent returns the expression for element i of a series of normal variables.
func (s *script) latent(series, mean string, noise scale) string {
	s.note("%s", s.spelling)
	switch s.spelling {
	case nonCentred:
		return fmt.Sprintf(`%s + %s * normal("%s_z[%%d]" %% i, 0, sd = 1)`, mean, noise.sd, series)
	case additive:
		return fmt.Sprintf(`%s + normal("%s_e[%%d]" %% i, 0, %s)`, mean, series, noise.argument)
	}
	return fmt.Sprintf(`normal("%s[%%d]" %% i, %s, %s)`, series, mean, noise.argument)
}

// report returns the name of an element of a series that latent made, deriving it if need be.
func (s *script) report(series string, i int) string {
	if s.spelling == centred {
		return fmt.Sprintf("%s[%d]", series, i)
	}
	name := fmt.Sprintf("%s_%d", series, i)
	s.line("derived(%q, %s[%d])", name, series, i)
	return name
}

// reading returns the statement that observes y[i].
func reading(mean string, noise scale) string {
	return fmt.Sprintf(`normal("y[%%d]" %% i, %s, %s, observed = y[i])`, mean, noise.argument)
}

// normals returns n independent draws.
func (s *script) normals(n int, mean, sd float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = mean + sd*s.NormFloat64()
	}
	return x
}

// text ends the script: it shuffles the priors, and may put an unrelated part among them.
func (s *script) text() string {
	if s.IntN(8) == 0 {
		s.prior(`gamma("unrelated", 2, 3)`)
	}
	s.Shuffle(len(s.priors), func(i, j int) { s.priors[i], s.priors[j] = s.priors[j], s.priors[i] })
	return strings.Join(slices.Concat(s.data, s.priors, s.body), "\n") + "\n"
}
