package model

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/loupe/loupe/internal/spell"
)

// Data is a table of rows and named columns, read from a CSV or .npy file.
// A column is interpreted only when it is asked for, so a flaw in one that is
// not needed does no harm.
type Data struct {
	// Warnings tell of whatever the reader skipped or had to assume.
	Warnings []string

	path    string
	columns []column
	rows    int
	lines   []int32 // by row: its line in a text file
	header  int     // the header's line, or 0 when there is none
	comma   rune    // the separator

	// The first line above the last row that is empty, or holds bare separators; or 0.
	empty, bare int

	byName, byLowerName map[string][]int // the columns so named

	// Facts about all the columns, each found when first needed.
	showsPoint, showsComma func() bool
	rowLabels              func() []string
}

func newData(path string) *Data {
	d := &Data{path: path, byName: map[string][]int{}, byLowerName: map[string][]int{}}
	d.showsPoint = sync.OnceValue(func() bool { return d.shows(".") })
	d.showsComma = sync.OnceValue(func() bool { return d.shows(",") })
	d.rowLabels = sync.OnceValue(d.findRowLabels)
	return d
}

// A column holds the text of its cells end to end, or the numbers of an array.
type column struct {
	name    string
	text    string
	ends    []uint32
	numbers []float64
}

func (c *column) cell(i int) string {
	if i == 0 {
		return c.text[:c.ends[0]]
	}
	return c.text[c.ends[i-1]:c.ends[i]]
}

// ReadData reads a NumPy .npy array of one or two dimensions, or a text table
// separated by commas, semicolons or tabs. The text may have a byte-order
// mark, a title, a header, blank rows, spaces around cells and decimal commas.
// Columns without a header are named "1", "2", and so on.
//
// What could be read in two ways is an error that names the line and the fix.
func ReadData(path string) (*Data, error) {
	raw, err := readFile(path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	d := newData(path)
	if bytes.HasPrefix(raw, npy.Magic[:]) {
		err = d.readArray(raw)
	} else {
		err = d.readCSV(raw)
	}
	if err != nil {
		return nil, err
	}
	if d.rows == 0 {
		return nil, fmt.Errorf("%s: the file has no rows of data", path)
	}
	if gap := d.gap(); gap > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("%s:%d: this row is empty, and is skipped like any others", path, gap))
	}
	for j := range d.columns {
		if d.header == 0 {
			d.columns[j].name = strconv.Itoa(j + 1)
		}
		name := d.columns[j].name
		lower := strings.ToLower(name)
		d.byName[name] = append(d.byName[name], j)
		d.byLowerName[lower] = append(d.byLowerName[lower], j)
	}
	return d, nil
}

// Rows returns the number of rows of data.
func (d *Data) Rows() int { return d.rows }

// HasHeader reports whether the file names its columns.
func (d *Data) HasHeader() bool { return d.header > 0 }

// Names returns the columns' names, in order.
func (d *Data) Names() []string {
	names := make([]string, len(d.columns))
	for j := range d.columns {
		names[j] = d.columns[j].name
	}
	return names
}

// Where returns the place of row i, as "file:line", for a message.
func (d *Data) Where(i int) string {
	if d.lines == nil {
		return fmt.Sprintf("%s: index %d", d.path, i)
	}
	return fmt.Sprintf("%s:%d", d.path, d.lines[i])
}

// Numbers returns a column in which every cell is a number, perhaps an
// infinite one. Letter case matters only among names that differ by nothing else.
func (d *Data) Numbers(name string) ([]float64, error) {
	c, err := d.find(name)
	if err != nil {
		return nil, err
	}
	return d.complete(c)
}

// IsText reports whether a column holds labels rather than numbers.
func (d *Data) IsText(name string) bool {
	found := d.named(name)
	return len(found) == 1 && d.isText(&d.columns[found[0]])
}

// Block returns the named columns, or all of them, as a block of finite points:
// x[j][i] is column j of row i.
func (d *Data) Block(names ...string) ([][]float64, error) {
	all := len(names) == 0 || slices.Equal(names, d.Names())
	block := make([][]float64, cmp.Or(len(names), len(d.columns)))
	for j := range block {
		var c *column
		var err error
		if all {
			c = &d.columns[j]
		} else if c, err = d.find(names[j]); err != nil {
			return nil, err
		}
		x, err := d.complete(c)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(x, func(v float64) bool { return math.IsInf(v, 0) }); i >= 0 {
			return nil, d.cellError(c, i, "the value is infinite: correct it, or delete the row")
		}
		block[j] = x
	}
	return block, nil
}

// complete returns the numbers of a column that may have none missing.
func (d *Data) complete(c *column) ([]float64, error) {
	x, err := d.parse(c)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(x, math.IsNaN); i >= 0 {
		return nil, d.cellError(c, i, "the value is missing (empty, NA or NaN): fill it in, or delete the row")
	}
	return x, nil
}

// named lists the columns with a name or, if there are none, with that name in another case.
func (d *Data) named(name string) []int {
	exact := d.byName[name]
	if exact != nil {
		return exact
	}
	return d.byLowerName[strings.ToLower(name)]
}

// find returns the one column with a name.
func (d *Data) find(name string) (*column, error) {
	found := d.named(name)
	if len(found) == 1 {
		return &d.columns[found[0]], nil
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("%s:%d: two columns are named %q: rename one", d.path, d.header, name)
	}
	names := d.Names()
	if d.header == 0 {
		return nil, fmt.Errorf("%s: no column %q: the file has no header row, so its columns are named %s", d.path, name, spell.List(names))
	}
	return nil, fmt.Errorf("%s: no column %q%s: the header, on line %d, has %s",
		d.path, name, spell.Hint(name, slices.Values(names)), d.header, spell.List(names))
}

func (d *Data) cellError(c *column, i int, format string, args ...any) error {
	return fmt.Errorf("%s: column %q: %s", d.Where(i), c.name, fmt.Sprintf(format, args...))
}

// gap returns the first line that may be a row of missing values, or 0.
func (d *Data) gap() int {
	if len(d.columns) == 1 {
		return cmp.Or(d.empty, d.bare)
	}
	return d.bare // a missing row of several columns would show its separators
}

// checkOrder returns an error if a row's position is in doubt, as it is after
// a row without values, which may be a stray line or a time without readings.
// A column besides c that labels every other row, with text or with rising
// whole numbers, shows that it is stray.
func (d *Data) checkOrder(c *column) error {
	gap := d.gap()
	if gap == 0 || slices.ContainsFunc(d.rowLabels(), func(name string) bool { return name != c.name }) {
		return nil
	}
	return fmt.Errorf("%s:%d: this row is empty, and could be a missing reading or a stray line: write NA in it, or delete it", d.path, gap)
}

// findRowLabels names the columns that label every row.
func (d *Data) findRowLabels() (names []string) {
	for j := range d.columns {
		if d.labelsRows(&d.columns[j]) {
			names = append(names, d.columns[j].name)
		}
	}
	return names
}

func (d *Data) labelsRows(c *column) bool {
	x, err := d.parse(c)
	if err != nil {
		return d.isText(c)
	}
	return allWhole(x) && slices.IsSorted(x) && !slices.ContainsFunc(x, math.IsNaN) && x[0] < x[len(x)-1]
}
