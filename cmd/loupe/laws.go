package main

import (
	"fmt"

	"github.com/loupe/loupe/cmd/loupe/internal/format"
	_ "github.com/loupe/loupe/cmd/loupe/internal/rapidenv"
	"github.com/loupe/loupe/property"
)

type lawsCommand struct{}

func (*lawsCommand) Help() string {
	return `Searches for counterexamples to idempotence, commutativity and associativity, and prints the smallest that it finds.

Examples:
  loupe laws
  loupe laws --seed 7 --json`
}

func (*lawsCommand) Run(in *invocation) error {
	table, err := property.Laws(in.ctx, in.seed)
	if err != nil {
		return err
	}
	if in.json {
		return format.WriteJSON(in.stdout, table)
	}
	_, err = fmt.Fprint(in.stdout, table)
	return err
}
