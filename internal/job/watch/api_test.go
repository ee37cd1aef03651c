package watch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testapi"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/events"
)

func TestMonitorAPI(t *testing.T) {
	w := New()
	w.Add(0, "door")
	w.Count(interop.Stamp{Dropped: 1, Received: time.Now()}, time.Now())
	w.SetCounts(0, events.Counts{Lines: make([]events.LineCount, 1), Zones: make([]events.ZoneCount, 1)})
	w.Stage("decode", 1, time.Now())
	lines := testapi.JSONFields("GET /sources", []status{})
	for _, route := range []string{"/", "/metrics", "/healthz", "/healthz?source=door", "/sources"} {
		answer := httptest.NewRecorder()
		w.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, route, nil))
		require.NotEqual(t, http.StatusNotFound, answer.Code, route)
		kind, _, _ := strings.Cut(answer.Header().Get("Content-Type"), ";")
		lines = append(lines, fmt.Sprint("GET ", route, " ", kind))
	}
	families, err := w.metrics.registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		if strings.HasPrefix(family.GetName(), "vidinfer_") {
			lines = append(lines, fmt.Sprint("metric ", family.GetName(), " ", family.GetType(), " ", labels))
		}
	}
	testapi.Check(t, "monitor.txt", lines)
}
