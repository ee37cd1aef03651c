package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/source"
)

func TestAnInputsErrorNamesTheFlag(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "unknown.bin", make([]byte, 5000))
	p := run(t, 1, "tensor unknown.bin unknown.bin -o out.npy --report report.jsonl")
	report := string(contents(t, "report.jsonl"))
	for _, text := range []string{p.stderr.String(), report} {
		assert.Contains(t, text, "give --raw FORMAT:WxH")
		assert.NotContains(t, text, option.Raw)
	}
}

func TestJSONNamesFlagsAndKeepsTheSource(t *testing.T) {
	const name, advice = string(option.Raw), "give " + string(option.Matrix)
	route := source.Route{Decoder: source.Software, Reasons: []string{advice}}
	line := newReportLine(vidinfer.Report{Source: name, Err: errors.New(advice), Warnings: []string{advice}, Route: route})
	probed := newProbeLine(&vidinfer.Description{Route: route})
	assert.Equal(t, name, line.Source)
	for _, text := range []string{*line.Error, line.Warnings[0], line.Route.Reasons[0], probed.Route.Reasons[0]} {
		assert.Equal(t, "give --matrix", text)
	}
	assert.Equal(t, advice, route.Reasons[0], "the library's own route")
}

func TestTheLivePageNamesFlags(t *testing.T) {
	monitor := http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(out, "give ", option.Insecure)
	})
	assert.Equal(t, "give --insecure", assert.HTTPBody(pagesAsFlags(monitor).ServeHTTP, http.MethodGet, "/sources", nil))
}

func TestHelpHasEveryFlagUnderAHeading(t *testing.T) {
	for _, name := range []string{"probe", "tensor", "motion", "infer", "bench"} {
		help := run(t, 0, name+" --help").stdout.String()
		assert.Contains(t, help, "\n\nSelecting frames:\n      --start TIME ")
		_, other, _ := strings.Cut(help, "\n\n"+otherFlags+":\n")
		assert.Equal(t, "  -h, --help   help for "+name+"\n", other)
	}
	assert.Contains(t, run(t, 0, "demo --help").stdout.String(), "\n\nFlags:\n  -o, --output FOLDER ")
}
