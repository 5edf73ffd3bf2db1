package model

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codeberg.org/sbinet/npyio/npy"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// series reads column y as a script would: in order, with NaN where missing.
func series(t *testing.T, content string) ([]float64, error) {
	t.Helper()
	d, err := ReadData(writeFile(t, "d.csv", content))
	if err != nil {
		return nil, err
	}
	c, err := d.find("y")
	if err != nil {
		return nil, err
	}
	if err := d.checkOrder(c); err != nil {
		return nil, err
	}
	return d.parse(c)
}

func TestDataAsPeopleSaveIt(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split("t\ty\r\n1\t1.5\r\n2\t\r\n3\t-20\r\n", ""), "\x00") + "\x00"
	for name, content := range map[string]string{
		"clean":               "t,y\n1,1.5\n2,\n3,-20\n",
		"BOM and CRLF":        "\ufeffy,t\r\n1.5,1\r\n,2\r\n-20,3",
		"CR":                  "t,y\r1,1.5\r2,NA\r3,-20\r",
		"UTF-16 with tabs":    utf16,
		"decimal commas":      "t;y\n1;1,5\n2;NaN\n3;-20\n",
		"shown by neighbour":  "t;y\n0,5;1,500\n2;NaN\n3;-20\n",
		"commas among labels": "t\ty\n1,2\t1.500\nsome\t\nall\t-20\n",
		"quoted commas":       "t,y\n1,\"1,5\"\n2,\n3,\"-20,0\"\n",
		"sep line":            "sep=;\nt;y\n1;1.5\n2;\n3;-20\n",
		"spaces and case":     " T , Y \n 1 , 1.5 \n2, n/a\n3, \"-2e1\"\n",
		"blank rows":          "\nt,y\n\n1,1.5\n  \n2,\n,\n3,−20\n,\n\n",
		"title":               "Flow, by year\n\nt,y\n1,1.5\n2,\n3,-20\n",
		"padded title":        "Flow 2020,\n,\nt,y\na,1.5\nb,\nc,-20\n",
		"metadata":            "Source,gauge\nRows,3\n\nt,y\n1,1.5\n2,\n3,-20\n",
		"trailing separator":  "t,y,\n1,1.5,\n2,,\n3,-20\n",
		"row labels":          "\"\",\"y\"\n\"1\",1.5\n\"2\",NA\n\"3\",-20\n",
		"semicolons in text":  "t,y\na;b,1.5\nc;d,\ne;f,-20\n",
		"two-line cell":       "y,note\n1.5,\"a\nb\"\n,c\n-20,d\n",
		"one column":          "y\n1.5\nNA\n-20\n\n\n",
		"one column, pandas":  "y\n1.5\n\"\"\n-20\n",
		"one column, commas":  "y\n1,5\nNA\n-20,0\n",
		"one column, title":   "Flow\ny\n1.5\nNA\n-20\n",
		"one column, NumPy's": "# y\n1.5\nnan\n-20\n",
	} {
		got, err := series(t, content)
		if err != nil || !floats.Same(got, []float64{1.5, math.NaN(), -20}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestDataInDoubtIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"y\n1\n\n3\n":                                "d.csv:3: this row is empty",
		"y\n\n1\n3\n":                                "d.csv:2: this row is empty",
		"y\n1\n \n3\n":                               "d.csv:3: this row is empty",
		"y,\n1,\n\n3,\n":                             "d.csv:3: this row is empty",
		"x,y\n0.1,1\n,\n0.3,3\n":                     "d.csv:3: this row is empty",
		"t,y\n1,\"1,120\"\n2,963\n":                  `d.csv:2: column "y": "1,120" could be 1120 or 1.120`,
		"t;y\n1;963\n2;1.120\n":                      `d.csv:3: column "y": "1.120" could be`,
		"t;y\n1;1.234,5\n2;3,5\n":                    "between its thousands",
		"t;y\n1;1,5\n2;3.5\n":                        `d.csv:3: column "y": "3.5" does not have the decimal mark`,
		"t\ty\n1,5\t1.200\n2,5\t950\n":               `d.csv:2: column "y": "1.200" could be 1200 or 1.200`,
		"t,y\n\"1,5\",950\n2,2.300\n":                `d.csv:3: column "y": "2.300" could be`,
		"y\n-\n-1.5\n-2.5\n":                         `d.csv:2: column "y": "-" is not a number`,
		"y\nMissing\n?\n1\n2\n3\n":                   `d.csv:2: column "y": "Missing" is not a number`,
		"x,y\n--,.\n1,2\n3,4\n":                      `d.csv:2: column "y": "." is not a number`,
		"2019,2020\n1.5,2.5\n3.5,4.5\n":              "d.csv:1: the first row, \"2019,2020\", could be a header of years",
		"town,2019,2020\na,1700,2300\nb,2500,1900\n": "could be a header of years",
		",2020\n0,1.5\n1,2.5\n":                      "could be a header of years",
		"0\n" + strings.Repeat("-1.5\n", 12):         "could be the header that pandas writes",
		"0\n" + strings.Repeat("1120\n963\n", 6):     "could be the header that pandas writes",
		"0,1,2\n5,3,1\n4,4,2\n":                      "could be the header that pandas writes",
		"t,y\n1,1,5\n2,3,5\n":                        "d.csv:2: expected 2 cells",
		"t,y\n1,1\n2\n3,3\n":                         "d.csv:3: expected 2 cells",
		"y\nabout 3\n4\n5\n":                         `d.csv:2: column "y": "about 3" is not a number`,
		"y\n#DIV/0!\n4\n5\n":                         `d.csv:2: column "y": "#DIV/0!" is not a number`,
		"y\n1\n2\n\ny\n3\n4\n":                       "d.csv:4",
		"t,y\n1,1\n2,3\nTotal,4\n":                   `d.csv:4: column "t": "Total" looks like a summary`,
		"y\n1\n1_0\n3\n":                             "not a number",
		"y\n1\n1e999\n3\n":                           "not a number",
		"1,5\n2,25\n":                                "add a header row",
		"1\n2\n":                                     "no header row",
		"t,yy\n1,2\n":                                `did you mean "yy"?`,
		"y,y\n1,2\n":                                 "two columns are named",
		"t,y\n\"a,1\nb,2\n":                          "d.csv:2",
		"t,y\na,1\nCura\xe7ao,2\n":                   "d.csv:3: this is not UTF-8",
		"t,y\n":                                      "no rows",
		"":                                           "no rows",
		strings.Repeat("1,", MaxColumns):             "too large",
	} {
		if got, err := series(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, %v; want an error with %q", content, got, err, want)
		}
	}
}

func TestTitleAboveWords(t *testing.T) {
	for _, content := range []string{"Weather\n\nsky\nrain\nsun\n", "Weather,\nsky,wind\nrain,low\nsun,high\n"} {
		if d, err := ReadData(writeFile(t, "d.csv", content)); err != nil || d.Rows() != 2 || !d.IsText("sky") {
			t.Errorf("%q: got %+v, %v", content, d, err)
		}
	}
}

func TestDataWithoutHeader(t *testing.T) {
	d, err := ReadData(writeFile(t, "w.txt", "-inf\n0\n\n-1.5\n"))
	if err != nil {
		t.Fatal(err)
	}
	if x, err := d.Numbers("1"); err != nil || !slices.Equal(x, []float64{math.Inf(-1), 0, -1.5}) {
		t.Errorf("got %v, %v", x, err)
	}
	if _, err := d.Block(); err == nil || !strings.Contains(err.Error(), "w.txt:1") {
		t.Errorf("an infinite point: got %v", err)
	}
}

func TestFirstRowOfNumbers(t *testing.T) {
	for _, c := range []struct {
		content, column string
		rows            int
		sum             float64
	}{
		{"0\n" + strings.Repeat("-1.5\n2.0\n", 6), "0", 12, 3},
		{"0,1\n" + strings.Repeat("7,0.5\n", 12), "1", 12, 6},
		{",0,1\n0,1.5,2\n1,2.5,3\n", "1", 2, 5},
		{",0\na,4\nb,5\n", "0", 2, 9},
		{"0.0\n" + strings.Repeat("-1.5\n2.0\n", 6), "1", 13, 3},
		{"0\n" + strings.Repeat("-1.5\n2\n", 6), "1", 13, 3},
		{"0\n1.5\n-2.5\n", "1", 3, -1},
		{"0\n1\n1\n0\n", "1", 4, 2},
		{"1871,1120.5\n1872,1160\n", "1", 2, 3743},
		{"1990\t2010\n1985\t1999\n", "2", 2, 4009},
		{"2000\n1500\n2400\n", "1", 3, 5900},
	} {
		d, err := ReadData(writeFile(t, "d.csv", c.content))
		if err != nil {
			t.Errorf("%q: %v", c.content, err)
			continue
		}
		x, err := d.Numbers(c.column)
		if err != nil || len(x) != c.rows || floats.Sum(x) != c.sum {
			t.Errorf("%q: got %v, %v", c.content, x, err)
		}
	}
}

func TestArrays(t *testing.T) {
	save := func(v any) string {
		var buf bytes.Buffer
		if err := npy.Write(&buf, v); err != nil {
			t.Fatal(err)
		}
		return buf.String()
	}
	matrix := save(mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6}))
	for content, want := range map[string]string{
		save([]float32{1.5, -2}): "[[1.5 -2]]",
		save([]int16{1, -2}):     "[[1 -2]]",
		matrix:                   "[[1 4] [2 5] [3 6]]",
		strings.Replace(matrix, "False, 'shape': (2, 3), }", "True, 'shape': (2, 3), } ", 1): "[[1 2] [3 4] [5 6]]",
		matrix[:len(matrix)-8]:      "promises 48 bytes",
		matrix[:20]:                 "damaged",
		save([]complex128{1}):       "save it as float64",
		save([]float64{math.NaN()}): "index 0",
	} {
		d, err := ReadData(writeFile(t, "a.npy", content))
		var x [][]float64
		if err == nil {
			x, err = d.Block()
		}
		if got := fmt.Sprint(x, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFileSizeLimit(t *testing.T) {
	path := writeFile(t, "big.csv", "")
	if err := os.Truncate(path, MaxFileSize+1); err != nil {
		t.Skip(err)
	}
	if _, err := ReadData(path); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzData(f *testing.F) {
	for _, seed := range []string{"t,y\n1,2\n", "a\n\n\"\"\n1,5", "#\n;;\n1;2", "\"", "\"\"\n1", ",\n,a\n,1", "# a\n# b"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		d := newData("d.csv")
		if d.readCSV(raw) != nil || d.rows == 0 {
			return
		}
		_ = d.checkOrder(&d.columns[0])
		if x, err := d.Block(); err == nil && len(x[0]) != d.Rows() {
			t.Errorf("%d numbers in %d rows", len(x[0]), d.Rows())
		}
	})
}

func BenchmarkReadData(b *testing.B) {
	var text strings.Builder
	text.WriteString("t,y\n")
	for i := range 1_000_000 {
		fmt.Fprintf(&text, "%d,%v\n", i, math.Sin(float64(i)))
	}
	path := writeFile(b, "d.csv", text.String())
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		d, err := ReadData(path)
		if err == nil {
			_, err = d.Numbers("y")
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
