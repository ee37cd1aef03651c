package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
)

// table gathers rows of text, and prints them in aligned columns.
type table struct{ strings.Builder }

func (t *table) row(cells ...any) {
	for i, cell := range cells {
		if i > 0 {
			t.WriteByte('\t')
		}
		t.WriteString(forTerminal(fmt.Sprint(cell)))
	}
	t.WriteByte('\n')
}

func (t *table) print() error {
	aligned := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if _, err := aligned.Write([]byte(t.String())); err != nil {
		return err
	}
	return aligned.Flush()
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
