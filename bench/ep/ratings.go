package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/model"
)

// ratings compares each method on a script with a table of names, means and deviations.
func ratings(ctx context.Context, script, table, reference string) error {
	data, err := model.ReadData(table)
	if err != nil {
		return err
	}
	m, err := model.Load(ctx, script, model.Options{Data: []*model.Data{data}})
	if err != nil {
		return err
	}
	rows, err := readRows(reference)
	if err != nil {
		return err
	}
	for _, method := range []struct {
		name string
		opts []graph.Option
	}{
		{"default", nil},
		{"ep", []graph.Option{graph.Using(graph.EP)}},
		{"loopy", []graph.Option{graph.Using(graph.Loopy)}},
	} {
		start := time.Now()
		res, err := m.Graph.Infer(ctx, method.opts...)
		if err != nil {
			return err
		}
		elapsed := time.Since(start)
		var g gap
		for _, row := range rows[1:] {
			v, _ := m.Graph.Lookup(row[0])
			mean, variance, err := res.MeanVar(v)
			wantMean, errMean := strconv.ParseFloat(row[1], 64)
			wantSD, errSD := strconv.ParseFloat(row[2], 64)
			if err := errors.Join(err, errMean, errSD); err != nil {
				return fmt.Errorf("%s: %w", row[0], err)
			}
			g.add(mean, math.Sqrt(variance), wantMean, wantSD)
		}
		fmt.Printf("%s: %.2f s with planning, %d iterations, log Z %.3f ± %.2f\n  %v\n",
			method.name, elapsed.Seconds(), res.Diagnostics().Parts[0].Iterations, res.LogEvidence(), res.Diagnostics().LogEvidenceSE, g)
	}
	return nil
}

func readRows(path string) ([][]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(f).ReadAll()
	return rows, errors.Join(err, f.Close())
}
