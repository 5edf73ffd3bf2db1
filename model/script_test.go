package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
)

const testTable = "t,y,who,code\n0,1.5,ann,1\n1,,bob,2\n2,3,NA,3+\n"

func testOptions(t testing.TB) Options {
	t.Helper()
	d, err := ReadData(writeFile(t, "d.csv", testTable))
	if err != nil {
		t.Fatal(err)
	}
	return Options{Data: []*Data{d}}
}

func mustLoad(t testing.TB, source string, opts Options) *Model {
	t.Helper()
	m, err := Load(t.Context(), writeFile(t, "m.star", source), opts)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mustInfer(t *testing.T, m *Model) *graph.Result {
	t.Helper()
	res, err := m.Graph.Infer(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return res
}

// With everything observed, the evidence is the density of the reading.
func TestDistributionsMeanWhatTheySay(t *testing.T) {
	normal := distuv.Normal{Mu: 1, Sigma: 2}
	for call, want := range map[string]float64{
		`normal("x", 1, var=4, observed=3)`:                           normal.LogProb(3),
		`normal("x", mean=1, sd=2, observed=3)`:                       normal.LogProb(3),
		`normal("x", 1, precision=0.25, observed=3)`:                  normal.LogProb(3),
		`normal("x", [1, 1], sd=2, observed=[3, 0])`:                  normal.LogProb(3) + normal.LogProb(0),
		`normal("x", 1, sd=2, dim=2, observed=[3, 0])`:                normal.LogProb(3) + normal.LogProb(0),
		`normal("x", 1, sd=2, observed=[3, None, 0])`:                 normal.LogProb(3) + normal.LogProb(0),
		`normal("x", 1, cov=[[4, 1], [1, 9]], observed=[3, None])`:    normal.LogProb(3),
		`normal("x", 0, cov=[[2, 1], [1, 2]], observed=(1, 1))`:       -math.Log(2*math.Pi) - math.Log(3)/2 - 1.0/3,
		`uniform("x", [-1, 0], [1, 4], observed=[0, 1])`:              -math.Log(8),
		`half_cauchy("x", 5, observed=2)`:                             math.Log(2 * 5 / (math.Pi * 29)),
		`gamma("x", 2, 3, observed=1.5)`:                              distuv.Gamma{Alpha: 2, Beta: 3}.LogProb(1.5),
		`gamma("x", shape=2, scale=4, observed=1.5)`:                  distuv.Gamma{Alpha: 2, Beta: 0.25}.LogProb(1.5),
		`beta("x", 2, 5, observed=0.3)`:                               distuv.Beta{Alpha: 2, Beta: 5}.LogProb(0.3),
		`exponential("x", 3, observed=2)`:                             math.Log(3) - 6,
		`lognormal("x", 1, var=4, observed=2)`:                        distuv.LogNormal{Mu: 1, Sigma: 2}.LogProb(2),
		`student_t("x", 3, 1, 2, observed=4)`:                         distuv.StudentsT{Nu: 3, Mu: 1, Sigma: 2}.LogProb(4),
		`student_t("x", df=3, observed=4)`:                            distuv.StudentsT{Nu: 3, Sigma: 1}.LogProb(4),
		`bernoulli("x", p=0.2, observed=True)`:                        math.Log(0.2),
		`bernoulli("x", logit=1, observed="FALSE")`:                   -math.Log1p(math.E),
		`bernoulli("x", probit=1, observed=1.0)`:                      math.Log(distuv.UnitNormal.CDF(1)),
		`binomial("x", 10, p=0.3, observed=4)`:                        distuv.Binomial{N: 10, P: 0.3}.LogProb(4),
		`binomial("x", 10, logit=0, observed=4)`:                      distuv.Binomial{N: 10, P: 0.5}.LogProb(4),
		`poisson("x", log_rate=log(3), observed=2)`:                   distuv.Poisson{Lambda: 3}.LogProb(2),
		`categorical("x", [.2, .8], states=["a", "b"], observed="b")`: math.Log(0.8),
		`categorical("x", [.2, .8], states=["a", "b"], observed=1)`:   math.Log(0.8),
		`categorical("x", [.2, .8], states=[1, 2], observed=1)`:       math.Log(0.2),
		`potential(-2 * param("p", 1.5))`:                             -3,
	} {
		t.Run(call, func(t *testing.T) {
			if got := mustInfer(t, mustLoad(t, call, Options{})).LogEvidence(); math.Abs(got-want) > 1e-12 {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

// Each script has a variable x, whose marginal is known in closed form.
func TestPosteriors(t *testing.T) {
	const z = `z = categorical("z", [0.25, 0.75]); `
	for _, c := range []struct {
		source string
		want   []float64 // mean and covariance, or probabilities
		tol    float64
	}{
		{`a = normal("a", 0, var=1); derived("x", a + a)`, []float64{0, 4}, 1e-12},
		{`a = normal("a", 1, var=1); normal("x", (3 - a) / 2 * 4 + -a, var=1)`, []float64{3, 10}, 1e-12},
		{`a = normal("a", [1, 2, 3], var=[1, 2, 3]); derived("x", [a[-1], sum(a[:2])])`, []float64{3, 3, 3, 0, 0, 3}, 1e-12},
		{`a, b = normal("a", [1, 2], var=1); derived("x", dot([[1, 1], [0, 2]], [a, b]) + [0, 1])`, []float64{3, 5, 2, 2, 2, 4}, 1e-12},
		{`derived("x", sum([normal("a[%d]" % i, i, var=1) for i in range(5)]))`, []float64{10, 5}, 1e-12},
		{`a = normal("a", 0, var=1); d = derived("x", 2 * a); normal("y", d, var=4, observed=2)`, []float64{1, 2}, 1e-12},
		{`normal("x", 0, cov=param("q", 2) * [[2, 1], [1, 2]])`, []float64{0, 0, 4, 2, 2, 4}, 1e-12},
		{`normal("x", 0, cov=[[2, 1], [1, 2]], observed=[None, 2])`, []float64{1, 2, 1.5, 0, 0, 0}, 1e-12},
		{`x = flat("x"); [normal("y[%d]" % t, x, var=1, observed=y) for t, y in zip(data["T"], data["y"])]`, []float64{2.25, 0.5}, 1e-12},
		{z + `categorical("x", [[1, 0], [0.2, 0.8]], given=z)`, []float64{0.4, 0.6}, 1e-12},
		{`a = bernoulli("a", p=0.1); ` + z + `categorical("x", [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], given=[z, a])`, []float64{0.225, 0.775}, 1e-12},
		{`
n = 16
table = [[1 if j == i else 0 for j in range(n)] for i in range(n)]
z = categorical("z", table[0])
z = categorical("stay", table, given=z)
table.append(table.pop(0))
for t in range(5):
    z = categorical("step[%d]" % t, table, given=z)
categorical("x", [[0, 1] if i == 5 else [1, 0] for i in range(n)], given=z)`, []float64{0, 1}, 1e-12},
		{z + `bernoulli("x", p=select(z, [0, 0.8]))`, []float64{0.4, 0.6}, 0.02},
		{`x = categorical("x", [0.5, 0.5]); normal("y", select(x, [0, 2]), sd=1, observed=1 + log(3) / 2)`, []float64{0.25, 0.75}, 1e-12},
		{`x = dirichlet("x", [1, 1]); categorical("z", x, observed=1)`, []float64{1.0 / 3, 2.0 / 3, 1.0 / 18, -1.0 / 18, -1.0 / 18, 1.0 / 18}, 1e-12},
		{`x = beta("x", 1, 1); binomial("k", 4, p=x, observed=3)`, []float64{2.0 / 3, 2.0 / 63}, 0.01},
		{`x = normal("x", 0, var=1); between(x, low=0)`, []float64{math.Sqrt(2 / math.Pi), 1 - 2/math.Pi}, 0.03},
		{`x = normal("x", 0, var=1); potential(-pow(x - 2, 2) / 2)`, []float64{1, 0.5}, 0.03},
		{`p = beta("p", 1, 3); ` + z + `categorical("x", [[p, 1 - p], [0, 1]], given=[z])`, []float64{1.0 / 16, 15.0 / 16}, 0.01},
	} {
		t.Run(c.source, func(t *testing.T) {
			m := mustLoad(t, c.source, testOptions(t))
			x, _ := m.Graph.Lookup("x")
			if got, err := mustInfer(t, m).Marginal(nil, x); err != nil || !floats.EqualApprox(got, c.want, c.tol) {
				t.Errorf("got %v, %v; want %v", got, err, c.want)
			}
		})
	}
}

func TestSamplesLieBesideTheScript(t *testing.T) {
	path := writeFile(t, "m.star", `x = samples("x", "prior.csv"); potential(log(x))`)
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "prior.csv"), []byte("x\n"+strings.Repeat("1\n2\n3\n", 500)), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := Load(t.Context(), path, Options{})
	if err != nil {
		t.Fatal(err)
	}
	x, _ := m.Graph.Lookup("x")
	if mean, _, err := mustInfer(t, m).MeanVar(x); err != nil || math.Abs(mean-14.0/6) > 0.03 {
		t.Errorf("got %v, %v; want E[x²]/E[x] = 14/6", mean, err)
	}
}

func TestValuesThatScriptsSee(t *testing.T) {
	opts := testOptions(t)
	opts.Set = map[string]string{"n": "1e2", "f": "2", "s": "007", "b": "true", "l": "[1, 2.5]", "any": "text"}
	var out strings.Builder
	opts.Print = &out
	mustLoad(t, `
flat("x")
print(data["t"], data["y"], data["who"], data.text("code"), "code" in data, "z" in data, data.keys())
print(setting("n", 1), setting("f", 1.0), repr(setting("s", "")), setting("b", False), setting("l", [0]), setting("any", None))
l = [1]
m = l
l += [2] * 2
print(m, 2 * (3 + 4) == 14, abs(-2), sum([1, True]), dot([1, 2], [3, 4]), pow(2, 3))
print(enumerate(zip(data["t"], data["y"]))[1:], enumerate(l, 5)[0], "a[%d]" % -12, "%d%%" % 5, "%d,%s" % (1, "b"), 7 % 4)`, opts)
	want := `[0, 1, 2] [1.5, None, 3.0] ["ann", "bob", None] ["1", "2", "3+"] True False ["t", "y", "who", "code"]
100 2.0 "007" True [1, 2.5] text
[1, 2, 2] True 2 2 11.0 8.0
[(1, (1, None)), (2, (2, 3.0))] (5, 1) a[-12] 5% 1,b 3
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestMistakesPointAtTheirLine(t *testing.T) {
	const start = "x = normal(\"x\", [0, 0], var=1); z = categorical(\"z\", [0.5, 0.5], states=[\"rain\", \"sun\"])\n"
	for source, want := range map[string]string{
		`nromal("y", 0, var=1)`:                                 `undefined: nromal (did you mean "normal"?)`,
		`level = 1; print(levle)`:                               `did you mean "level"?`,
		`normal("y", 0, variance=1)`:                            `did you mean "var"?`,
		`normal("y", 0, 1)`:                                     "needs its keyword: var= or sd=",
		`normal("y", 0, var=1, sd=1)`:                           "both var and sd",
		`normal("y", 0)`:                                        "it needs var=",
		`normal("y", 0, var=-1)`:                                `variable "y"`,
		`normal("y", 0, cov=[[1, 2], [2, 1]])`:                  `variable "y"`,
		`normal("y", x, cov=[1, 2, 3, 4])`:                      "square matrix",
		`normal("y", [[1, 2], [3]], var=1)`:                     "want a list of 2",
		`normal("y", None, var=1)`:                              "mean: got None",
		`normal("y", float("nan"), var=1)`:                      "want a number",
		`normal("y", x, var=1, observed=3)`:                     "dimension 2",
		`normal("y", 0, var=1, observed="a")`:                   `got string "a"`,
		`normal("y", 0, var=1, observed=x[0])`:                  "plain numbers",
		`normal("x", 0, var=1)`:                                 "already taken",
		`poisson("y", rate=1, observed=2.5)`:                    "want a count",
		`x + [1, 2, 3]`:                                         "2 and 3",
		"x\x00":                                                 "not UTF-8 text",
		`x[2]`:                                                  "out of range",
		`x / 0`:                                                 "division by zero",
		`x ** 2`:                                                "pow(x, y)",
		`log(-1)`:                                               "not defined",
		`1 if z == "rain" else 0`:                               "use select",
		`select(z, [1, 2, 3])`:                                  `"z" has 2 states`,
		`select(x, [1, 2])`:                                     "want a categorical",
		`categorical("y", [0.5, 0.6])`:                          "sums to 1.1",
		`categorical("y", [[1, 0]], given=[z])`:                 "want a list of 2",
		`categorical("y", [[1, 0], [0, 1]])`:                    "nested deeper",
		`categorical("y", [1], states=["wet"], observed="wte")`: `did you mean "wet"?`,
		`between(x)`:                                            "bound",
		`data["woh"]`:                                           `did you mean "who"?`,
		`data["code"]`:                                          `d.csv:4: column "code": "3+" is not a number`,
		`param("p", -1, positive=True)`:                         "outside",
		`param("p", 1); setting("p", 1)`:                        "declared before",
		`ratio("none.ratio", x)`:                                "none.ratio",
		`def f(): return 1 + "a"` + "\nf()":                     "called from line 3",
	} {
		_, err := Load(t.Context(), writeFile(t, "m.star", start+source), testOptions(t))
		if err == nil || !strings.Contains(err.Error(), "m.star:2:") || !strings.Contains(strings.Replace(err.Error(), "\n    "+source, "", 1), want) {
			t.Errorf("%s: got %v; want line 2 and %q", source, err, want)
		}
	}
}

func TestUnusedSettingIsAnError(t *testing.T) {
	_, err := Load(t.Context(), writeFile(t, "m.star", `normal("x", 0, var=param("noise", 1))`), Options{Set: map[string]string{"nosie": "2"}})
	if err == nil || !strings.Contains(err.Error(), `did you mean "noise"?`) {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	for _, source := range []string{
		`for i in range(1000000000): pass`,
		`[0] * 1000000000`,
		`[0] * 10000000`,
		"def f(): f()\nf()",
		"1" + strings.Repeat("+1", 2*MaxDepth),
		"s = \"a\"\nwhile True: s += s",
		"n = 3\nwhile True: n = n * n",
		`flat("x", dim=1000000000)`,
		`normal("x", [0] * 100000, var=1)`,
		`normal("x", 0, cov=[[0] * 100000] * 100000)`,
		"n = 3\nwhile True: n *= n",
		"l = [0]\nwhile True: l.extend(l)",
		"s = 'ab'\nwhile True: s = s.join([s, s])",
		"s = 'ab'\nwhile True: s = s.replace('a', 'aa')",
		"s = 'a'\nwhile True: s = str([s, s])",
		"l = []\nwhile True: l.append([0] * 1000)",
	} {
		if _, err := Load(t.Context(), writeFile(t, "m.star", source), Options{Memory: 16 << 20}); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestCancellingStopsAScript(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := Load(ctx, writeFile(t, "m.star", "while True: pass"), Options{Progress: func(int) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// A blockedWriter stands in for a call that does not return.
type blockedWriter struct{ entered, release chan struct{} }

func (w blockedWriter) Write(p []byte) (int, error) {
	close(w.entered)
	<-w.release
	return len(p), nil
}

func TestAScriptIsStoppedInsideOneCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w := blockedWriter{make(chan struct{}), make(chan struct{})}
	defer close(w.release)
	go func() {
		<-w.entered
		cancel()
	}()
	_, err := Load(ctx, writeFile(t, "m.star", "print(1)"), Options{Print: w})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

const chain = `
x = normal("x[0]", 0, var=1)
for t in range(1, setting("n", 1000)):
    x = normal("x[%d]" % t, mean = 0.9 * x + 1, var = param("q", 2.0))
    normal("y[%d]" % t, mean = x, var = 3, observed = t)
`

func TestEqualStatementsShareAFactor(t *testing.T) {
	distinct := map[factor.Factor]bool{}
	for f := range mustLoad(t, chain, Options{}).Graph.Factors() {
		distinct[f] = true
	}
	if len(distinct) != 3 {
		t.Errorf("got %d factors, want 3", len(distinct))
	}
}

func TestSelect(t *testing.T) {
	m := mustLoad(t, `[flat(name) for name in ["a", "a[1]", "a[1][2]", "ab", "b[x,y]"]]; flat("y", observed=1)`, Options{})
	for name, want := range map[string]string{
		"a": "a a[1] a[1][2] <nil>", "a[1]": "a[1] a[1][2] <nil>", "b": "b[x,y] <nil>", "y": "<nil>", "abb": `did you mean "ab"?`,
	} {
		vars, err := m.Select(name)
		got := ""
		for _, v := range vars {
			got += v.Name() + " "
		}
		if got += fmt.Sprint(err); !strings.Contains(got, want) || err == nil && got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func BenchmarkScript(b *testing.B) {
	for b.Loop() {
		mustLoad(b, chain, Options{Set: map[string]string{"n": "100000"}})
	}
}

func TestALoopReadsItsPreviousPass(t *testing.T) {
	m := mustLoad(t, "for t in range(3):\n  x = normal('x[%d]' % t, 0 if t == 0 else x, var = 1)\n  sum = sum([t]) if t == 0 else 0", Options{})
	last, _ := m.Graph.Lookup("x[2]")
	if _, variance, err := mustInfer(t, m).MeanVar(last); err != nil || math.Abs(variance-3) > 1e-12 {
		t.Errorf("variance %v, error %v; want 3", variance, err)
	}
	_, err := Load(t.Context(), writeFile(t, "m.star", "for t in range(3):\n  x = x + 1"), Options{})
	if err == nil || !strings.Contains(err.Error(), "m.star:2") {
		t.Errorf("reading a name before any pass assigned it: %v", err)
	}
}
