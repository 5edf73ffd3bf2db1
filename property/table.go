package property

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"text/tabwriter"
)

// A Table holds what became of each law under each operation.
type Table []Row

// A Row is one operation, with a cell for each law that applies to it.
type Row struct {
	Operation string `json:"operation"`
	Cells     []Cell `json:"laws"`
}

// A Cell is a [Finding], written out.
type Cell struct {
	Law     Law     `json:"law"`
	Verdict Verdict `json:"verdict"`
	Cases   int     `json:"cases"`             // how many were tried
	Example string  `json:"example,omitempty"` // the smallest that the search reached
	Sizes   []Size  `json:"sizes,omitempty"`
}

// Laws runs Loupe's experiments: its own products, and the shortcuts that it
// avoids, against every law. One seed gives one table.
func Laws(ctx context.Context, seed uint64) (Table, error) {
	var table Table
	for _, e := range experiments() {
		row := Row{Operation: e.operation}
		for _, law := range allLaws {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			cell, err := e.search(law, seed)
			if errors.Is(err, errNotApplicable) {
				continue
			} else if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", e.operation, law, err)
			}
			row.Cells = append(row.Cells, cell)
		}
		table = append(table, row)
	}
	return table, nil
}

// Grid returns the verdicts as aligned text, operation by law.
func (t Table) Grid() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(first string, column func(Law) string) {
		for _, law := range allLaws {
			first += "\t" + column(law)
		}
		_, _ = fmt.Fprintln(w, first) // a strings.Builder never fails
	}
	line("operation", func(law Law) string { return string(law) })
	for _, row := range t {
		line(row.Operation, func(law Law) string {
			for _, c := range row.Cells {
				if c.Law == law {
					return string(c.Verdict)
				}
			}
			return "-"
		})
	}
	_ = w.Flush()
	return text.String()
}

// String returns the grid, and then each counterexample.
func (t Table) String() string {
	var text strings.Builder
	text.WriteString(t.Grid())
	fmt.Fprintf(&text, "\nA law that holds or fades was tried in %d cases.\n", experimentCases)
	for _, row := range t {
		heading := "\n" + row.Operation + "\n"
		for _, c := range row.Cells {
			if c.Verdict != Upheld {
				fmt.Fprintf(&text, "%s  %s\n", heading, strings.ReplaceAll(c.String(), "\n", "\n  "))
				heading = ""
			}
		}
	}
	return text.String()
}

func (c Cell) String() string {
	var sizes []string
	for _, s := range c.Sizes {
		sizes = append(sizes, s.String())
	}
	if c.Example == "" {
		return fmt.Sprintf("%s %s in %d cases", c.Law, c.Verdict, c.Cases)
	}
	return fmt.Sprintf("%s %s: gap %s\n  %s", c.Law, c.Verdict, strings.Join(sizes, ", "), c.Example)
}

func (s Size) String() string {
	gap := fmt.Sprintf("%.2g", s.Gap)
	if s.Gap >= math.MaxFloat64/replicates {
		gap = "∞"
	}
	if s.Particles == 0 {
		return gap
	}
	return fmt.Sprintf("%s at n = %d", gap, s.Particles)
}
