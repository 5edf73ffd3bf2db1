package model

import (
	"errors"
	"io"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
)

const uaiHead = "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2\n0.6 0.4\n"

// uaiSpellings all give variable 1 the marginal (0.62, 0.38), and map to their Z.
var uaiSpellings = map[string]float64{
	uaiHead + "4\n0.9 0.1 0.2 0.8\n": 1,
	"\ufeffc a comment\r\nMARKOV # another\r\n2\r\n2 2\r\n2\r\n1 0\r\n2 1 0\r\n2 6 4 4 .9 .2 .1 .8": 10,
	uaiHead + "4\n.45 .05 .1 .4":                                     0.5,
	"MARKOV 3 2 2 3 3  2 0 1  0  1 0  4 9e-1 .1 .2 .8  1 7  2 .6 .4": 21,
}

func TestUAISpellings(t *testing.T) {
	for text, z := range uaiSpellings {
		g, err := ReadUAI(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		res := inferNetwork(t, g, nil)
		if got := append(networkMarginal(t, g, res, "1"), res.LogEvidence()); !withinOf(got, []float64{0.62, 0.38, math.Log(z)}, 1e-14) {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

// In each file, P(2 = 0) = 0.5·(0.25·0.1 + 0.75·0.3) + 0.5·(0.25·0.6 + 0.75·0.8) = 0.5,
// and with the parents swapped it would be 0.575.
func TestUAITablesInPyAgrumsOrder(t *testing.T) {
	const roots, standard = "2 .5 .5\n2 .25 .75\n", "8 .1 .9 .3 .7 .6 .4 .8 .2"
	for name, text := range map[string]string{
		"standard":        "BAYES 3 2 2 2 3\n1 0\n1 1\n3 0 1 2\n" + roots + standard,
		"own comments":    "BAYES 3 2 2 2 3\n1 0       # a\n1 1       # b\n3 0 1 2   # c\n" + roots + standard,
		"pyAgrum, BAYES":  "BAYES 3 2 2 2 3\n1 0   # a\n1 1   # b\n3 0 1 2   # c\n" + roots + "8 .1 .9 .6 .4 .3 .7 .8 .2",
		"pyAgrum, MARKOV": "MARKOV 3 2 2 2 3\n1 0\n1 1\n3 1 0 2\n" + roots + "8 # {0, 1, 2}\n.1 .6 .3 .8 .9 .4 .7 .2",
	} {
		g, err := ReadUAI(strings.NewReader(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := networkMarginal(t, g, inferNetwork(t, g, nil), "2")
		if !withinOf(got, []float64{0.5, 0.5}, 1e-14) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

var uaiMistakes = map[string]string{
	"":                            "line 1: expected MARKOV or BAYES, but the file ends",
	"MARKOV\n999999999999\n2":     "line 2: the file is too short to hold 999999999999 variables",
	"MARKOV\n0\n0":                "line 2: the model has no variables",
	"MARKOV\n1\n0\n0":             "line 3: variable \"0\": a discrete variable needs at least one state",
	"MARKOV\n1\n2.5\n0":           `line 3: expected a number of states, found "2.5"`,
	"MARKOV\n1\n2\n1\n1 1\n2 1 1": "line 5: there is no variable 1",
	uaiHead + "3\n1 1 1":          "line 9: function 1 has 3 entries, but its variables have 4 joint states",
	uaiHead + "4\n0.9 0.1 0.2\n":  "line 10: expected a finite number that is not negative, but the file ends",
	uaiHead + "4\n1 1 inf 1":      `line 10: expected a finite number that is not negative, found "inf"`,
	uaiHead + "4\n.9 .2 .1 .8":    "line 9: the rows of function 1 sum to 1 only if its child runs slowest",
	uaiHead + "4\n.9 .1 .3 .8":    "line 9: a row of function 1 sums to 1.1",
	uaiHead + "4\n1 0 0 1\n1":     "line 11: expected the end of the file",
}

func TestUAIMistakes(t *testing.T) {
	for text, want := range uaiMistakes {
		if _, err := ReadUAI(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	for _, text := range []string{"MARKOV 1 9999999999 0", "MARKOV 1 65536 1 4 0 0 0 0 0"} {
		if _, err := ReadUAI(strings.NewReader(text)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// uaiEvidence maps a file to its readings, or to nil if it is wrong.
var uaiEvidence = map[string]map[string]string{
	"": {}, "0": {}, "1\n0\n": {},
	"1 3 2":          {"3": "2"},
	"1\n1 3 2":       {"3": "2"},
	"2 1 0 2 1":      {"1": "0", "2": "1"},
	"1\r\n2 1 0 2 1": {"1": "0", "2": "1"},
	"1 3":            nil, "2 1 0": nil, "2 1 0 1 1": nil, "1 -1 0": nil, "2\n1 0 1\n1 0 0": nil, "9223372036854775807 1 1": nil,
}

func TestUAIEvidence(t *testing.T) {
	for text, want := range uaiEvidence {
		if got, err := ReadUAIEvidence(strings.NewReader(text)); (err != nil) != (want == nil) || !maps.Equal(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func FuzzReadUAI(f *testing.F) {
	for text := range uaiSpellings {
		f.Add(text)
	}
	for text := range uaiMistakes {
		f.Add(text)
	}
	for text := range uaiEvidence {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkAnyText(t, ReadUAI, text)
		if evidence, err := ReadUAIEvidence(strings.NewReader(text)); (evidence == nil) == (err == nil) {
			t.Fatalf("got %v and %v", evidence, err)
		}
	})
}

// readSolution returns the numbers of a PR or MAR file.
func readSolution(r io.Reader) (numbers []float64, err error) {
	text, err := io.ReadAll(r)
	for word := range strings.FieldsSeq(string(text)) {
		if x, err := strconv.ParseFloat(word, 64); err == nil {
			numbers = append(numbers, x)
		}
	}
	return numbers, err
}

// The instances that take seconds are left to bench/networks.
func TestUAIPublishedSolutions(t *testing.T) {
	for _, name := range []string{"Alchemy_11", "CSP_12", "Grids_12", "ObjectDetection_11", "Pedigree_12", "Promedus_24", "Segmentation_11"} {
		path := "data/uai/" + name + ".uai"
		g := readShared(t, path, ReadUAI)
		res := inferNetwork(t, g, readShared(t, path+".evid", ReadUAIEvidence))
		if got, want := res.LogEvidence()/math.Ln10, readShared(t, path+".PR", readSolution)[0]; math.Abs(got-want) > 5e-6*math.Abs(want) {
			t.Errorf("%s: log10 Z is %v, want %v", name, got, want)
		}
		published := readShared(t, path+".MAR", readSolution)[1:]
		for v := range g.Vars() {
			want := published[1 : 1+v.NumStates()]
			if published = published[1+len(want):]; res.Inferred(v) && !withinOf(networkMarginal(t, g, res, v.Name()), want, 1e-6) {
				t.Errorf("%s: variable %s is not %v", name, v.Name(), want)
			}
		}
	}
}
