package watch

import (
	"embed"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

//go:embed page
var pageFiles embed.FS

// routes returns the handler. A write fails only when the client has gone, so its error is let go.
func (w *Watch) routes() http.Handler {
	page, _ := fs.Sub(pageFiles, "page") // it is built in
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /metrics", promhttp.HandlerFor(w.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", w.serveHealth)
	mux.HandleFunc("GET /picture", w.servePicture)
	mux.HandleFunc("GET /sources", func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(out).Encode(w.statuses())
	})
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:")
		out.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		out.Header().Set("X-Content-Type-Options", "nosniff")
		out.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(out, r)
	})
}

// asked returns the source that a request names, or answers it and returns nil.
func (w *Watch) asked(out http.ResponseWriter, r *http.Request) *Source {
	s := w.named(r.URL.Query().Get("source"))
	if s == nil {
		http.Error(out, "no such source is open", http.StatusNotFound)
	}
	return s
}

func (w *Watch) serveHealth(out http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("source") {
		s := w.asked(out, r)
		if s == nil {
			return
		}
		var now status
		s.change(func() { now = s.status })
		if now.State != streaming {
			http.Error(out, strings.TrimSuffix(now.State+": "+now.Error, ": "), http.StatusServiceUnavailable)
			return
		}
	}
	_, _ = fmt.Fprintln(out, "ok")
}

// servePicture waits for the next frame, but not for long: a browser has only a few connections for all its sources.
func (w *Watch) servePicture(out http.ResponseWriter, r *http.Request) {
	s := w.asked(out, r)
	if s == nil {
		return
	}
	viewer := make(chan image.Image, 1)
	s.change(func() { s.viewers[viewer] = true })
	defer s.change(func() { delete(s.viewers, viewer) })
	select {
	case picture := <-viewer:
		out.Header().Set("Content-Type", "image/jpeg")
		_ = jpeg.Encode(out, picture, &jpeg.Options{Quality: 85})
	case <-time.After(2 * time.Second):
		out.WriteHeader(http.StatusNoContent)
	case <-r.Context().Done():
	}
}
