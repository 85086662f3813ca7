package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xlog/xlog/internal/render"
)

// formats lists the values of --format. The first is the default.
var formats = []struct {
	name       string
	newPrinter func() render.Printer
}{
	{"yaml", render.NewYAML},
	{"json", render.NewJSON},
	{"lua", render.NewLua},
}

// A formatFlag is --format: an index into formats.
type formatFlag int

func formatNames() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.name
	}
	return names
}

func (f *formatFlag) register(cmd *cobra.Command) {
	cmd.Flags().Var(f, "format", "print rows as one of: "+strings.Join(formatNames(), ", "))
	// It fails only for a flag that is missing or has a function already.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formatNames(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *formatFlag) printer() render.Printer { return formats[*f].newPrinter() }

func (f *formatFlag) Type() string { return "NAME" }

func (f *formatFlag) String() string { return formats[*f].name }

func (f *formatFlag) Set(s string) error {
	for i, known := range formats {
		if known.name == s {
			*f = formatFlag(i)
			return nil
		}
	}
	return fmt.Errorf("the formats are %s", strings.Join(formatNames(), ", "))
}
