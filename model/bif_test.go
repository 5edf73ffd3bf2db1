package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/internal/fixture"
)

const (
	bifVariables = `network lawn { }
variable rain { type discrete [ 2 ] { yes, no }; }
variable hose { type discrete [ 2 ] { on, off }; }
variable grass { type discrete [ 3 ] { wet, damp, dry }; }
`
	bifRoots = `probability ( rain ) { table 0.2, 0.8; }
probability ( hose ) { table 0.4, 0.6; }
`
	bifHead = bifVariables + bifRoots + "probability ( grass | rain, hose ) {\n"
	bifRows = "(yes, on) 0.9, 0.1, 0;\n(yes, off) 0.6, 0.3, 0.1;\n(no, on) 0.6, 0.3, 0.1;\n(no, off) 0, 0.25, 0.75;\n}\n"
)

// bifSpellings all write the same network.
var bifSpellings = map[string]string{
	"rows":                  bifHead + bifRows,
	"shuffled":              bifHead + "(no, off) 0 .25 .75; (yes, off) .6 .3 .1; (yes, on) .9 .1 0; (no, on) .6 .3 .1; }",
	"table":                 bifHead + "table .9 .6 .6 0  .1 .3 .3 .25  0 .1 .1 .75; }",
	"default":               bifHead + "(yes on) 9e-1 1e-1 0; default .6 .3 .1; (no off) 0 .25 .75; }",
	"windows":               "\ufeff" + strings.ReplaceAll(bifHead+bifRows, "\n", "\r\n"),
	"backward":              "probability ( grass | rain, hose ) {" + bifRows + bifRoots + bifVariables,
	"spaces":                strings.NewReplacer("yes", "a lot", "off", "not  at all").Replace(bifHead + bifRows),
	"symbols":               strings.NewReplacer("yes", "<7.5", "no", ">=7.5", "on", "[1-2]/é", "off", "table").Replace(bifHead + bifRows),
	"intervals":             strings.NewReplacer("yes", "[18,40]", "no", "(40,90]", "on", "[-Inf,1e+03)", "off", "or more").Replace(bifHead + bifRows),
	"spaced variable":       strings.ReplaceAll(bifHead+bifRows, "hose", "G. Hose"),
	"spaced, declared last": strings.ReplaceAll("probability ( grass | rain, hose ) {"+bifRows+bifRoots+bifVariables, "hose", "G. Hose"),
	"decorated": `Any text may stand here.
network "a; b" { property url http://example.org/{x ; property "semi; colon"; }
extension { nested { variable } }
variable "rain" { /* two
 states */ property 5" of it ;
 type discrete[2] { "yes (lots)" "no" }; }
variable hose{type discrete [2]{on,off};}// the end
variable grass { type discrete [ 3 ] { wet, damp, dry }; }
` + bifRoots + `probability ( "grass" "rain" hose ) { property p = 1;` + strings.ReplaceAll(bifRows, "yes", `"yes (lots)"`),
}

func networkMarginal(t *testing.T, g *graph.Graph, res *graph.Result, name string) []float64 {
	t.Helper()
	v, _ := g.Lookup(name)
	probs, err := res.Marginal(nil, v)
	if err != nil {
		t.Fatal(err)
	}
	return probs
}

func withinOf(got, want []float64, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance })
}

func inferNetwork(t *testing.T, g *graph.Graph, evidence map[string]string) *graph.Result {
	t.Helper()
	res, err := observeStates(g, evidence).Infer(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return res
}

func observeStates(g *graph.Graph, evidence map[string]string) *graph.Graph {
	for name, state := range evidence {
		v, _ := g.Lookup(name)
		g.ObserveState(v, state)
	}
	return g
}

func TestBIFSpellings(t *testing.T) {
	for name, text := range bifSpellings {
		g, err := ReadBIF(strings.NewReader(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		// P(damp, rain) = 0.2 (0.4·0.1 + 0.6·0.3), and P(damp, no rain) = 0.8 (0.4·0.3 + 0.6·0.25).
		res := inferNetwork(t, g, map[string]string{"grass": "damp"})
		got := append(networkMarginal(t, g, res, "rain"), res.LogEvidence())
		if want := []float64{0.044 / 0.26, 0.216 / 0.26, math.Log(0.26)}; !withinOf(got, want, 1e-14) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

// bifMistakes maps a file to what its error must say.
var bifMistakes = map[string]string{
	"":                                       "line 1: the file declares no variable",
	bifVariables + bifRoots:                  `line 4: variable "grass" has no probability block`,
	bifHead:                                  "line 7: expected a row",
	bifHead + "(yes, on) .9 .1 0; }":         `line 7: variable "grass" has no probabilities for (yes, off)`,
	bifHead + "(yes, on) .9 .1; }":           "line 8: expected 3 probabilities, found 2",
	bifHead + "(yes, on) .9 .1 .5; }":        "line 8: the probabilities [0.9 0.1 0.5] sum to 1.5",
	bifHead + "(yes, on) 1.1 -.1 0; }":       `line 8: expected a finite number that is not negative, found "-.1"`,
	bifHead + "default NaN 0 1; }":           `found "NaN"`,
	bifHead + "(yes, up) 1 0 0; }":           `line 8: variable "hose" has no state "up"`,
	bifHead + "(yes) 1 0 0; }":               "line 8: this row names 1 states",
	bifHead + "(no, on) 1 0 0;\n" + bifRows:  "line 11: this row is given twice",
	bifHead + bifRows + bifRoots:             `line 13: variable "rain" has two probability blocks`,
	bifVariables + bifVariables:              `line 6: variable "rain" is declared twice`,
	bifVariables + "probability(sun){}":      `line 5: variable "sun" is not declared`,
	bifVariables + "probability(rain|rain){": `line 5: variable "rain" is listed twice`,
	bifVariables + "/* open":                 "line 5: this comment never ends",
	"variable x {type discrete[3]{a, b};}":   "line 1: the type has 3 states, but 2 are listed",
	"variable x {type discrete[2]{a, a};}":   `two states are named "a"`,
	"variable x {type continuous {a};}":      "line 1: expected a type such as",
	"variable x {}":                          "at least one state",
	bifVariables + "probability(rain|grass){default 1 0;}\nprobability(hose){table 1 0;}\nprobability(grass|rain,hose){" + bifRows: "is its own ancestor",
}

func TestBIFMistakes(t *testing.T) {
	for text, want := range bifMistakes {
		if _, err := ReadBIF(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBIFRefusesAHugeTable(t *testing.T) {
	var text, names strings.Builder
	for i := range 70 {
		fmt.Fprintf(&text, "variable v%d { type discrete[2] {a, b}; }\n", i)
		fmt.Fprintf(&names, "v%d ", i)
	}
	fmt.Fprintf(&text, "probability (%s) { default 0.5 0.5; }", names.String())
	if _, err := ReadBIF(strings.NewReader(text.String())); !errors.Is(err, ErrTooLarge) || !strings.HasPrefix(err.Error(), "line 71") {
		t.Errorf("got %v", err)
	}
}

// checkAnyText holds a reader to its contract: an error with a line, or a graph
// whose inference gives no NaN.
func checkAnyText(t *testing.T, read func(io.Reader) (*graph.Graph, error), text string) {
	t.Helper()
	g, err := read(strings.NewReader(text))
	if err != nil {
		if !strings.HasPrefix(err.Error(), "line ") {
			t.Fatalf("the error has no line: %v", err)
		}
		return
	}
	res, err := g.Infer(t.Context(), graph.Budget(1<<20))
	if errors.Is(err, graph.ErrContradiction) || errors.Is(err, graph.ErrTooLarge) {
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	for v := range g.Vars() {
		if probs, err := res.Marginal(nil, v); err != nil || slices.ContainsFunc(probs, math.IsNaN) {
			t.Fatalf("variable %q: %v, %v", v.Name(), probs, err)
		}
	}
}

func FuzzReadBIF(f *testing.F) {
	for _, text := range bifSpellings {
		f.Add(text)
	}
	for text := range bifMistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkAnyText(t, ReadBIF, text) })
}

func readShared[T any](t testing.TB, path string, read func(io.Reader) (T, error)) T {
	t.Helper()
	text, err := os.ReadFile(fixture.Shared(t, path))
	if err != nil {
		t.Fatal(err)
	}
	value, err := read(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestBIFAsia(t *testing.T) {
	g := readShared(t, "data/bif/asia.bif", ReadBIF)
	res := inferNetwork(t, g, map[string]string{"asia": "yes", "dysp": "yes"})
	if got := []float64{math.Exp(res.LogEvidence()), networkMarginal(t, g, res, "lung")[0]}; !withinOf(got, []float64{0.004501375, 0.09952515}, 5e-9) {
		t.Errorf("got %v", got)
	}
	g = observeStates(readShared(t, "data/bif/asia.bif", ReadBIF), map[string]string{"either": "yes", "lung": "no", "tub": "no"})
	if _, err := g.Infer(t.Context()); !errors.Is(err, graph.ErrContradiction) {
		t.Errorf("got %v", err)
	}
}

// By Bayes' rule, P(x | e) = P(x, e) / P(e), which sets the downward sweep on one
// tree against the upward sweep on another.
func TestBIFNetworksObeyBayesRule(t *testing.T) {
	for _, name := range []string{"alarm", "andes", "child", "hepar2", "insurance", "link", "pathfinder", "water"} {
		g := readShared(t, "data/bif/"+name+".bif", ReadBIF)
		var evidence map[string]string
		if name != "child" {
			evidence = readShared(t, "data/bif/"+name+".evidence.json", func(r io.Reader) (e map[string]string, err error) {
				err = json.NewDecoder(r).Decode(&e)
				return e, err
			})
		}
		res := inferNetwork(t, g, evidence)
		vars := slices.DeleteFunc(slices.Collect(g.Vars()), func(v graph.Var) bool { return !res.Inferred(v) })
		v := vars[len(vars)/2]
		probs := networkMarginal(t, g, res, v.Name())
		likeliest := slices.Index(probs, slices.Max(probs))
		more := inferNetwork(t, g, map[string]string{v.Name(): v.States()[likeliest]})
		if want := math.Exp(more.LogEvidence() - res.LogEvidence()); math.Abs(probs[likeliest]-want) > 1e-12 {
			t.Errorf("%s: %s has probability %v, want %v", name, v.Name(), probs[likeliest], want)
		}
	}
}

func BenchmarkReadBIF(b *testing.B) {
	text := string(readShared(b, "data/bif/pathfinder.bif", io.ReadAll))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := ReadBIF(strings.NewReader(text)); err != nil {
			b.Fatal(err)
		}
	}
}
