package vidinfer

import (
	"net/http"

	"github.com/vidinfer/vidinfer/internal/job/watch"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// Monitor shows the job whose config names it, over HTTP: Prometheus metrics at /metrics, health at /healthz, and at /
// a page with each input's picture and results. A picture is made only when a browser asks for one.
//
// It answers to IP addresses, localhost and the machine's name. Beyond loopback it also answers to the names of a local
// network, or with a password to any.
type Monitor struct {
	watch  *watch.Watch
	access *watch.Access
}

// NewMonitor returns one for a job at a time.
func NewMonitor() *Monitor { return &Monitor{watch: watch.New(), access: new(watch.Access)} }

// AllowHosts adds names to answer to, such as a reverse proxy's. Call it before serving.
func (m *Monitor) AllowHosts(names ...string) { m.access.Hosts = append(m.access.Hosts, names...) }

// SetPassword has a password asked for, by HTTP's Basic authentication with any user's name. A bare /healthz needs none.
// Call it before serving.
func (m *Monitor) SetPassword(password string) { m.access.Password = password }

// ServeHTTP implements [http.Handler].
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.access.Admit(w, r) {
		m.watch.ServeHTTP(w, r)
	}
}

func (j *job) watch() *watch.Watch {
	if j.Monitor == nil {
		return nil
	}
	return j.Monitor.watch
}

// preview shows a frame, with what paint draws on it, if someone is waiting for its input's.
func (j *job) preview(frame *interop.Frame, paint func(*sink.Canvas)) {
	const longestSide = 640
	watched := j.watch().Wanted(frame.Input)
	if watched == nil {
		return
	}
	// A picture that cannot be made is no reason to stop the job, and the page says that it is missing.
	if canvas, err := sink.NewCanvas(j.device, frame, longestSide); err == nil {
		paint(canvas)
		watched.Show(canvas.RGBA)
	}
}
