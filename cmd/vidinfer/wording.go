package main

import (
	"net/http"
	"strings"
	"unicode"

	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/source"
)

// asFlags rewords a message of the library, which calls options by their Go names, for the command's users.
func asFlags(message string) string { return options.AsFlags.Apply(message) }

func allAsFlags(messages []string) (reworded []string) {
	for _, message := range messages {
		reworded = append(reworded, asFlags(message))
	}
	return reworded
}

func routeAsFlags(route source.Route) source.Route {
	route.Reasons = allAsFlags(route.Reasons)
	return route
}

// forTerminal rewords a line of text with [asFlags]. It also replaces control characters, so that a file's name cannot
// act on the terminal.
func forTerminal(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, asFlags(text))
}

// pagesAsFlags rewords the faults and reasons that the monitor shows.
func pagesAsFlags(monitor http.Handler) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/sources" || request.URL.Path == "/healthz" {
			out = rewordingWriter{out}
		}
		monitor.ServeHTTP(out, request)
	})
}

// rewordingWriter relies on its handler to write each message in one call, and to set no Content-Length.
type rewordingWriter struct{ http.ResponseWriter }

func (w rewordingWriter) Write(text []byte) (int, error) {
	if _, err := w.ResponseWriter.Write([]byte(asFlags(string(text)))); err != nil {
		return 0, err
	}
	return len(text), nil
}
